"""The inverted file: for each word, the postings of its features, by image."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw._native.jit import read_only
from bovw._runtime import parallel
from bovw._runtime.mapped import release, spooled
from bovw._runtime.stored import StoredArray
from bovw.search import _scan, postings

_RUN_POSTINGS = 1 << 20  # sorted in memory at a time
_SHORT_GAP = 64  # postings between two lists that are read sooner than passed over
_SIGMA, _FARTHEST = 32, 56  # in bits of 128: signatures of unrelated features differ by about 64
_CLOSENESS = np.exp(-((np.arange(_FARTHEST + 1) / _SIGMA) ** 2))


class Matches(NamedTuple):
    """Pairs of a query's feature and a posting, and each image's sum of their weights."""

    features: Array
    entries: Array  # rows of ``postings``
    postings: Array
    images: Array
    weights: Array
    scores: Array


class InvertedFile(NamedTuple):
    """The postings may be in a file. A list is checked against its checksum as it is read."""

    postings: Array | StoredArray  # (features, 3) uint64
    starts: Array  # (words + 1,) int64
    checksums: Array  # (words,) uint64
    n_having: Array  # (words,) the images in each list

    @classmethod
    def build(
        cls,
        n_words: int,
        images: Iterable[tuple[Array, Array]],
        earlier: tuple[Self, Array] | None = None,
    ) -> Self:
        """From each image's words and numbered postings, in order, with flat memory.

        ``earlier`` is a file to take in first, with a new number, or -1, for each of its images.
        """
        runs = list(_sorted_runs(n_words, images))
        bounds = earlier[0].starts.copy() if earlier else np.zeros(n_words + 1, np.int64)
        for starts, _ in runs:
            bounds += starts - starts[0]
        cuts = np.searchsorted(bounds[:-1], np.arange(_RUN_POSTINGS, bounds[-1], _RUN_POSTINGS))
        sizes, n_having = np.zeros((2, n_words), np.int64)
        checksums = np.zeros(n_words, np.uint64)

        def merged(words: slice) -> Array:
            parts = [earlier[0]._renumbered(words, earlier[1])] if earlier else []
            parts += [_lists(*run, words) for run in runs]
            owners, entries = map(np.concatenate, zip(*parts, strict=True))
            order = np.argsort(owners, kind="stable")
            owners, entries, length = owners[order], entries[order], words.stop - words.start
            sizes[words] = np.bincount(owners, minlength=length)
            keys = owners.astype(np.int64) * postings.MAX_IMAGES + postings.images_of(entries)
            n_having[words] = np.bincount(owners[np.diff(keys, prepend=-1) > 0], minlength=length)
            stops = sizes[words].cumsum()
            checksums[words] = _scan.checksums(read_only(entries), stops - sizes[words], stops)
            return entries

        edges = np.unique([0, *cuts, n_words]).tolist()
        entries = spooled(merged(slice(*pair)) for pair in pairwise(edges))
        return cls(entries, np.append(0, sizes.cumsum()), checksums, n_having.astype(np.int32))

    def match(self, words: Array, signatures: Array, n_images: int) -> Matches:
        """Vote for the images with a query's words, (features, count), and signatures."""
        distinct, places = np.unique(words, return_inverse=True)
        lists, starts, stops = self._read(distinct)
        starts, stops = starts[places], stops[places]
        # An inverse document frequency that stays positive, as a share of a unique word's.
        rarities = (np.log((n_images + 1) / (self.n_having[words] + 0.5)) + 1e-9) ** 2
        rarities /= np.log((n_images + 1) / 1.5) ** 2
        most, scores = int((stops - starts).sum()), np.zeros(n_images)
        pairs, weights = np.empty((most, 3), np.int64), np.empty(most)
        count = _scan.vote(
            lists,
            postings.IMAGE_SHIFT,
            starts,
            stops,
            signatures,
            rarities,
            _CLOSENESS,
            scores,
            pairs,
            weights,
        )
        features, entries, images = pairs[:count].T
        return Matches(features, entries, lists, images, weights[:count], scores)

    def check(self, n_words: int, n_images: int) -> None:
        """Raise :class:`BovwError` unless the lists lie inside the postings."""
        found: list[object] = [(array.dtype, array.shape) for array in self]
        types = np.uint64, np.int64, np.uint64, np.int32
        shapes = (len(self.postings), 3), (n_words + 1,), (n_words,), (n_words,)
        require(found == list(zip(types, shapes, strict=True)), "the inverted file is misshapen")
        starts = self.starts
        is_rising = (
            starts[0] == 0 and starts[-1] == shapes[0][0] and (starts[1:] >= starts[:-1]).all()
        )
        is_counted = 0 <= self.n_having.min() <= self.n_having.max() <= n_images
        require(is_rising and is_counted, "the inverted file is malformed")

    def verify_all(self) -> None:
        for words in parallel.spans(len(self.checksums), 1 << 12):
            self._read(np.arange(words.start, words.stop))
            release(self.postings)

    def _read(self, words: Array) -> tuple[Array, Array, Array]:
        """Postings that hold the lists of these rising words, checked; and each one's ends."""
        lists, starts, stops = self.postings, self.starts[words], self.starts[words + 1]
        name: object = "the index"
        if isinstance(lists, StoredArray):
            gaps = np.append(starts[1:], stops[-1:]) - stops
            ends = stops + gaps * (gaps <= _SHORT_GAP)
            name, lists = lists.file.path, lists.runs(starts, ends)
            skipped = ends - (ends - starts).cumsum()
            starts, stops = starts - skipped, stops - skipped
        found = _scan.checksums(lists := read_only(lists), starts, stops)
        problem = f"{name} is damaged; delete it, and index the images again"
        require(np.array_equal(found, self.checksums[words]), problem)
        return lists, starts, stops

    def _renumbered(self, words: slice, numbers: Array) -> tuple[Array, Array]:
        lists, starts, stops = self._read(np.arange(words.start, words.stop))
        owners, entries = _lists(np.append(starts, stops[-1]), lists, slice(0, len(starts)))
        images = numbers.take(postings.images_of(entries), mode="clip")
        owners, entries = owners[images >= 0], entries[images >= 0]
        postings.renumber(entries, images[images >= 0])
        return owners, entries


def _lists(starts: Array, entries: Array, words: slice) -> tuple[Array, Array]:
    """A copy of the postings of a range of words, and the place of each one's word in the range."""
    bounds = starts[words.start : words.stop + 1]
    found = np.array(entries[bounds[0] : bounds[-1]])
    release(entries)
    return np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds)), found


def _sorted_runs(
    n_words: int, images: Iterable[tuple[Array, Array]]
) -> Iterator[tuple[Array, Array]]:
    """Batches of images as small inverted files: the lists' starts, and the postings."""
    all_starts, nothing = [], (np.empty(0, np.int32), np.empty((0, 3), np.uint64))

    def runs() -> Iterator[Array]:
        source, offset, is_spent = iter(images), 0, False
        while not is_spent:
            batch, size, is_spent = [nothing], 0, True
            for image in source:
                batch.append(image)
                size += len(image[0])
                if size >= max(_RUN_POSTINGS, 32 * n_words):
                    is_spent = False
                    break
            words, entries = map(np.concatenate, zip(*batch, strict=True))
            all_starts.append(offset + np.append(0, np.bincount(words, minlength=n_words).cumsum()))
            offset += size
            yield entries[np.argsort(words.astype(np.min_scalar_type(n_words - 1)), kind="stable")]

    entries = spooled(runs())
    return ((starts, entries) for starts in all_starts)
