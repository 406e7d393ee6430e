"""Statistics that a watermark or a moved figure does not sway."""

import numpy as np

from bovw._core.schema import Array


def quantile(values: Array, share: float = 0.5) -> float:
    """One of the values, which NumPy selects ten times as fast as it finds a median."""
    rank = int(share * len(values))
    return float(np.partition(values, rank)[rank])


def trust(misses: Array, noise: float) -> Array:
    """Cauchy's weights: the say that each sample has in the next fit."""
    return 1 / (1 + (misses / (3 * quantile(np.abs(misses)) + noise)) ** 2)
