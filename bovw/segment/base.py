"""What both segmenters take and give."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from bovw._core.errors import require
from bovw._core.estimator import is_fitted
from bovw._core.schema import Array
from bovw._native.jit import read_only
from bovw.io.reader import ImageReader
lazy from bovw.segment import render

LEFT_OUT = -1  # the label of a transparent or masked pixel

_HALF_OPAQUE = 128
_SHOWN_SIDE = 800


@dataclass(frozen=True, eq=False)
class Photo:
    """An image at full size.

    Attributes:
        rgb: Its colours, or the composite of its bands.
        visible: Which pixels count; None for all.
        bands: Its channels, if it is neither grey nor RGB.
        reader: The fitted reader that gave it.
    """

    rgb: Array
    visible: Array | None
    bands: Array | None
    reader: ImageReader

    @classmethod
    def of(
        cls, image: Any, mask: ArrayLike | None = None, reader: ImageReader | None = None
    ) -> Photo:
        """Read an image. A reader that is not fitted yet is fitted to it."""
        if isinstance(image, cls) and mask is None:
            return image
        reader = reader or ImageReader()
        picture = (reader.read if is_fitted(reader) else reader.fit_read)(image, flatten=False)
        rgb = read_only(picture.rgb)
        visible = None if picture.alpha is None else picture.alpha >= _HALF_OPAQUE
        if mask is not None:
            visible = picture.fitting(mask) & (True if visible is None else visible)
        visible = None if visible is None or visible.all() else np.ascontiguousarray(visible)
        return cls(rgb, visible, picture.bands, reader)

    @property
    def is_empty(self) -> bool:
        return self.visible is not None and not self.visible.any()

    def require_pixels(self) -> None:
        require(not self.is_empty, "every pixel is transparent or masked; nothing is left to fit")


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A label for each pixel, and for each label its RGB colour, its pixels and any name."""

    labels: Array
    palette: Array
    areas: Array
    names: tuple[str, ...] = ()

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

    def _repr_png_(self) -> bytes:
        picture = render.recolored(self)
        picture.thumbnail((_SHOWN_SIDE, _SHOWN_SIDE), Image.Resampling.NEAREST)
        return picture._repr_png_() or b""


def mean_colors(sums: Array) -> Array:
    """RGB bytes from rows of (pixels, red, green, blue) sums."""
    return np.rint(sums[:, 1:] / np.maximum(sums[:, :1], 1)).astype(np.uint8)


def by_share(sums: Array) -> Array:
    """The labels that have pixels: the largest first, and of equals the lowest hex code."""
    areas = sums[:, 0]
    return np.lexsort((*mean_colors(sums).T[::-1], -areas))[: np.count_nonzero(areas)]


def renumbered(labels: Array, order: Array) -> Array:
    """The int16 labels, changed in place: ``order[0]`` to 0, ``order[1]`` to 1 and so on."""
    if np.array_equal(order, np.arange(len(order))):
        return labels
    numbers = np.full(1 << 16, LEFT_OUT, np.int16).view(np.uint16)
    numbers[order] = np.arange(len(order))
    unsigned = np.ascontiguousarray(labels, np.int16).view(np.uint16)
    return cv2.LUT(unsigned, numbers, unsigned).view(np.int16)
