"""The features of many images, extracted when they are needed."""

import copy
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import numpy as np

from bovw._core.errors import BovwError
from bovw._core.schema import Array
from bovw.features.base import Features, Kind
from bovw.features.channels import PRECOMPUTED, Channels
from bovw.features.perceptual_hash import perceptual_hash
from bovw.io.image_set import ImageSet

REMEMBERED_BYTES = 1 << 28

_SHARES_PER_IMAGE = 4  # the most that one image gives to make up for poorer ones


class Corpus:
    """Passes over the features of a set of images, with flat memory.

    Args:
        remember: Up to this many bytes of features are kept for later passes.
        is_hashed: Whether a pass leaves each image's perceptual hash in ``images.hashes``.
    """

    def __init__(
        self,
        images: Any,
        channels: Channels | None = None,
        n_jobs: int | None = None,
        remember: int = 0,
        is_hashed: bool = False,
    ) -> None:
        self.images = ImageSet.of(images)
        self.channels = channels or Channels()
        self.n_jobs = n_jobs
        self._channel, self._is_hashed = 0, is_hashed
        self._remembered: dict[int, list[Features]] = {}
        self._room = [remember]  # in a list, so that views share it

    @property
    def recipe(self) -> object:
        """All that decides an image's features; None if they are given."""
        is_given = self.channels.extractors[0] == PRECOMPUTED
        return None if is_given else (self.channels, self._channel, self._is_hashed)

    def remember(self, features: dict[int, Features]) -> None:
        """Keep the features of some images, by position, whatever room they take."""
        self._remembered |= {position: [each] for position, each in features.items()}

    def only(self, positions: Iterable[int]) -> Self:
        """A view of some of the images."""
        view = copy.copy(self)
        view.images = self.images.only(positions)
        return view

    def of_channel(self, channel: int) -> Self:
        """A view whose :meth:`map` and :meth:`sample` take another channel than the first."""
        view = copy.copy(self)
        view._channel = channel
        return view

    def map[Result](
        self, function: Callable[[Features], Result], description: str, recipe: object = ()
    ) -> Iterator[tuple[int, Result]]:
        """Yield each readable image's position, with ``function`` of its features.

        ``recipe`` is all else that decides the function's results.
        """
        return self._map(lambda found: function(*found), [self._channel], description, recipe, None)

    def map_channels(
        self,
        function: Callable[[list[Features]], Any],
        description: str,
        recipe: object,
        finish: Any,
    ) -> Iterator[tuple[int, Any]]:
        """Like :meth:`map`, with every channel's features. `ImageSet.map` has ``finish``."""
        return self._map(
            function, range(len(self.channels.extractors)), description, recipe, finish
        )

    def features(self, position: int) -> Features:
        return self._described(position, [self._channel])[0][0]

    def __copy__(self) -> Self:
        view = object.__new__(type(self))
        vars(view).update(vars(self))
        return view

    def __getstate__(self) -> dict[str, Any]:
        """A worker extracts for itself, and keeps nothing."""
        return vars(self) | {"_remembered": {}, "_room": [0]}

    def sample(self, size: int, seed: int, with_positions: bool) -> Features:
        """Up to ``size`` descriptors: an equal share from each image that has that many.

        Every descriptor draws a place in its image's queue, and the earliest places are kept.
        Keypoints, if asked for, lie in an image of one pixel.
        """

        def draw(features: Features) -> tuple[Features, Array]:
            # Seeded by content, so that a skipped file changes nothing for the others.
            rng = np.random.default_rng([seed, zlib.crc32(features.descriptors[:8].tobytes())])
            table = np.zeros((len(features), 3))
            table[:, 0] = rng.permutation(len(features)) + rng.random()
            if with_positions and len(features):
                table[:, 1:] = features.positions()
            early = np.flatnonzero(table[:, 0] < longest)
            rows = features.descriptors.take(early, axis=0)
            drawn = Features(rows, None, features.metric, source=features.source)
            return drawn, table.take(early, axis=0)

        longest = _SHARES_PER_IMAGE * (size // len(self.images.positions) + 1)
        recipe = longest, seed, with_positions
        kind, cutoff, held = None, np.inf, 0
        drawn: list[tuple[Array, Array]] = []
        for position, (features, table) in self.map(draw, "Sampling descriptors", recipe):
            if not len(features):
                continue
            kind = kind or Kind.of(features)
            try:
                kind.check(features)
            except BovwError as error:
                raise BovwError(f"{self.images.name(position)}: {error}") from None
            early = np.flatnonzero(table[:, 0] <= cutoff)
            drawn.append((table.take(early, axis=0), features.descriptors.take(early, axis=0)))
            held += len(early)
            if held > 1.5 * size:
                drawn = [_earliest(drawn, size)]
                cutoff, held = drawn[0][0][:, 0].max(), size
        if kind is None:
            raise BovwError("no image has any features; they may be blank, or too small")
        table, descriptors = _earliest(drawn, size)
        keypoints = np.pad(table[:, 1:] - 0.5, ((0, 0), (0, 2))) if with_positions else None
        return Features(descriptors, keypoints, kind.metric, (1, 1), kind.source)

    def _map(
        self, function: Any, wanted: Iterable[int], description: str, recipe: object, finish: Any
    ) -> Iterator[tuple[int, Any]]:
        def work(position: int) -> tuple[Any, Array | None]:
            features, hashed = self._described(position, wanted)
            return function(features), hashed

        def finish_batch(batch: list[Any]) -> Iterable[Any]:
            results, hashes = zip(*batch, strict=True)
            return zip(finish(results), hashes, strict=True)

        def prepare(batch: Iterable[int]) -> None:
            self.channels.prepare(self.images.items[i] for i in batch if i not in self._remembered)

        whole = None if self.recipe is None else lambda: (self.recipe, recipe)
        found = self.images.map(
            work,
            description,
            self.n_jobs,
            whole,
            None,
            finish and finish_batch,
            prepare if self.channels.takes_batches else None,
        )
        for position, (result, hashed) in found:
            if hashed is not None:
                self.images.hashes.setdefault(position, hashed)
            yield position, result

    def _described(
        self, position: int, wanted: Iterable[int]
    ) -> tuple[list[Features], Array | None]:
        """Some channels' features of an image, and its hash if that is wanted."""
        hashed = self.images.hashes.get(position)
        if position in self._remembered:
            return [self._remembered[position][channel] for channel in wanted], hashed
        picture = self.channels.read(self.images.items[position])
        if self._is_hashed and hashed is None and not isinstance(picture, Features):
            hashed = perceptual_hash(picture)
        if self._room[0] <= 0:
            return [self.channels.describe(picture, channel) for channel in wanted], hashed
        found = [self.channels.describe(picture, c) for c in range(len(self.channels.extractors))]
        self._room[0] -= sum(features.descriptors.nbytes for features in found)
        self._remembered[position] = found
        return [found[channel] for channel in wanted], hashed


def _earliest(drawn: list[tuple[Array, Array]], size: int) -> tuple[Array, Array]:
    """The ``size`` rows with the lowest places, in their order. Of equals, the first."""
    table, descriptors = map(np.concatenate, zip(*drawn, strict=True))
    if len(table) <= size:
        return table, descriptors
    last = np.partition(table[:, 0], size - 1)[size - 1]
    is_kept = table[:, 0] < last
    is_kept[np.flatnonzero(table[:, 0] == last)[: size - is_kept.sum()]] = True
    return table.compress(is_kept, axis=0), descriptors.compress(is_kept, axis=0)
