"""A segment of an inverted file: for each word, the postings of some images, in their order."""

from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np

from bovw._core.errors import require
from bovw._core.estimator import Estimator, estimator, learned
from bovw._core.registry import register
from bovw._core.schema import Array
from bovw._native.jit import read_only
from bovw._runtime import parallel
from bovw._runtime.mapped import release, spooled
from bovw._runtime.stored import StoredArray
from bovw.search import _scan, postings

_RUN_POSTINGS = 1 << 20  # sorted in memory at a time
_SHORT_GAP = 64  # postings between two lists that are read sooner than passed over


@register("segment")
@estimator
class Segment(Estimator):
    """It never changes. Its postings may be in a file, and are checked as they are read."""

    words_: Array = learned()  # rising: those that have a list
    starts_: Array = learned()
    checksums_: Array = learned()
    postings_: Array | StoredArray = learned()

    mapped: ClassVar[tuple[str, ...]] = ("postings_",)

    @classmethod
    def of_features(cls, rows: Array, n_words: int) -> Self:
        """From postings, each with its word in a fourth column, with flat memory."""
        runs = parallel.spans(len(rows), max(_RUN_POSTINGS, 32 * n_words)) or [slice(0, 0)]
        sizes = []

        def sorted_run(run: slice) -> Array:
            words = rows[run, 3].astype(np.min_scalar_type(n_words - 1))
            sizes.append(np.bincount(words, minlength=n_words).astype(np.int32))
            entries = rows[run, :3].take(np.argsort(words, kind="stable"), axis=0)
            release(rows)
            return entries

        entries = spooled(map(sorted_run, runs))
        parts = [cls._of(own, entries[run]) for own, run in zip(sizes, runs, strict=True)]
        return parts[0] if len(parts) == 1 else cls.merged(parts, n_words)

    @classmethod
    def merged(cls, parts: Sequence[Self], n_words: int, numbers: Array | None = None) -> Self:
        """One segment for several. ``numbers`` gives each image a new one, or -1 to drop it."""
        sizes = np.zeros(n_words, np.int64)
        for part in parts:
            sizes[part.words_] += np.diff(part.starts_)
        cuts = sizes.cumsum().searchsorted(np.arange(_RUN_POSTINGS, sizes.sum(), _RUN_POSTINGS))

        def joined(first: int, stop: int) -> Array:
            found = (part._between(first, stop) for part in parts)
            words, entries = map(np.concatenate, zip(*found, strict=True))
            order = np.argsort(words, kind="stable")
            if numbers is not None:
                images = numbers.take(postings.images_of(entries), mode="clip")
                postings.renumber(entries, images.clip(0))
                order = order[images[order] >= 0]
            sizes[first:stop] = np.bincount(words[order] - first, minlength=stop - first)
            return entries.take(order, axis=0)

        ranges = pairwise(np.unique([0, *cuts, n_words]).tolist())
        entries = spooled(joined(*each) for each in ranges)
        return cls._of(sizes, entries)

    def __len__(self) -> int:
        return len(self.postings_)

    def read(self, words: Array) -> tuple[Array, Array, Array]:
        """Postings that hold the lists of these rising words, and where each starts and stops."""
        places = self.words_.searchsorted(words)
        starts, stops = self.starts_[places], self.starts_[self.words_.searchsorted(words, "right")]
        lists, name = self.postings_, "the index"
        if isinstance(lists, StoredArray):
            gaps = np.append(starts[1:], stops[-1:]) - stops
            ends = stops + gaps * (gaps <= _SHORT_GAP)
            name, lists = str(lists.file.path), lists.runs(starts, ends)
            skipped = ends - (ends - starts).cumsum()
            starts, stops = starts - skipped, stops - skipped
        has_list, lists = stops > starts, read_only(lists)
        found = _scan.checksums(lists, starts[has_list], stops[has_list])
        is_sound = np.array_equal(found, self.checksums_[places[has_list]])
        require(is_sound, f"{name} is damaged; index the images again with --rebuild")
        return lists, starts, stops

    def by_image(self) -> Array:
        """The rows that `of_features` was given, but for the order of each image's."""
        words, entries = self._between(0, int(self.words_.max(initial=0)) + 1)
        order = np.argsort(postings.images_of(entries), kind="stable")
        return np.hstack([entries[order], words[order, None].astype(np.uint64)])

    def verify(self) -> None:
        for part in parallel.spans(len(self.words_), 1 << 12):
            self.read(self.words_[part])
            release(self.postings_)

    def check_learned(self) -> None:
        arrays = self.words_, self.starts_, self.checksums_, self.postings_
        types, count = (np.int32, np.int64, np.uint64, np.uint64), len(self.words_)
        shapes = (count,), (count + 1,), (count,), (len(self), 3)
        found: list[object] = [(array.dtype, array.shape) for array in arrays]
        require(found == list(zip(types, shapes, strict=True)), "the inverted file is misshapen")
        has_rising_words = np.diff(self.words_, prepend=-1).min(initial=1) > 0
        is_rising = has_rising_words and np.diff(self.starts_).min(initial=0) >= 0
        is_whole = self.starts_[0] == 0 and self.starts_[-1] == len(self)
        require(is_rising and is_whole, "the inverted file is malformed")

    @classmethod
    def _of(cls, sizes: Array, entries: Array) -> Self:
        segment, words = cls(), np.flatnonzero(sizes).astype(np.int32)
        starts = np.append(0, sizes[words].cumsum(dtype=np.int64))
        segment.words_, segment.starts_, segment.postings_ = words, starts, entries
        segment.checksums_ = np.empty(len(words), np.uint64)
        for part in parallel.spans(len(words), 1 << 12):
            ends = starts[:-1][part], starts[1:][part]
            segment.checksums_[part] = _scan.checksums(read_only(entries), *ends)
            release(entries)
        return segment

    def _between(self, first: int, stop: int) -> tuple[Array, Array]:
        """The word of each posting in a range of words, and a copy of those postings."""
        words = self.words_[slice(*self.words_.searchsorted([first, stop]))]
        lists, starts, stops = self.read(words)
        entries = np.array(lists[starts[0] : stops[-1]] if len(words) else lists[:0])
        release(self.postings_)
        return np.repeat(words, stops - starts), entries
