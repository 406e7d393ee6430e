"""Finding the strokes that someone painted on a copy of a photo, or on a blank layer over it."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw.io.identity import is_path
from bovw.io.images import load_picture

MAX_PAINTS = 16

_SIDE, _SHAPE_TOLERANCE = 2048, 0.02
_CHANGED, _SAME_PAINT, _OTHER_PAINT = 40, 40, 90  # distances between colours, in grey levels
_FEWEST_PIXELS, _SOLID_SHARE = 12, 0.5


class Strokes(NamedTuple):
    """Painted pixels: their x and y as shares of the photo, and which of the paints each has."""

    places: Array
    owners: Array
    paints: Array

    def drawn(self, shape: tuple[int, ...], box: Array | None = None) -> Array:
        """An image of paint numbers, or -1, for the photo or for a box of x, y, width, height."""
        places = self.places if box is None else (self.places - box[:2]) / box[2:]
        is_inside, image = ((places >= 0) & (places < 1)).all(axis=1), np.full(shape[:2], -1)
        x, y = (places[is_inside] * shape[1::-1]).astype(int).T
        image[y, x] = self.owners[is_inside]
        return image


def find_strokes(painted: Any, rgb: Array) -> Strokes:
    """The solid paints of a copy of ``rgb``, which may have been resized or saved as a JPEG."""
    name, copy = painted if is_path(painted) else "the painted copy", load_picture(painted, _SIDE)
    (width, height), ratio = copy.full_size, rgb.shape[1] / rgb.shape[0]
    sizes = f"{name} is {width} × {height} pixels, and its photo of another shape"
    require(abs(width / height / ratio - 1) < _SHAPE_TOLERANCE, f"{sizes}; paint on a whole copy")
    pixels = copy.rgb
    if copy.alpha is not None and np.mean(copy.alpha < 128) > 0.5:
        is_changed = copy.alpha >= 128
    else:
        under = cv2.resize(rgb, pixels.shape[1::-1], interpolation=cv2.INTER_AREA)
        blank = np.full_like(pixels, np.median(pixels[::8, ::8], axis=(0, 1)))
        is_changed = min((_departs(pixels, each) for each in (under, blank)), key=np.count_nonzero)
        require(is_changed.mean() < 0.5, f"{name} is not a copy of its photo; paint on one")

    y, x = np.nonzero(is_changed)
    colors, paints, owners = pixels[y, x].astype(int), list[Array](), np.full(len(y), -1)
    is_open = np.ones(len(y), bool)
    for _ in range(2 * MAX_PAINTS):
        if is_open.sum() < _FEWEST_PIXELS or len(paints) == MAX_PAINTS:
            break
        cells = (colors[is_open] >> 4) @ (256, 16, 1)
        paint = np.median(colors[is_open][cells == np.bincount(cells).argmax()], axis=0)
        distances = np.linalg.norm(colors - paint, axis=1)
        is_paint = is_open & (distances < _SAME_PAINT)
        if is_paint.sum() >= _FEWEST_PIXELS and _is_stroke(y, x, is_paint, owners, pixels.shape):
            owners[is_paint] = len(paints)
            paints.append(paint)
        is_open &= distances > _OTHER_PAINT
    require(paints, f"{name} has no strokes; paint them in solid colours that stand out")
    places = (np.c_[x, y] + 0.5) / pixels.shape[1::-1]
    return Strokes(places[owners >= 0], owners[owners >= 0], np.array(paints, np.uint8))


def _departs(pixels: Array, under: Array) -> Array:
    """Where a pixel is unlike all those near it in ``under``, which resampling may have moved."""
    low, high = cv2.erode(under, np.ones((3, 3))), cv2.dilate(under, np.ones((3, 3)))
    gaps = cv2.max(cv2.subtract(low, pixels), cv2.subtract(pixels, high))
    return cv2.transform(gaps, np.ones((1, 3))) > _CHANGED


def _is_stroke(y: Array, x: Array, is_paint: Array, owners: Array, shape: tuple[int, ...]) -> bool:
    """Not specks, nor the soft edge of another stroke."""
    image = np.zeros(shape[:2], np.uint8)
    image[y[owners >= 0], x[owners >= 0]] = 1
    is_apart = is_paint & (cv2.dilate(image, np.ones((7, 7)))[y, x] == 0)
    image[:] = 0
    image[y[is_apart], x[is_apart]] = 1
    sizes = cv2.connectedComponentsWithStats(image)[2][1:, cv2.CC_STAT_AREA]
    return bool(sizes[sizes >= _FEWEST_PIXELS].sum() > _SOLID_SHARE * is_paint.sum())
