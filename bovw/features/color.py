"""Local colour statistics on a regular grid."""

from typing import ClassVar

import cv2
import numpy as np

from bovw._core.estimator import estimator
from bovw._core.registry import register
from bovw._core.schema import Array
from bovw.features.color_spaces import to_space
from bovw.features.grid import Axis, GridExtractor

# From Lab to bytes. Chroma is small in most photos, so its square root is taken.
_LIGHTNESS_GAIN, _CHROMA_GAIN, _SPREAD_GAIN = 1.5, 13.0, 20.0
_CHROMA_KNEE = 4.0  # below this, chroma is mostly noise, and stays linear


@register("dense_color", "extractor")
@estimator
class DenseColor(GridExtractor):
    """The mean and the spread of Lab in 4 × 4 bins, as 96 bytes. Grey images have no chroma.

    It takes the arguments of :class:`GridExtractor`.
    """

    sees_color: ClassVar[bool] = True

    def _kind(self) -> tuple[int, str]:
        return 96, "dense colour"

    def _prepared(self, pixels: Array) -> Array:
        return to_space(pixels.reshape(-1, 3), "lab").reshape(pixels.shape)

    def _fill(
        self, image: Array, size: int, ys: Axis, xs: Axis, is_kept: Array, out: Array
    ) -> None:
        first = image[0, 0]
        if np.abs(first[1:]).max() < 0.1 and (image == first).all():  # blank, and of no colour
            is_kept[:] = False
            return
        means, squares = (
            cv2.blur(plane, (size | 1, size | 1)).take(ys.cells, axis=0).take(xs.cells, axis=1)
            for plane in (image, image * image)
        )
        chroma = means[..., 1:]
        cells = np.dstack(
            [
                _LIGHTNESS_GAIN * means[..., :1],
                128 + _CHROMA_GAIN * chroma / np.sqrt(np.abs(chroma) + _CHROMA_KNEE),
                _SPREAD_GAIN * np.sqrt(np.sqrt(np.maximum(squares - means * means, 0) + 0.05)),
            ]
        )
        table = (cells + 0.5).clip(0, 255).astype(np.uint8).reshape(-1, 6)
        rows, columns = np.nonzero(is_kept)
        bins = ys.bins[rows, :, None] * len(xs.cells) + xs.bins[columns, None, :]
        out[: len(rows)] = table.take(bins, axis=0).reshape(-1, 96)
