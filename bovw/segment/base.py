"""What both segmenters take and give."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw._native.jit import read_only
from bovw.io.images import load_picture

LEFT_OUT = -1  # the label of a transparent or masked pixel

_HALF_OPAQUE = 128


@dataclass(frozen=True, eq=False)
class Photo:
    """RGB pixels at full size, and which of them count: None for all."""

    rgb: Array
    visible: Array | None

    @classmethod
    def of(cls, image: Any, mask: ArrayLike | None = None) -> Photo:
        if isinstance(image, cls) and mask is None:
            return image
        picture = load_picture(image, flatten=False)
        rgb = read_only(picture.rgb)
        visible = None if picture.alpha is None else picture.alpha >= _HALF_OPAQUE
        if mask is not None:
            visible = picture.fitting(mask) & (True if visible is None else visible)
        return cls(rgb, None if visible is None or visible.all() else np.ascontiguousarray(visible))

    @property
    def is_empty(self) -> bool:
        return self.visible is not None and not self.visible.any()

    def require_pixels(self) -> None:
        require(not self.is_empty, "every pixel is transparent or masked; nothing is left to fit")


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A label for each pixel, and for each label its RGB colour and its number of pixels."""

    labels: Array
    palette: Array
    areas: Array

    @classmethod
    def of_nothing(cls, photo: Photo) -> Segmentation:
        labels = np.full(photo.rgb.shape[:2], LEFT_OUT, np.int16)
        return cls(labels, np.empty((0, 3), np.uint8), np.empty(0, np.int64))

    @property
    def shares(self) -> Array:
        return self.areas / max(self.areas.sum(), 1)

    @property
    def hex_colors(self) -> list[str]:
        return ["#" + bytes(color).hex() for color in self.palette]


def mean_colors(sums: Array) -> Array:
    """RGB bytes from rows of (pixels, red, green, blue) sums."""
    return np.rint(sums[:, 1:] / np.maximum(sums[:, :1], 1)).astype(np.uint8)


def by_share(sums: Array) -> Array:
    """The labels that have pixels: the largest first, and of equals the lowest hex code."""
    areas = sums[:, 0]
    return np.lexsort((*mean_colors(sums).T[::-1], -areas))[: np.count_nonzero(areas)]


def renumbered(labels: Array, order: Array) -> Array:
    """The labels, with ``order[0]`` as 0, ``order[1]`` as 1 and so on."""
    if np.array_equal(order, np.arange(len(order))):
        return labels
    numbers = np.full(order.max() + 2, LEFT_OUT, labels.dtype)
    numbers[order] = np.arange(len(order))
    return numbers[labels]
