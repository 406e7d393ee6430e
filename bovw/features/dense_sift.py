"""SIFT descriptors on a regular grid."""

from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

import cv2
import numpy as np
from pydantic import Field

from bovw.estimator import estimator
from bovw.features import _dense
from bovw.features.base import Features, GreyExtractor
from bovw.schema import Array, Count, NonNegative

# Lowe's Gaussian window, of half the descriptor's width, taken as constant within each bin.
_BIN_WEIGHTS = np.exp(-((np.arange(4) - 1.5) ** 2) / 8)
_WINDOW = (np.outer(_BIN_WEIGHTS, _BIN_WEIGHTS) / _BIN_WEIGHTS.sum() ** 2).astype(np.float32)


class _Axis(NamedTuple):
    """The grid along one side of the image."""

    centres: Array  # of the descriptors
    cells: Array  # the pixels on which some bin is centred
    bins: Array  # (descriptors, 4) indices into `cells`


@estimator
class DenseSIFT(GreyExtractor):
    """Upright SIFT descriptors on a grid, as 128 bytes each.

    Args:
        step: Pixels between descriptors, or ``auto`` to fit ``grid_points`` to each image.
        bin_sizes: The side of a spatial bin, in pixels, for each scale. A descriptor has 4 × 4.
        root: Take square roots (RootSIFT), which suits Euclidean distance better.
        min_contrast: Drop patches whose mean gradient, in grey levels a pixel, is no higher.
        smoothing: Blur first, with a Gaussian of this share of the bin size.
        grid_points: About how many descriptors a scale gets when ``step`` is ``auto``.
    """

    step: Count | Literal["auto"] = 4
    bin_sizes: Annotated[tuple[Count, ...], Field(min_length=1)] = (4, 8)
    root: bool = True
    min_contrast: NonNegative = 0.01
    smoothing: Annotated[float, Field(ge=0, le=1)] = 0.0
    grid_points: Count = 1000

    def _describe(self, grey: Array, mask: Array | None) -> Features:
        height, width = grey.shape
        image = grey.astype(np.float32)
        step = self.step
        if step == "auto":
            step = max(1, round((grey.size / self.grid_points) ** 0.5))
        grids = [
            (size, _axis(height, size, step), _axis(width, size, step))
            for size in map(int, self.bin_sizes)
            if 3 * size < min(height, width)
        ]
        room = sum(len(ys.centres) * len(xs.centres) for _, ys, xs in grids)
        descriptors, keypoints = np.empty((room, 128), np.uint8), np.zeros((room, 4), np.float32)
        count = 0
        for size, ys, xs in grids:
            sigma = self.smoothing * size
            smooth = cv2.GaussianBlur(image, (0, 0), sigma) if sigma else image
            cells = np.empty((len(ys.cells), len(xs.cells), 8), np.float32)
            _dense.pool(smooth, size, ys.cells, xs.cells, cells)
            if mask is None:
                is_kept = np.ones((len(ys.centres), len(xs.centres)), bool)
            else:  # a centre may lie between pixels: all that it touches must be allowed
                is_kept = np.logical_and.reduce(
                    [mask[np.ix_(y, x)] for y in _touched(ys) for x in _touched(xs)]
                )
            faintest = max(float(self.min_contrast), 1e-4)
            count_here = _dense.describe(
                *(cells, ys.bins, xs.bins, _WINDOW, faintest, bool(self.root)),
                *(descriptors[count:], is_kept),
            )
            found = keypoints[count : count + count_here]
            found[:, 0] = np.broadcast_to(xs.centres, is_kept.shape)[is_kept]
            found[:, 1] = np.repeat(ys.centres, is_kept.sum(axis=1))
            found[:, 2] = 4 * size
            count += count_here
        source = "dense RootSIFT" if self.root else "dense SIFT"
        return Features(
            descriptors[:count], keypoints[:count], "euclidean", (width, height), source
        )


@lru_cache(256)
def _axis(length: int, size: int, step: int) -> _Axis:
    firsts = np.arange(0, length - 3 * size, min(step, length))
    cells, bins = np.unique(firsts[:, None] + size * np.arange(4), return_inverse=True)
    return _Axis((firsts + 1.5 * size).astype(np.float32), cells, bins.reshape(-1, 4))


def _touched(axis: _Axis) -> tuple[Array, Array]:
    return np.floor(axis.centres).astype(int), np.ceil(axis.centres).astype(int)
