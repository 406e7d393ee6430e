"""The features of many images, extracted when they are needed."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bovw._core.errors import BovwError, require
from bovw._core.schema import Array
from bovw.features.base import BuiltInExtractor, Features
from bovw.io.identity import is_path
from bovw.io.image_set import ImageSet
from bovw.io.images import load_picture
from bovw.neighbors.codebook import Metric

REMEMBERED_BYTES = 1 << 28

_SHARES_PER_IMAGE = 4  # the most that one image gives to make up for poorer ones


class Kind(NamedTuple):
    """What descriptors must share to be compared."""

    length: int
    metric: Metric
    source: str | None

    @classmethod
    def of(cls, features: Features) -> Kind:
        return cls(features.descriptors.shape[1], features.metric, features.source)

    def check(self, features: Features) -> None:
        """Refuse features of another kind. Those of unknown source need only fit."""
        other = Kind.of(features)
        is_same_source = None in (self.source, other.source) or self.source == other.source
        if len(features) and not (self[:2] == other[:2] and is_same_source):
            raise BovwError(f"it has {other}, but the vocabulary has {self}; use one extractor")

    def __str__(self) -> str:
        return f"{self.source or self.metric} descriptors of length {self.length}"


def as_features(item: Any) -> Features:
    """Features as they are, or from a bare matrix of descriptors, or from OpenCV's None."""
    if isinstance(item, Features):
        return item
    require(
        not is_path(item), "an encoder takes features; for files, use ImageVectorizer(encoder=...)"
    )
    return Features(np.empty((0, 0), np.uint8) if item is None else item)


def describe_image(extractor: Any, image: Any, max_side: int | None) -> Features:
    """The features of an image, once reduced, with keypoints in the original's pixels."""
    if isinstance(image, Features):
        return image
    picture = load_picture(image, max_side)
    pixels = picture.pixels if isinstance(extractor, BuiltInExtractor) else picture.rgb
    features = as_features(extractor.extract(pixels))
    if features.image_size is None:
        features = replace(features, image_size=(pixels.shape[1], pixels.shape[0]))
    return features.scaled_to(picture.full_size)


class Corpus:
    """Passes over the features of a set of images, with flat memory.

    Up to ``remember`` bytes of features are kept for later passes.
    """

    def __init__(
        self,
        images: Any,
        extract: Callable[[Any], Features] = as_features,
        n_jobs: int | None = None,
        remember: int = 0,
        recipe: object = None,
    ) -> None:
        self.recipe = recipe  # all that decides an image's features; None if they are given
        self.images, self._extract, self.n_jobs = ImageSet.of(images), extract, n_jobs
        self._remembered: dict[int, Features] = {}
        self._room = [remember]  # in a list, so that views share it

    def remember(self, features: dict[int, Features]) -> None:
        """Keep the features of some images, by position, whatever room they take."""
        self._remembered.update(features)

    def only(self, positions: Iterable[int]) -> Corpus:
        """A view of some of the images."""
        view = object.__new__(Corpus)
        vars(view).update(vars(self), images=self.images.only(positions))
        return view

    def map[Result](
        self, function: Callable[[Features], Result], description: str, recipe: object = ()
    ) -> Iterator[tuple[int, Result]]:
        """Yield each readable image's position, with ``function`` of its features.

        ``recipe`` is all else that decides the function's results.
        """
        whole = None if self.recipe is None else lambda: (self.recipe, recipe)
        return self.images.map(
            lambda i: function(self.features(i)), description, self.n_jobs, whole
        )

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

    def features(self, position: int) -> Features:
        if position in self._remembered:
            return self._remembered[position]
        features = self._extract(self.images.items[position])
        if features.descriptors.nbytes < self._room[0]:
            self._room[0] -= features.descriptors.nbytes
            self._remembered[position] = features
        return features


def _earliest(drawn: list[tuple[Array, Array]], size: int) -> tuple[Array, Array]:
    """The ``size`` rows with the lowest places, in their order. Of equals, the first."""
    table, descriptors = map(np.concatenate, zip(*drawn, strict=True))
    if len(table) <= size:
        return table, descriptors
    last = np.partition(table[:, 0], size - 1)[size - 1]
    is_kept = table[:, 0] < last
    is_kept[np.flatnonzero(table[:, 0] == last)[: size - is_kept.sum()]] = True
    return table.compress(is_kept, axis=0), descriptors.compress(is_kept, axis=0)
