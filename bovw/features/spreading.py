"""Choosing keypoints so that they cover the picture, and not only its sharpest part."""

import numpy as np

from bovw._core.schema import Array


def spread_priorities(
    places: Array, strengths: Array, n_cells: int = 8, crowding: float = 0.6
) -> Array:
    """Each point's strength, lessened by the number of stronger points in its cell of a grid.

    The grid has ``n_cells`` along its longer side. ``crowding`` is the power of the rank.
    """
    if not len(places):
        return strengths
    xs, ys = (each - each.min() for each in places.T)
    scale = n_cells / (max(xs.max(), ys.max()) + 1)
    cells = ((ys * scale).astype(int) * n_cells + (xs * scale).astype(int)).astype(
        np.min_scalar_type(n_cells**2)
    )
    order = np.argsort(-strengths)
    order = order[np.argsort(cells[order], kind="stable")]
    sizes, ranks = np.bincount(cells), np.empty(len(order), np.float32)
    ranks[order] = np.arange(1, len(order) + 1) - np.repeat(sizes.cumsum() - sizes, sizes)
    return strengths * ranks**-crowding
