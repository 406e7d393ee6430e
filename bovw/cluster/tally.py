"""The sums of each cluster's rows, from which its mean follows."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw.cluster import _sums
from bovw.cluster.points import Points

_PART_CELLS, _PART_ROWS = 1 << 20, 32  # a thread's share of a sum: at least, and for each cluster
_ROW_CELLS = 16  # what a row costs besides its columns
_LISTED_ROWS = 4096
_CACHE_LINE = 16  # in numbers, with its prefetched twin


class Tally:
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

        def tally_of(part: slice) -> Tally:
            tally = Tally(len(self.members), columns) if part.start else self
            _sums.transfer(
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

    def _absorb(self, other: Tally) -> None:
        _sums.absorb(self._sums, other._sums)
        self.members += other.members


def _unshared(length: int) -> Array:
    """Zeros on cache lines of their own: threads that write to one line take turns."""
    return np.full(length + 2 * _CACHE_LINE, 0.0)[_CACHE_LINE:-_CACHE_LINE]
