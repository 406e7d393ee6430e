"""Choosing keypoints so that they cover the picture, and not only its sharpest part."""

import numpy as np

from bovw._core.schema import Array

_CELLS = 8  # along the longer side
_CROWDING = 0.6


def spread_priorities(places: Array, strengths: Array) -> Array:
    """Each point's strength, lessened by the number of stronger points in its cell of a grid."""
    if not len(places):
        return strengths
    xs, ys = (each - each.min() for each in places.T)
    scale = _CELLS / (max(xs.max(), ys.max()) + 1)
    cells = (ys * scale).astype(np.uint8) * _CELLS + (xs * scale).astype(np.uint8)
    order = np.argsort(-strengths)
    order = order[np.argsort(cells[order], kind="stable")]
    sizes, ranks = np.bincount(cells), np.empty(len(order), np.float32)
    ranks[order] = np.arange(1, len(order) + 1) - np.repeat(sizes.cumsum() - sizes, sizes)
    return strengths * ranks**-_CROWDING
