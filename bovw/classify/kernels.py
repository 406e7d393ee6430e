"""Similarities between vectors, in fixed blocks so that the thread count changes nothing."""

from typing import Literal

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import kernel
from bovw._runtime import parallel

type Kernel = Literal["linear", "chi2", "intersection"]

_BLOCK = 256
_COLUMNS = 256  # so that a block of rows stays in the cache


def compare(name: Kernel, left: Array, right: Array | None, n_jobs: int | None) -> Array:
    """The dot products, chi-squared distances or intersections of all pairs of rows.

    With no ``right``, the rows of ``left`` are compared with each other, at half the cost.
    """
    other = left if right is None else right
    result = np.zeros((len(left), len(other)))

    def fill(block: tuple[slice, slice]) -> None:
        rows, columns = block
        if name == "linear":
            values = left[rows] @ other[columns].T
        else:
            values = np.zeros(result[block].shape)
            _add_terms(left[rows], other[columns], name == "chi2", values)
        result[rows, columns] = values
        if right is None:
            result[columns, rows] = values.T

    blocks = [
        (rows, columns)
        for rows in parallel.spans(len(left), _BLOCK)
        for columns in parallel.spans(len(other), _BLOCK)
        if right is not None or rows.start <= columns.start
    ]
    with parallel.serial_blas():
        parallel.map_all(fill, blocks, n_jobs)
    return result


@kernel
def _add_terms(left: Array, right: Array, is_chi2: bool, sums: Array) -> None:
    for start in range(0, left.shape[1], _COLUMNS):
        columns = range(np.uint64(start), np.uint64(min(start + _COLUMNS, left.shape[1])))
        for i in range(len(left)):
            for j in range(len(right)):
                total = np.float32(0)
                if is_chi2:
                    for k in columns:
                        a, b = left[i, k], right[j, k]
                        total += (a - b) * (a - b) / (a + b + np.float32(1e-30))
                else:
                    for k in columns:
                        total += left[i, k] if left[i, k] < right[j, k] else right[j, k]
                sums[i, j] += total
