"""Dense SIFT: Lowe's descriptor (2004) on a regular grid, with a flat window, as in VLFeat."""

from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from bovw._core.estimator import estimator, keyword
from bovw._core.registry import register
from bovw._core.schema import Array, NonNegative
from bovw.features import _dense
from bovw.features.grid import Axis, GridExtractor

# Lowe's Gaussian window, of half the descriptor's width, taken as constant within each bin.
_BIN_WEIGHTS = np.exp(-((np.arange(4) - 1.5) ** 2) / 8)
_WINDOW = (np.outer(_BIN_WEIGHTS, _BIN_WEIGHTS) / _BIN_WEIGHTS.sum() ** 2).astype(np.float32)


@register("dense_sift", "extractor")
@estimator
class DenseSIFT(GridExtractor):
    """Upright SIFT descriptors on a grid, as 128 bytes each.

    It also takes the arguments of :class:`GridExtractor`.

    Args:
        root: Take square roots (RootSIFT), which suits Euclidean distance better.
        min_contrast: Drop patches whose mean gradient, in grey levels a pixel, is no higher.
        smoothing: Blur first, with a Gaussian of this share of the bin size.
        noise: Gradients fainter than this, in grey levels a pixel, count as having no direction.
            At 0, as in plain SIFT, the grain of a clear sky is scaled up to a full texture.
    """

    root: bool = True
    min_contrast: NonNegative = 0.01
    smoothing: Annotated[float, Field(ge=0, le=1)] = 0.0
    noise: NonNegative = keyword(1.0)

    def _kind(self) -> tuple[int, str]:
        return 128, "dense RootSIFT" if self.root else "dense SIFT"

    def _mirrored_order(self) -> Array:
        return super()._mirrored_order().reshape(16, 8)[:, (4 - np.arange(8)) % 8].ravel()

    def _prepared(self, pixels: Array) -> Array:
        return pixels.astype(np.float32)

    def _fill(
        self, image: Array, size: int, ys: Axis, xs: Axis, is_kept: Array, out: Array
    ) -> None:
        if self.smoothing:
            image = cv2.GaussianBlur(image, (0, 0), self.smoothing * size)
        cells = np.empty((len(ys.cells), len(xs.cells), 8), np.float32)
        _dense.pool(image, size, ys.cells, xs.cells, cells)
        faintest = max(float(self.min_contrast), 1e-4)
        _dense.describe(
            cells,
            ys.bins,
            xs.bins,
            _WINDOW,
            faintest,
            float(self.noise),
            bool(self.root),
            out,
            is_kept,
        )
