"""The sums of each cluster's rows, from which its mean follows."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import inlined, ordered_helper, ordered_kernel
from bovw._native.simd import AHEAD, prefetch
from bovw._runtime import parallel
from bovw.cluster.points import Points

_PART_CELLS, _PART_ROWS = 1 << 20, 32  # a thread's share of a sum: at least, and for each cluster
_ROW_CELLS = 16  # what a row costs besides its columns
_LISTED_ROWS = 4096
_CACHE_LINE = 16  # in numbers, with its prefetched twin


class ClusterSums:
    """The weighted sum, the weight and the number of rows of each cluster."""

    def __init__(self, n_clusters: int, n_coordinates: int) -> None:
        self._sums = _unshared(n_clusters * 2 * (n_coordinates + 1)).reshape(n_clusters, 2, -1)
        self.members = _unshared(n_clusters).view(np.int64)

    @classmethod
    def of(cls, points: Points, labels: Array, n_clusters: int) -> Self:
        tally = cls(n_clusters, points.n_coordinates)
        tally.transfer(points, np.full_like(labels, -1), labels)
        return tally

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The tally of all the parts' rows, as exact as if it had been kept in one place."""
        tally = cls(len(parts[0].members), parts[0]._sums.shape[2] - 1)
        for part in parts:
            tally._absorb(part)
        return tally

    @property
    def masses(self) -> Array:
        return self._sums[:, 0, -1] + self._sums[:, 1, -1]

    def means(self, fallback: Array) -> Array:
        """Each cluster's mean; ``fallback``'s row for a cluster with no member."""
        means, is_empty = self._sums[:, 0, :-1] + self._sums[:, 1, :-1], self.members == 0
        means /= np.where(is_empty, 1, self.masses)[:, None]
        means[is_empty] = fallback[is_empty]
        return means

    def products(self, centres: Array) -> tuple[float, float]:
        """Over all the rows, the weighted sums of centre · centre and of centre · row."""
        squares = np.einsum("ij,ij->i", centres, centres) * self.masses
        products = np.einsum("ij,ikj->i", centres, self._sums[..., :-1])
        return float(squares.sum()), float(products.sum())

    def transfer(self, points: Points, before: Array, after: Array) -> int:
        """Follow and count a change of labels, where -1 is none. ``before`` becomes ``after``."""
        n_changed, columns = int(np.count_nonzero(before != after)), points.n_coordinates
        # The parts do not depend on the number of threads, so each sum keeps its order.
        cells = n_changed * (columns + _ROW_CELLS) + len(points)
        n_parts = 1 << (cells // max(_PART_CELLS, _PART_ROWS * self._sums[:, 0].size)).bit_length()

        def tally_of(part: slice) -> ClusterSums:
            tally = ClusterSums(len(self.members), columns) if part.start else self
            _transfer(
                points.rows[part],
                points.is_bits,
                points.weights[part],
                before[part],
                after[part],
                np.empty(_LISTED_ROWS, np.uint64),
                _unshared(columns + 1),
                tally._sums,
                tally.members,
            )
            return tally

        parts = parallel.spans(len(points), -(-len(points) // n_parts)) if n_changed else []
        for tally in parallel.imap(tally_of, parts, points.n_jobs if n_parts > 1 else 1):
            if tally is not self:
                self._absorb(tally)
        return n_changed

    def _absorb(self, other: ClusterSums) -> None:
        _add_sums(self._sums, other._sums)
        self.members += other.members


def _unshared(length: int) -> Array:
    """Zeros on cache lines of their own: threads that write to one line take turns."""
    return np.full(length + 2 * _CACHE_LINE, 0.0)[_CACHE_LINE:-_CACHE_LINE]


@inlined
def load_point(rows: Array, row: int | np.uint64, is_bits: bool, point: Array) -> None:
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
def _add_sums(sums: Array, others: Array) -> None:
    for cluster in range(len(sums)):
        for half in range(2):
            _add(sums, np.uint32(cluster), others[cluster, half], 1.0)


@ordered_kernel
def _transfer(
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
                load_point(rows, row, is_bits, point)
                for sign in range(-1 if left >= 0 else 1, 2 if joined >= 0 else 0, 2):
                    cluster = np.uint32(left if sign < 0 else joined)
                    _add(sums, cluster, point, sign * weights[row])
                    members[cluster] += sign
