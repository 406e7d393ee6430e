"""Kernels that add up the rows of each cluster. With ``is_bits``, every bit is a column."""

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import allocating_kernel, inlined, ordered_helper, ordered_kernel
from bovw._native.simd import AHEAD, prefetch


@inlined
def _load(rows: Array, row: int | np.uint64, is_bits: bool, point: Array) -> None:
    if is_bits:
        for column in range(rows.shape[1]):
            byte = np.int64(rows[row, column])
            for bit in range(8):
                point[np.uint64(8 * column + bit)] = byte >> (7 - bit) & 1
    else:
        for column in range(rows.shape[1]):
            point[column] = rows[row, column]


@ordered_helper
def _add(sums: Array, cluster: np.uint32, point: Array, weight: float) -> None:
    """Keep what rounding drops, so that a huge row leaves no trace once it has moved on."""
    for column in range(len(point)):
        before, term = sums[cluster, 0, column], weight * point[column]
        after = before + term
        absorbed = after - before
        sums[cluster, 0, column] = after
        sums[cluster, 1, column] += (before - (after - absorbed)) + (term - absorbed)


@ordered_kernel
def absorb(sums: Array, others: Array) -> None:
    for cluster in range(len(sums)):
        for half in range(2):
            _add(sums, np.uint32(cluster), others[cluster, half], 1.0)


@ordered_kernel
def transfer(
    rows: Array,
    is_bits: bool,
    weights: Array,
    before: Array,
    after: Array,
    changed: Array,
    point: Array,
    sums: Array,
    members: Array,
) -> None:
    """Move rows between the sums of their clusters, where -1 is none, until before is after.

    ``sums`` is (clusters, 2, columns + 1): the last column is the weight, and the two middle
    entries add up to the sum. ``members`` counts the rows that have any weight.
    """
    point[-1] = 1
    for start in range(0, len(rows), len(changed)):
        count = 0
        for row in range(np.uint64(start), np.uint64(min(start + len(changed), len(rows)))):
            changed[np.uint64(count)] = row  # with no branch: a row that stays is written over
            count += before[row] != after[row]
        for i in range(count):
            prefetch(rows, changed[min(i + AHEAD, count - 1)])
            row = changed[i]
            left, joined, before[row] = before[row], after[row], after[row]
            if weights[row]:
                _load(rows, row, is_bits, point)
                for sign in range(-1 if left >= 0 else 1, 2 if joined >= 0 else 0, 2):
                    cluster = np.uint32(left if sign < 0 else joined)
                    _add(sums, cluster, point, sign * weights[row])
                    members[cluster] += sign


@allocating_kernel
def sum_far_sides(
    rows: Array,
    is_bits: bool,
    weights: Array,
    labels: Array,
    means: Array,
    normals: Array,
    offsets: Array,
    sums: Array,
    masses: Array,
) -> None:
    """Add up, relative to its cluster's mean, each row that lies beyond its cluster's plane."""
    point = np.empty(means.shape[1])
    for row in range(len(rows)):
        _load(rows, row, is_bits, point)
        cluster, height = labels[row], 0.0
        for column in range(len(point)):
            point[column] -= means[cluster, column]
            height += point[column] * normals[cluster, column]
        if height > offsets[cluster]:
            weight = weights[row]
            masses[cluster] += weight
            for column in range(len(point)):
                sums[cluster, column] += weight * point[column]
