"""Kernels that add up the rows of each cluster. With ``is_bits``, every bit is a column."""

import numpy as np

from bovw.jit import allocating_kernel, helper, ordered_kernel
from bovw.schema import Array


@helper
def _load(rows: Array, row: int, is_bits: bool, point: Array) -> None:
    if is_bits:
        for column in range(rows.shape[1]):
            byte = np.int64(rows[row, column])
            for bit in range(8):
                point[np.uint64(8 * column + bit)] = byte >> (7 - bit) & 1
    else:
        for column in range(rows.shape[1]):
            point[column] = rows[row, column]


@ordered_kernel
def _add(sums: Array, cluster: int, point: Array, weight: float) -> None:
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
            _add(sums, cluster, others[cluster, half], 1.0)


@ordered_kernel
def transfer(
    rows: Array,
    is_bits: bool,
    weights: Array,
    changed: Array,
    before: Array,
    after: Array,
    sums: Array,
    members: Array,
) -> None:
    """Move the ``changed`` rows between the sums of their clusters, where -1 is none.

    ``sums`` is (clusters, 2, columns + 1): the last column is the weight, and the two middle
    entries add up to the sum. ``members`` counts the rows that have any weight.
    """
    point = np.ones(sums.shape[2])
    for row in changed:
        leaves, joins = before[row] >= 0, after[row] >= 0
        if weights[row]:
            _load(rows, row, is_bits, point)
            for sign in range(-1 if leaves else 1, 2 if joins else 0, 2):
                cluster = before[row] if sign < 0 else after[row]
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
