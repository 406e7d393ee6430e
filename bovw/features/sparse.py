"""Descriptors at detected keypoints, from OpenCV.

Detectors are made anew for each image: they can be neither pickled nor shared between threads.
"""

from typing import Annotated, Any

import cv2
import numpy as np
from pydantic import Field

from bovw._core.estimator import estimator
from bovw._core.registry import register
from bovw._core.schema import Array, NonNegative
from bovw.features.base import BuiltInExtractor, Features

type FeatureCount = Annotated[int, Field(ge=1, le=1_000_000)]

_SMALLEST_SIDE = 12  # nothing fits in less, and ORB raises on a side of one pixel
_SIFT_PATCH_PER_SIZE = 6  # OpenCV's size is 2 sigma; a descriptor spans 4 bins of 3 sigma


@register("sift", "extractor")
@estimator
class SIFT(BuiltInExtractor):
    """Lowe's scale- and rotation-invariant features, as 128 bytes each.

    Args:
        max_features: Keep at most this many, the strongest.
        contrast_threshold: Lower it to find keypoints in fainter images.
        root: Take square roots (RootSIFT), which suits Euclidean distance better.
    """

    max_features: FeatureCount = 2000
    contrast_threshold: NonNegative = 0.04
    root: bool = True

    def _describe(self, grey: Array, mask: Array | None) -> Features:
        # OpenCV applies its own cap before the mask, which would leave a small region nothing.
        detector = cv2.SIFT.create(
            nfeatures=int(self.max_features) if mask is None else 0,
            contrastThreshold=self.contrast_threshold,
            enable_precise_upscale=True,
        )
        descriptors, keypoints = _detect(detector, grey, mask, self.max_features)
        keypoints[:, 2] *= _SIFT_PATCH_PER_SIZE
        if self.root:
            totals = np.maximum(descriptors.sum(axis=1, keepdims=True), 1)
            descriptors = np.minimum(np.rint(512 * np.sqrt(descriptors / totals)), 255)
        source = "RootSIFT" if self.root else "SIFT"
        size = grey.shape[1], grey.shape[0]
        return Features(descriptors.astype(np.uint8), keypoints, "euclidean", size, source)


@register("orb", "extractor")
@estimator
class ORB(BuiltInExtractor):
    """Fast binary features: 256 bits each, packed in 32 bytes and compared by Hamming distance.

    Args:
        max_features: Keep at most this many, the strongest.
        fast_threshold: Lower it to find corners in fainter images.
    """

    max_features: FeatureCount = 2000
    fast_threshold: Annotated[int, Field(ge=1, le=255)] = 20

    def _describe(self, grey: Array, mask: Array | None) -> Features:
        detector = cv2.ORB.create(int(self.max_features), fastThreshold=int(self.fast_threshold))
        descriptors, keypoints = _detect(detector, grey, mask, self.max_features)
        size = grey.shape[1], grey.shape[0]
        return Features(descriptors.astype(np.uint8), keypoints, "hamming", size, "ORB")


def _detect(detector: Any, grey: Array, mask: Array | None, most: int) -> tuple[Array, Array]:
    """The strongest descriptors and their keypoints, in an order that threads cannot change."""
    found: Any = ()
    descriptors = None
    if min(grey.shape) >= _SMALLEST_SIDE:
        bytes_mask = None if mask is None else mask.astype(np.uint8) * np.uint8(255)
        found, descriptors = detector.detectAndCompute(grey, bytes_mask)
    if descriptors is None or not len(found):
        return np.empty((0, detector.descriptorSize())), np.empty((0, 4), np.float32)
    table = np.array([(*k.pt, k.size, k.angle, -k.response) for k in found], np.float32)
    order = np.lexsort(table.T)[:most]
    return descriptors[order], table[order, :4]
