"""K-means on a few thousand short rows in one compiled call, where `KMeans` is mostly overhead."""

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import helper, kernel

_TRIED_ROWS, _CANDIDATES = 600, 3


def few_centres(
    rows: Array,
    count: int,
    rng: np.random.Generator,
    weights: Array | None = None,
    n_starts: int = 1,
    tol: float = 1e-3,
) -> tuple[Array, float]:
    """Up to ``count`` distinct centres, and the mean squared error.

    Several greedy k-means++ starts are compared on a sample, and the best goes on with all rows.
    """
    shares = np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()
    columns, centres = np.ascontiguousarray(rows.T, np.float32), np.zeros((count, rows.shape[1]))
    if n_starts > 1 and len(rows) > _TRIED_ROWS:
        evenly = (np.arange(_TRIED_ROWS) + rng.random()) / _TRIED_ROWS * (1 - 1e-9)
        drawn, times = np.unique(shares.cumsum().searchsorted(evenly), return_counts=True)
        sample, draws = columns[:, drawn].copy(), rng.random((n_starts, count, _CANDIDATES))
        _solve(sample, times / _TRIED_ROWS, centres, draws, tol)
        n_starts = 0 if len(drawn) > 8 * count else n_starts
    error = _solve(columns, shares, centres, rng.random((n_starts, count, _CANDIDATES)), tol)
    return np.array(sorted(set(map(tuple, centres.tolist())))), error


def _solve(columns: Array, shares: Array, centres: Array, draws: Array, tol: float) -> float:
    (least, gaps), labels = np.empty((2, len(shares)), np.float32), np.empty(len(shares), np.int32)
    trial, sums = np.empty_like(centres), np.empty((len(centres), len(columns) + 1))
    return _best_start(columns, shares, centres, draws, tol, trial, sums, least, gaps, labels)


@kernel
def _best_start(
    columns: Array,
    shares: Array,
    centres: Array,
    draws: Array,
    tol: float,
    trial: Array,
    sums: Array,
    least: Array,
    gaps: Array,
    labels: Array,
) -> float:
    """With no ``draws``, the one start is from ``centres``."""
    if not len(draws):
        return _converge(columns, shares, centres, tol, sums, least, gaps, labels)
    best = np.inf
    for start in range(len(draws)):
        _seed(columns, shares, trial, draws[start], least, gaps)
        error = _converge(columns, shares, trial, tol, sums, least, gaps, labels)
        if error < best:
            best = error
            for i in range(trial.size):
                centres.flat[i] = trial.flat[i]
    return best


@helper
def _measure(columns: Array, centre: Array, gaps: Array) -> None:
    gaps.fill(0)
    for column in range(len(columns)):
        values, value = columns[column], np.float32(centre[column])
        for row in range(len(gaps)):
            gaps[row] += (values[row] - value) ** 2


@helper
def _seed(
    columns: Array, shares: Array, centres: Array, draws: Array, least: Array, gaps: Array
) -> None:
    least.fill(1e18)
    total = 1e18
    for centre in range(len(centres)):
        best, chosen = np.inf, 0
        for draw in draws[centre]:
            row, left = 0, draw * total - shares[0] * least[0]
            while left > 0 and row < len(shares) - 1:
                row += 1
                left -= shares[row] * least[row]
            _measure(columns, columns[:, row], gaps)
            error = 0.0
            for i in range(len(gaps)):
                error += shares[i] * min(gaps[i], least[i])
            if error < best:
                best, chosen = error, row
        for column in range(len(columns)):
            centres[centre, column] = columns[column, chosen]
        _measure(columns, columns[:, chosen], gaps)
        for i in range(len(gaps)):
            least[i] = min(gaps[i], least[i])
        total = best


@helper
def _converge(
    columns: Array,
    shares: Array,
    centres: Array,
    tol: float,
    sums: Array,
    least: Array,
    gaps: Array,
    labels: Array,
) -> float:
    before = np.inf
    while True:
        least.fill(np.inf)
        for centre in range(len(centres)):
            _measure(columns, centres[centre], gaps)
            for row in range(len(gaps)):
                labels[row] = centre if gaps[row] < least[row] else labels[row]
                least[row] = min(gaps[row], least[row])
        sums.fill(0)
        error = 0.0
        for row in range(len(gaps)):
            label, share = np.uint32(labels[row]), shares[row]
            error += share * least[row]
            sums[label, len(columns)] += share
            for column in range(len(columns)):
                sums[label, column] += share * columns[column, row]
        for centre in range(len(centres)):
            for column in range(len(columns) if sums[centre, -1] else 0):
                centres[centre, column] = sums[centre, column] / sums[centre, -1]
        if not error < before * (1 - tol):
            return error
        before = error
