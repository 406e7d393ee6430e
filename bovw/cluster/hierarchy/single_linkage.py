"""Single linkage by Prim's minimum spanning tree (Gower and Ross 1969), which keeps no pairs."""

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import kernel

MAX_COLUMNS = 32  # with more, matrix products measure all the pairs sooner


def single_linkage(rows: Array) -> Array:
    """The merges under Euclidean distance, in SciPy's layout."""
    count, merges = len(rows), np.empty((len(rows) - 1, 4))
    columns, numbers = np.array(rows.T, np.float64, order="C"), np.arange(count)
    _span(
        columns, numbers, np.zeros(count, np.int64), np.full(count, np.inf), np.empty(count), merges
    )
    merges = merges[merges[:, 2].argsort(kind="stable")]
    _number(merges, np.arange(2 * count - 1))
    return merges


@kernel
def _span(
    columns: Array, numbers: Array, nearest: Array, least: Array, squares: Array, edges: Array
) -> None:
    """The first ``left`` places hold the rows outside the tree, and the next its newest row."""
    for left in range(len(edges), 0, -1):
        gaps = squares[:left]
        gaps.fill(0)
        for column in range(len(columns)):
            values, newest = columns[column], columns[column, left]
            for i in range(len(gaps)):
                gaps[i] += (values[i] - newest) * (values[i] - newest)
        number, best, lowest = numbers[left], 0, np.inf
        for i in range(len(gaps)):
            if gaps[i] < least[i]:
                least[i], nearest[i] = gaps[i], number
            if least[i] < lowest:
                best, lowest = i, least[i]
        last = left - 1
        edges[last, 0], edges[last, 1] = nearest[best], numbers[best]
        edges[last, 2] = np.sqrt(lowest)
        nearest[best], least[best] = nearest[last], least[last]
        numbers[best], numbers[last] = numbers[last], numbers[best]
        for values in columns:
            values[best], values[last] = values[last], values[best]


@kernel
def _number(merges: Array, parents: Array) -> None:
    """Replace the rows at the ends of each edge by their clusters, and count their members."""
    count = len(merges) + 1
    for step in range(len(merges)):
        merges[step, 3] = 0
        for end in range(2):
            node = int(merges[step, end])
            while parents[node] != node:
                parents[node] = parents[parents[node]]
                node = parents[node]
            merges[step, end], parents[node] = node, count + step
            merges[step, 3] += 1 if node < count else merges[node - count, 3]
