"""How much colour changes on the easiest way from some seeds, by raster scans (Toivanen 1996)."""

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import kernel
from bovw.cutout.mincut import STEPS

_SWEEPS = 4


def geodesic_distances(lengths: Array, seeds: Array) -> Array:
    """``lengths[d, y, x]`` is that of the step ``STEPS[d]`` from a pixel."""
    distances = np.where(seeds, np.float32(0), np.float32(1e6))
    _sweep(np.ascontiguousarray(lengths, np.float32), distances)
    return distances


@kernel
def _sweep(lengths: Array, distances: Array) -> None:
    height, width = distances.shape
    for sweep in range(_SWEEPS):
        for row in range(height):
            for column in range(width):
                y, x = (height - 1 - row, width - 1 - column) if sweep % 2 else (row, column)
                for d in range(4):
                    j, i = y + STEPS[d][0], x + STEPS[d][1]
                    if j < height and 0 <= i < width:
                        here, there, length = distances[y, x], distances[j, i], lengths[d, y, x]
                        distances[y, x] = min(here, there + length)
                        distances[j, i] = min(there, here + length)
