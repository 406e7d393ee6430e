"""From an image to the features of each *channel*: an extractor, on the picture or on its bands."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from bovw._core.errors import BovwError, require
from bovw._core.schema import Array
from bovw.features.base import Features, as_features
from bovw.io.images import Picture
from bovw.io.reader import ImageReader

type MaxSide = Annotated[int, Field(ge=16)] | None

PRECOMPUTED = "precomputed"
MAX_BAND_CHANNELS = 8


class Channels(NamedTuple):
    """All that decides the features of an image."""

    extractors: tuple[Any, ...] = (PRECOMPUTED,)
    bands: tuple[tuple[int, ...], ...] = ((),)  # those whose mean each sees; none for the picture
    reader: ImageReader = ImageReader()
    max_side: int | None = None

    def read(self, image: Any) -> Picture | Features:
        """An image, reduced; or the features that were given in its place."""
        if isinstance(image, Features) or self.extractors[0] == PRECOMPUTED:
            problem = "several channels need the image itself, not its features"
            require(
                len(self.extractors) == 1, f"{problem}; train with one extractor and color=None"
            )
            return as_features(image)
        return self.reader.read(image, self.max_side)

    def describe(self, picture: Picture | Features, channel: int = 0) -> Features:
        """One channel's features of what was read, with keypoints in the original's pixels."""
        if isinstance(picture, Features):
            return picture
        extractor, picture = self.extractors[channel], self.view(picture, channel)
        pixels = picture.pixels if getattr(extractor, "takes_grey", False) else picture.rgb
        features = as_features(extractor.extract(pixels))
        if features.image_size is None:
            features = replace(features, image_size=(pixels.shape[1], pixels.shape[0]))
        return features.scaled_to(picture.full_size)

    @property
    def takes_batches(self) -> bool:
        return any(hasattr(each, "prepare") for each in self.extractors)

    def prepare(self, images: Iterable[Any]) -> None:
        """Let any extractor that is quicker on several images at once see these."""
        pictures = []
        for image in images:
            with suppress(BovwError):  # it is reported when it is described
                pictures += [found] if isinstance(found := self.read(image), Picture) else []
        for channel, extractor in enumerate(self.extractors):
            if hasattr(extractor, "prepare"):
                extractor.prepare([self.view(picture, channel).rgb for picture in pictures])

    def view(self, picture: Picture, channel: int) -> Picture:
        """What a channel sees of a picture."""
        if picture.bands is None or not (bands := list(self.bands[channel])):
            return picture
        mean: Array = np.rint(picture.bands[..., bands].mean(axis=2, dtype=np.float32))
        return replace(picture, pixels=mean.astype(np.uint8), bands=None)


def band_groups(n_bands: int) -> list[tuple[int, ...]]:
    """A channel for each band. Many bands, as in a spectrum, share one with their neighbours."""
    groups = np.array_split(np.arange(n_bands), np.clip(n_bands, 1, MAX_BAND_CHANNELS))
    return [tuple(group.tolist()) for group in groups]
