"""Cutting the object out of one photo."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from bovw._core.errors import BovwError, require
from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw.cutout.grabcut import grab_cut
from bovw.cutout.hints import Hints
from bovw.cutout.matting import matte
from bovw.features.learned import Learned
from bovw.io.images import load_picture
from bovw.io.regions import Region

_SHOWN_SIDE = 800


@dataclass(frozen=True, eq=False, repr=False)
class Cutout:
    """An object without its background.

    Attributes:
        rgba: Its pixels, (height, width, 4), with a soft edge. Those that are clear are black.
        certainty: From 0 to 1, how well the colours tell it from the background.
    """

    rgba: Array
    certainty: float

    @cached_property
    def mask(self) -> Array:
        """Whether each pixel is the object's."""
        return self.rgba[..., 3] >= 128

    @property
    def share(self) -> float:
        """Of the photo's pixels."""
        return np.count_nonzero(self.mask) / self.mask.size

    def __repr__(self) -> str:
        return f"Cutout({self.share:.1%} of the photo, certainty {self.certainty:.2f})"

    def preview(self, side: int = _SHOWN_SIDE) -> Image.Image:
        step = max(1, max(self.rgba.shape) // (2 * side))
        (picture := Image.fromarray(self.rgba[::step, ::step].copy())).thumbnail((side, side))
        return picture

    def _repr_png_(self) -> bytes:
        return self.preview()._repr_png_() or b""


def cut_out(
    image: Any, box: Region | None = None, strokes: Any = None, network: Learned | None = None
) -> Cutout:
    """Lift the object out of a photo. With no hint, it is what differs from the border.

    Args:
        image: A path, a file's bytes, an open file, a Pillow image or an array.
        box: The x, y, width and height of a box around the object.
        strokes: A copy of the photo with green strokes on the object, and red ones beside it.
        network: A ``Learned`` extractor, for an object that has its background's colours.
    """
    picture = load_picture(image, flatten=False)
    rgb, opacity = picture.rgb, picture.alpha
    require(min(rgb.shape[:2]) >= 8, "a photo to cut from needs 8 × 8 pixels or more")
    if opacity is not None and opacity.min() < 128:
        if box is None and strokes is None and opacity.max() >= 128:  # it is cut out already
            return Cutout(np.dstack([rgb * (opacity > 0)[..., None], opacity]), 1.0)
        rgb = np.where(opacity[..., None] > 0, rgb, np.uint8(255))
    hints = Hints.of(rgb, box, strokes)
    with parallel.serial_blas():
        cut = grab_cut(rgb, hints, network)
    if not cut.mask.any():
        around = "border" if box is None else "surroundings of the box"
        raise BovwError(f"nothing differs from the {around}; give a tight box, or strokes")
    (left, top, right, bottom), rgba = hints.window.tolist(), np.zeros((*rgb.shape[:2], 4), "u1")
    matte(np.ascontiguousarray(rgb[top:bottom, left:right]), cut.rgb, cut.mask, rgba, (left, top))
    if opacity is not None:
        np.minimum(rgba[..., 3], opacity, out=rgba[..., 3])
    return Cutout(rgba, cut.certainty)
