"""The kernel of k-medoids, after Schubert and Rousseeuw's FasterPAM."""

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import allocating_kernel, inlined


@inlined
def _offer(nearest: Array, gaps: Array, row: int, cluster: int, gap: np.float32) -> None:
    if gap < gaps[0, row]:
        nearest[1, row], gaps[1, row] = nearest[0, row], gaps[0, row]
        nearest[0, row], gaps[0, row] = cluster, gap
    elif gap < gaps[1, row]:
        nearest[1, row], gaps[1, row] = cluster, gap


@allocating_kernel
def sweep(distances: Array, weights: Array, medoids: Array, n_idle: int) -> int:
    """Try each row in place of every medoid at once, and take any swap that saves.

    Returns how many rows in a row have brought no swap, starting from ``n_idle``.
    """
    n_rows, count = len(weights), len(medoids)
    nearest, gaps = np.zeros((2, n_rows), np.int32), np.empty((2, n_rows), np.float32)
    losses, changes = np.empty(count), np.empty(count)
    close, swapped, cost = np.empty(n_rows + 1, np.uint32), -1, 0.0
    for candidate in range(-1, n_rows):
        if candidate >= 0:
            if n_idle >= n_rows:
                break
            to_rows, n_close, shared = distances[candidate], 0, 0.0
            for row in range(n_rows):  # with no branch: a miss is written over
                close[np.uint64(n_close)] = row
                n_close += to_rows[row] < gaps[1, row]
            for cluster in range(count):
                changes[cluster] = losses[cluster]
            for i in range(n_close):
                row = close[i]
                gap, first, second = np.float64(to_rows[row]), gaps[0, row], gaps[1, row]
                shared += weights[row] * min(gap - first, 0.0)
                changes[nearest[0, row]] += weights[row] * (max(gap, first) - second)
            swapped, n_idle = 0, n_idle + 1
            for cluster in range(count):
                swapped = cluster if changes[cluster] < changes[swapped] else swapped
            if changes[swapped] + shared >= -1e-9 * (cost + losses[swapped]):
                continue
            medoids[swapped], n_idle = candidate, 0

        cost = 0.0
        for cluster in range(count):
            losses[cluster] = 0
        for row in range(n_rows):
            if swapped < 0 or swapped in (nearest[0, row], nearest[1, row]):
                gaps[0, row] = gaps[1, row] = np.inf
                for cluster in range(count):
                    _offer(nearest, gaps, row, cluster, distances[medoids[cluster], row])
            else:
                _offer(nearest, gaps, row, swapped, distances[medoids[swapped], row])
            cost += weights[row] * gaps[0, row]
            losses[nearest[0, row]] += weights[row] * (np.float64(gaps[1, row]) - gaps[0, row])
    return n_idle
