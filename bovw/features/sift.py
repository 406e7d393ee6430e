"""SIFT (Lowe 2004): descriptors at the extrema of a scale space."""

from dataclasses import replace

import cv2
import numpy as np

from bovw._core.estimator import estimator
from bovw._core.registry import register
from bovw._core.schema import Array, NonNegative
from bovw.features import _patches
from bovw.features._scale_space import SIGMA, STEPS, ScaleSpace
from bovw.features.base import BuiltInExtractor, FeatureCount, Features
from bovw.features.spreading import spread_priorities

_CAMERA_BLUR = 0.5
_PIXELS_PER_FEATURE = 90  # an image with fewer is enlarged, up to twice its sides
_PATCH_SIGMAS = 12
_SCALE_POWER = 0.5
# Left and right change places: a patch keeps its direction, so its rows and its angles turn over.
_MIRRORED_ORDER = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


@register("sift", "extractor")
@estimator
class SIFT(BuiltInExtractor):
    """Lowe's scale- and rotation-invariant features, as 128 bytes each, in OpenCV's order.

    Args:
        max_features: Keep at most this many: the strongest, spread over the picture.
        contrast_threshold: Lower it to find keypoints in fainter images.
        root: Take square roots (RootSIFT), which suits Euclidean distance better.
    """

    max_features: FeatureCount = 2000
    contrast_threshold: NonNegative = 0.01
    root: bool = True

    def _describe(self, grey: Array, mask: Array | None) -> Features:
        size, most = (grey.shape[1], grey.shape[0]), int(self.max_features)
        zoom = min(2, (_PIXELS_PER_FEATURE * most / grey.size) ** 0.5)
        if zoom > 1.1:
            grey = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        else:
            zoom = 1
        space = ScaleSpace.of(grey, _CAMERA_BLUR * zoom)
        points = space.extrema(255 * self.contrast_threshold / STEPS)
        octave_scales = np.exp2(points[:, 0]) / zoom
        places = points[:, 2:4] * octave_scales[:, None] + (0.5 / zoom - 0.5)
        sigmas = SIGMA * np.exp2(points[:, 1] / STEPS) * octave_scales

        chosen = np.arange(len(points))
        if mask is not None:
            chosen = chosen[mask[tuple(np.rint(places.T[::-1]).astype(int))]]
        priorities = spread_priorities(
            places[chosen], (points[:, 4] * sigmas**_SCALE_POWER)[chosen]
        )
        chosen, priorities = chosen[best := _highest(priorities, most)], priorities[best]
        owners, angles = np.empty(2 * len(chosen), np.int64), np.empty(2 * len(chosen), np.float32)
        count = _patches.orient(*space, points[chosen], owners, angles)
        best = _highest(priorities[owners[:count]], most)
        chosen, angles = chosen[owners[best]], angles[best]

        descriptors = np.empty((len(chosen), 128), np.uint8)
        _patches.describe(*space, points[chosen], angles, bool(self.root), descriptors)
        keypoints = np.c_[places[chosen], _PATCH_SIGMAS * sigmas[chosen], np.degrees(angles)]
        source = "RootSIFT" if self.root else "SIFT"
        return Features(descriptors, keypoints, "euclidean", size, source)


def is_sift(features: Features) -> bool:
    return features.source in ("SIFT", "RootSIFT") and features.image_size is not None


def mirrored_sift(features: Features) -> Features:
    """The features that the mirror image has."""
    keypoints = features.keypoints
    if keypoints is not None and features.image_size is not None:
        keypoints = keypoints * (-1, 1, 1, -1) + (features.image_size[0] - 1, 0, 0, 180)
        keypoints[:, 3] %= 360
    descriptors = features.descriptors.take(_MIRRORED_ORDER, axis=1)
    return replace(features, descriptors=descriptors, keypoints=keypoints)


def _highest(values: Array, count: int) -> Array:
    """Their positions, in order: points that follow each other then share what is in the cache."""
    return np.sort(np.argsort(-values, kind="stable")[:count])
