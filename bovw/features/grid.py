"""The base of the extractors that describe 4 × 4 bins around every point of a grid."""

from functools import lru_cache
from itertools import accumulate, pairwise, product
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from bovw._core.estimator import estimator, keyword
from bovw._core.schema import Array, Count
from bovw.features.base import BuiltInExtractor, Features


class Axis(NamedTuple):
    """The grid along one side of the image."""

    centres: Array  # of the descriptors
    cells: Array  # the pixels on which some bin is centred
    bins: Array  # (descriptors, 4) indices into `cells`


@estimator
class GridExtractor(BuiltInExtractor):
    """Descriptors at regular steps, at several scales.

    Args:
        step: Pixels between descriptors, or ``auto`` to fit ``grid_points`` to each image.
        bin_sizes: The side of a spatial bin, in pixels, for each scale. A descriptor has 4 × 4.
        grid_points: About how many descriptors a scale gets when ``step`` is ``auto``.
        mirror: Also describe each patch mirrored, so that left and right are not told apart.
    """

    step: Count | Literal["auto"] = 4
    bin_sizes: Annotated[tuple[Count, ...], Field(min_length=1, max_length=32)] = (4, 8)
    grid_points: Count = keyword(1000)
    mirror: bool = keyword(False)

    is_dense: ClassVar[bool] = True

    def _describe(self, pixels: Array, mask: Array | None) -> Features:
        height, width = pixels.shape[:2]
        automatic = max(1, round((height * width / self.grid_points) ** 0.5))
        step = automatic if self.step == "auto" else self.step
        scales, keypoints = _grid(height, width, tuple(map(int, self.bin_sizes)), step)
        length, source = self._kind()
        descriptors = np.empty((len(keypoints), length), np.uint8)
        is_kept = np.ones(len(keypoints), bool)
        image, count = self._prepared(pixels), 0
        for size, ys, xs, points in scales:
            own = is_kept[points].reshape(len(ys.centres), len(xs.centres))
            if mask is not None:  # a centre may lie between pixels: all that it touches must count
                for y, x in product(_touched(ys), _touched(xs)):
                    own &= mask[np.ix_(y, x)]
            self._fill(image, size, ys, xs, own, descriptors[count:])
            count += int(np.count_nonzero(own))
        descriptors, keypoints = descriptors[:count], keypoints.compress(is_kept, axis=0)
        is_mirrored = None
        if self.mirror:
            descriptors = np.vstack([descriptors, descriptors.take(self._mirrored_order(), axis=1)])
            keypoints, is_mirrored = np.tile(keypoints, (2, 1)), np.arange(2 * count) >= count
        return Features(descriptors, keypoints, "euclidean", (width, height), source, is_mirrored)

    def _mirrored_order(self) -> Array:
        """The order of a descriptor's entries when left and right change places."""
        return np.arange(self._kind()[0]).reshape(4, 4, -1)[:, ::-1].ravel()

    def _kind(self) -> tuple[int, str]:
        """The length of a descriptor, and its source."""
        raise NotImplementedError

    def _prepared(self, pixels: Array) -> Array:
        """What all scales are computed from."""
        raise NotImplementedError

    def _fill(
        self, image: Array, size: int, ys: Axis, xs: Axis, is_kept: Array, out: Array
    ) -> None:
        """Write a descriptor for each kept point, in order. More points may be struck."""
        raise NotImplementedError


@lru_cache(4)
def _grid(
    height: int, width: int, sizes: tuple[int, ...], step: int
) -> tuple[list[tuple[int, Axis, Axis, slice]], Array]:
    """Each bin size that fits, with its axes and its part of the keypoints; and those."""
    axes = [
        (s, _axis(height, s, step), _axis(width, s, step))
        for s in sizes
        if 3 * s < min(height, width)
    ]
    ends = list(accumulate((len(ys.centres) * len(xs.centres) for _, ys, xs in axes), initial=0))
    scales = [(*each, slice(*span)) for each, span in zip(axes, pairwise(ends), strict=True)]
    keypoints = np.zeros((ends[-1], 4), np.float32)
    for size, ys, xs, points in scales:
        own = keypoints[points].reshape(len(ys.centres), len(xs.centres), 4)
        own[..., 0], own[..., 1], own[..., 2] = xs.centres, ys.centres[:, None], 4 * size
    return scales, keypoints


@lru_cache(256)
def _axis(length: int, size: int, step: int) -> Axis:
    firsts = np.arange(0, length - 3 * size, min(step, length))
    cells, bins = np.unique(firsts[:, None] + size * np.arange(4), return_inverse=True)
    return Axis((firsts + 1.5 * size).astype(np.float32), cells, bins.reshape(-1, 4))


def _touched(axis: Axis) -> tuple[Array, Array]:
    return np.floor(axis.centres).astype(int), np.ceil(axis.centres).astype(int)
