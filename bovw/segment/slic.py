"""SLIC superpixels (Achanta et al., 2012): k-means in which a centre sees only its vicinity."""

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import kernel
from bovw.segment.components import connected_components, without_small_components

_ITERATIONS = 3
_f32 = np.float32


def slic(lab: Array, visible: Array, spacing: int, compactness: float) -> Array:
    """An image of connected patches, numbered from 0, and -1 where nothing is visible."""
    height, width = visible.shape
    rows, columns = -(-height // spacing), -(-width // spacing)
    cells = (np.arange(height) * rows // height)[:, None] * columns
    labels = (cells + np.arange(width) * columns // width).astype(np.int16)
    labels[~visible] = -1
    planes = np.ascontiguousarray(lab.transpose(2, 0, 1))
    for _ in range(_ITERATIONS):
        costs = np.where(visible, _f32(np.inf), _f32(-1))
        sums = np.zeros((rows * columns, 6), _f32)
        _iterate(planes, spacing, _f32((compactness / spacing) ** 2), sums, costs, labels)
    return connected_components(without_small_components(labels, spacing**2 // 6))[0]


@kernel
def _iterate(
    planes: Array, radius: int, place_weight: np.float32, sums: Array, costs: Array, labels: Array
) -> None:
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            if labels[y, x] >= 0:
                own = np.uint32(labels[y, x])
                for channel in range(3):
                    sums[own, channel] += planes[channel, y, x]
                sums[own, 3] += _f32(y)
                sums[own, 4] += _f32(x)
                sums[own, 5] += _f32(1)
    for label in range(len(sums)):
        if not sums[label, 5]:
            continue
        share = _f32(1) / sums[label, 5]
        light, a, b = sums[label, 0] * share, sums[label, 1] * share, sums[label, 2] * share
        cy, cx = sums[label, 3] * share, sums[label, 4] * share
        left = max(int(cx) - radius + 1, 0)
        for y in range(max(int(cy) - radius + 1, 0), min(int(cy) + radius + 1, height)):
            row = np.uint64(y)
            for offset in range(min(int(cx) + radius + 1, width) - left):
                at = np.uint64(left + offset)
                cost = place_weight * ((_f32(y) - cy) ** 2 + (_f32(left + offset) - cx) ** 2)
                cost += (planes[0, row, at] - light) ** 2
                cost += (planes[1, row, at] - a) ** 2 + (planes[2, row, at] - b) ** 2
                best, owner = costs[row, at], labels[row, at]
                costs[row, at] = cost if cost < best else best
                labels[row, at] = np.int16(label) if cost < best else owner
