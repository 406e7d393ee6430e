"""Kernels that measure a block of rows against another."""

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import allocating_kernel, kernel

_MANHATTAN, _CHEBYSHEV, _MINKOWSKI, _HAMMING, _GOWER = range(5)
KINDS = {
    "manhattan": _MANHATTAN,
    "chebyshev": _CHEBYSHEV,
    "minkowski": _MINKOWSKI,
    "hamming": _HAMMING,
    "gower": _GOWER,
}
_CANCELLED = 1e-4  # a square under this share of the norms has lost too many digits


@kernel
def add_squares(rows: Array, columns: Array, distances: Array) -> None:
    """:func:`measure` for squared distances, apart so that the usual case compiles quickly."""
    for row in range(len(rows)):
        for column in range(len(columns)):
            x, ys, totals = rows[row, column], columns[column], distances[row]
            for j in range(len(ys)):
                totals[j] += (x - ys[j]) * (x - ys[j])


@allocating_kernel
def measure(rows: Array, columns: Array, kind: int, p: float, distances: Array) -> None:
    """Add to zeroed ``distances``. ``columns`` holds the other rows, transposed."""
    n_others = columns.shape[1]
    extra, terms = np.empty(n_others), np.empty(n_others)
    for row in range(len(rows)):
        totals = distances[row]
        for j in range(n_others):
            extra[j] = 1e-300
        if kind == _MINKOWSKI:  # in units of the largest gap, so that no power overflows
            for column in range(len(columns)):
                for j in range(n_others):
                    gap = abs(rows[row, column] - columns[column, j])
                    extra[j] = gap if gap > extra[j] else extra[j]
        for column in range(len(columns)):
            x, ys = rows[row, column], columns[column]
            if kind == _MANHATTAN:
                for j in range(n_others):
                    totals[j] += abs(x - ys[j])
            elif kind == _CHEBYSHEV:
                for j in range(n_others):
                    totals[j] = abs(x - ys[j]) if abs(x - ys[j]) > totals[j] else totals[j]
            elif kind == _HAMMING:  # to be missing is one more value
                for j in range(n_others):
                    totals[j] += (x != ys[j]) & ((x == x) | (ys[j] == ys[j]))
            elif kind == _GOWER:
                for j in range(n_others):
                    gap = abs(x - ys[j])
                    totals[j] += gap if gap < 1 else 1.0 if gap >= 1 else 0.0
                    extra[j] += gap == gap
            else:
                is_whole = p == int(p) and p <= 16
                for j in range(n_others):
                    terms[j] = 1.0 if is_whole else (abs(x - ys[j]) / extra[j]) ** p
                for _ in range(int(p) if is_whole else 0):
                    for j in range(n_others):
                        terms[j] *= abs(x - ys[j]) / extra[j]
                for j in range(n_others):
                    totals[j] += terms[j]
        for j in range(n_others if kind in (_GOWER, _MINKOWSKI) else 0):
            if kind == _MINKOWSKI:
                totals[j] = extra[j] * totals[j] ** (1 / p)
            else:
                totals[j] = totals[j] / extra[j] if extra[j] >= 1 else 1.0


@kernel
def from_products(
    rows: Array, others: Array, norms: Array, other_norms: Array, block: Array
) -> None:
    """Turn products into squared distances. Those of close rows are measured afresh."""
    for i in range(len(rows)):
        n_close = 0
        for j in range(len(others)):
            block[i, j] = norms[i] + other_norms[j] - 2 * block[i, j]
            n_close += block[i, j] <= _CANCELLED * (norms[i] + other_norms[j])
        for j in range(len(others) if n_close else 0):
            if block[i, j] <= _CANCELLED * (norms[i] + other_norms[j]):
                square = 0.0
                for column in range(rows.shape[1]):
                    square += (rows[i, column] - others[j, column]) ** 2
                block[i, j] = square


@kernel
def condense(block: Array, top: int, left: int, n_rows: int, condensed: Array) -> None:
    """Copy the part of a block that lies above the diagonal to its places in a list of pairs."""
    for i in range(len(block)):
        row = top + i
        start = row * (2 * n_rows - row - 3) // 2 - 1 + left
        for j in range(max(0, row + 1 - left), block.shape[1]):
            condensed[np.uint64(start + j)] = block[i, np.uint64(j)]
