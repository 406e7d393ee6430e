"""Descriptors at detected keypoints, from OpenCV.

Detectors are made anew for each image: they can be neither pickled nor shared between threads.
"""

from typing import Annotated, Any, Literal

import cv2
import numpy as np
from pydantic import Field

from bovw._core.estimator import estimator, keyword
from bovw._core.registry import register
from bovw._core.schema import Array, NonNegative
from bovw.features.base import BuiltInExtractor, FeatureCount, Features
from bovw.features.spreading import spread_priorities

_SMALLEST_SIDE = 12  # nothing fits in less, and ORB raises on a side of one pixel
_FAINTEST_CORNER, _SURPLUS = 7, 8
_SIFT_PATCH_PER_SIZE = 6  # OpenCV's size is 2 sigma; a descriptor spans 4 bins of 3 sigma


@register("opencv", "extractor")
@estimator
class OpenCV(BuiltInExtractor):
    """One of OpenCV's detectors, for those who must match its descriptors exactly.

    Args:
        detector: ``sift`` or ``orb``.
        max_features: Keep at most this many, the strongest.
        threshold: SIFT's ``contrastThreshold``, or ORB's ``fastThreshold``; OpenCV's by default.
        root: Take square roots of SIFT descriptors (RootSIFT).
    """

    detector: Literal["sift", "orb"] = "sift"
    max_features: FeatureCount = 2000
    threshold: NonNegative | None = None
    root: bool = True

    def _describe(self, grey: Array, mask: Array | None) -> Features:
        most, size, threshold = int(self.max_features), grey.shape[::-1], self.threshold
        if self.detector == "orb":
            orb = cv2.ORB.create(most, fastThreshold=20 if threshold is None else int(threshold))
            descriptors, keypoints = _detect(orb, grey, mask, most)
            return Features(descriptors.astype(np.uint8), keypoints, "hamming", size, "ORB")
        # OpenCV applies its own cap before the mask, which would leave a small region nothing.
        sift = cv2.SIFT.create(
            nfeatures=most if mask is None else 0,
            contrastThreshold=0.04 if threshold is None else threshold,
            enable_precise_upscale=True,
        )
        descriptors, keypoints = _detect(sift, grey, mask, most)
        keypoints[:, 2] *= _SIFT_PATCH_PER_SIZE
        if self.root:
            totals = np.maximum(descriptors.sum(axis=1, keepdims=True), 1)
            descriptors = np.minimum(np.rint(512 * np.sqrt(descriptors / totals)), 255)
        source = "RootSIFT" if self.root else "SIFT"
        return Features(descriptors.astype(np.uint8), keypoints, "euclidean", size, source)


@register("orb", "extractor")
@estimator
class ORB(BuiltInExtractor):
    """Fast binary features: 256 bits each, packed in 32 bytes and compared by Hamming distance.

    Args:
        max_features: Keep at most this many, the strongest.
        fast_threshold: Lower it to find corners in fainter images.
        spread: As ORB-SLAM does, give each level of the pyramid its share of the features, and
            spread those evenly over the frame, taking fainter corners where there are no others.
    """

    max_features: FeatureCount = 2000
    fast_threshold: Annotated[int, Field(ge=1, le=255)] = 20
    spread: bool = keyword(False)

    def _describe(self, grey: Array, mask: Array | None) -> Features:
        if not self.spread:
            return OpenCV("orb", self.max_features, self.fast_threshold)._describe(grey, mask)
        most = int(self.max_features)
        orb = _SpreadORB(most, min(int(self.fast_threshold), _FAINTEST_CORNER))
        descriptors, keypoints = _detect(orb, grey, mask, most)
        return Features(descriptors.astype(np.uint8), keypoints, "hamming", grey.shape[::-1], "ORB")


class _SpreadORB:
    def __init__(self, count: int, threshold: int) -> None:
        self._count = count
        self._orb = cv2.ORB.create(
            _SURPLUS * count,
            edgeThreshold=19,
            scoreType=cv2.ORB_FAST_SCORE,
            fastThreshold=threshold,
        )
        self.descriptorSize = self._orb.descriptorSize

    def detectAndCompute(self, grey: Array, mask: Array | None) -> Any:
        found = self._orb.detect(grey, mask)
        table = np.array([(*k.pt, k.response, k.octave) for k in found]).reshape(-1, 4)
        shares, chosen = self._orb.getScaleFactor() ** -np.arange(self._orb.getNLevels()), []
        for level, quota in enumerate((self._count * shares / shares.sum()).astype(int) + 1):
            own = np.flatnonzero(table[:, 3] == level)
            priorities = spread_priorities(table[own, :2], table[own, 2], int(quota**0.5) + 1, 8)
            chosen += own[np.argsort(-priorities, kind="stable")[:quota]].tolist()
        return self._orb.compute(grey, [found[number] for number in chosen])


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
