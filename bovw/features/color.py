"""Local colour statistics on a regular grid."""

from typing import ClassVar

import numpy as np

from bovw._core.estimator import estimator
from bovw._core.registry import register
from bovw._core.schema import Array
from bovw._native.jit import allocating_kernel, inlined
from bovw.features.color_spaces import to_space
from bovw.features.grid import Axis, GridExtractor

_f32 = np.float32
# From Lab to bytes. Chroma is small in most photos, so its square root is taken.
_LIGHTNESS_GAIN, _CHROMA_GAIN, _SPREAD_GAIN = _f32(1.5), _f32(13), _f32(20)
_CHROMA_KNEE = _f32(4)  # below this, chroma is mostly noise, and stays linear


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
        table = np.empty((len(ys.cells) * len(xs.cells), 6), np.uint8)
        _pool(image.reshape(len(image), -1), size // 2, ys.cells, xs.cells, table)
        rows, columns = np.nonzero(is_kept)
        bins = ys.bins[rows, :, None] * len(xs.cells) + xs.bins[columns, None, :]
        out[: len(rows)] = table.take(bins, axis=0).reshape(-1, 96)


@inlined
def _reflected(place: int, length: int) -> np.uint64:
    return np.uint64(length - 1 - abs(length - 1 - abs(place)))


@allocating_kernel
def _pool(lab: Array, radius: int, ys: Array, xs: Array, table: Array) -> None:
    """Fill a row of ``table`` for the box around each point. ``lab`` is (height, 3 × width)."""
    height, width, share = len(lab), lab.shape[1] // 3, _f32(1 / (2 * radius + 1) ** 2)
    sums, squares = np.empty(3 * width, _f32), np.empty(3 * width, _f32)
    moments = np.empty((2, 3, len(xs)), _f32)
    for row in range(len(ys)):
        for i in range(3 * width):
            sums[i] = squares[i] = 0
        for y in range(ys[row] - radius, ys[row] + radius + 1):
            line = lab[_reflected(y, height)]
            for i in range(3 * width):
                sums[i] += line[i]
                squares[i] += line[i] * line[i]
        for cell in range(len(xs)):
            l1 = a1 = b1 = l2 = a2 = b2 = _f32(0)
            for x in range(xs[cell] - radius, xs[cell] + radius + 1):
                at = np.uint32(3 * _reflected(x, width))
                l1, a1, b1 = l1 + sums[at], a1 + sums[at + 1], b1 + sums[at + 2]
                l2, a2, b2 = l2 + squares[at], a2 + squares[at + 1], b2 + squares[at + 2]
            moments[0, 0, cell], moments[0, 1, cell], moments[0, 2, cell] = l1, a1, b1
            moments[1, 0, cell], moments[1, 1, cell], moments[1, 2, cell] = l2, a2, b2
        own = table[row * len(xs) :]
        for channel in range(3):
            levels, spreads = moments[0, channel], moments[1, channel]
            for cell in range(len(xs)):
                mean = levels[cell] * share
                variance = max(spreads[cell] * share - mean * mean, _f32(0))
                chroma = _f32(128) + _CHROMA_GAIN * mean / np.sqrt(abs(mean) + _CHROMA_KNEE)
                levels[cell] = chroma if channel else _LIGHTNESS_GAIN * mean
                spreads[cell] = _SPREAD_GAIN * np.sqrt(np.sqrt(variance + _f32(0.05)))
            for cell in range(len(xs)):
                own[cell, channel] = min(max(np.int32(levels[cell] + _f32(0.5)), 0), 255)
                own[cell, channel + 3] = min(np.int32(spreads[cell] + _f32(0.5)), 255)
