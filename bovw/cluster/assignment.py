"""Every row's nearest centre and every cluster's sum, kept up to date as the centres move."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from bovw import parallel
from bovw.cluster import _search, _sums
from bovw.cluster.codebook import Codebook
from bovw.cluster.groups import order_by_proximity
from bovw.cluster.points import Points
from bovw.schema import Array

_MAX_GROUPS = 64
_BOUND_BYTES = 1 << 28
_ROWS_WORTH_ORDERING = 32  # a centre; with fewer, grouping costs more than it saves
_PART_CELLS, _PART_ROWS = 1 << 19, 32  # a thread's share of a sum: at least, and for each cluster


class Tally:
    """The weighted sum, the weight and the number of rows of each cluster."""

    def __init__(self, n_clusters: int, n_coordinates: int) -> None:
        self._sums = np.zeros((n_clusters, 2, n_coordinates + 1))
        self.members = np.zeros(n_clusters, np.int64)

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
        sums = self._sums[:, 0] + self._sums[:, 1]
        is_held = self.members[:, None] > 0
        return np.divide(sums[:, :-1], sums[:, -1:], out=fallback.copy(), where=is_held)

    def transfer(self, points: Points, before: Array, after: Array) -> int:
        """Follow a change of labels, where -1 is no cluster, and count the rows that moved."""
        changed = np.flatnonzero(before != after)
        # The parts do not depend on the number of threads, so each sum keeps its order.
        size = max(_PART_CELLS // (points.n_coordinates + 16), _PART_ROWS * len(self.members))

        def tally_of(part: slice) -> Tally:
            tally = Tally(len(self.members), points.n_coordinates) if part.start else self
            _sums.transfer(
                *(points.rows, points.is_bits, points.weights, changed[part], before, after),
                *(tally._sums, tally.members),
            )
            return tally

        parts = parallel.spans(len(changed), size)
        for tally in parallel.imap(tally_of, parts, points.n_jobs if len(parts) > 1 else 1):
            if tally is not self:
                self._absorb(tally)
        return len(changed)

    def _absorb(self, other: "Tally") -> None:
        _sums.absorb(self._sums, other._sums)
        self.members += other.members


class Assignment:
    """The result of assigning all rows afresh, at a fraction of the cost.

    Neighbouring centres form groups, and each row keeps a floor on its distance to each group.
    A floor sinks by as much as the group's centres move, and the group is searched again only
    once the floor is below the distance to the row's own centre.
    """

    def __init__(self, points: Points, centres: Array) -> None:
        self.points = points
        self._codebook = codebook = Codebook(centres, points.metric)
        self._rows = rows = codebook.conform(points.rows)
        self._block, width = codebook.block_length(rows), codebook.panel_width(rows)
        if len(rows) >= _ROWS_WORTH_ORDERING * len(centres):
            codebook.order = order_by_proximity(points.coordinates(codebook.centres), width)

        n_panels = -(-len(centres) // width)
        affordable = max(1, min(_MAX_GROUPS, _BOUND_BYTES // (4 * len(rows))))
        self._span = -(-n_panels // affordable)
        self._group_starts = np.arange(0, len(centres), self._span * width)
        self._drift = np.zeros(len(self._group_starts), np.float32)
        n_blocks = -(-len(rows) // self._block)
        self._bounds = np.zeros((n_blocks, len(self._drift), self._block), np.float32)

        self.labels = np.zeros(len(rows), np.int32)
        self.distances = np.empty(len(rows))
        self._search(np.ones(len(centres), bool))
        self._tallied = self.members()
        self.tally = Tally.of(points, self._tallied, len(centres))

    @property
    def centres(self) -> Array:
        return self._codebook.centres

    @property
    def error(self) -> float:
        return self.counted.total(self.distances)

    @property
    def counted(self) -> Points:
        """The rows, with the weights that they have in the error and the sums."""
        return self.points

    def members(self) -> Array:
        """The cluster that each row counts in, or -1."""
        return self.labels.copy()

    def means(self) -> Array:
        """Each cluster's mean, in coordinates. An empty cluster stays where it is."""
        return self.tally.means(self.points.coordinates(self.centres))

    def move_to(self, centres: Array) -> int:
        """Assign the rows to new centres, and count those whose label changes."""
        shifts = self.points.coordinates(centres) - self.points.coordinates(self.centres)
        moved = np.asarray(shifts.any(axis=1))
        steps = np.sqrt(np.einsum("ij,ij->i", shifts, shifts))
        if not moved.any():
            return 0
        longest = np.maximum.reduceat(steps[self._codebook.order], self._group_starts)
        with np.errstate(over="ignore"):  # infinite drift only means that nothing is skipped
            drift = np.nextafter((self._drift + longest).astype(np.float32), np.float32(np.inf))
        self._drift = np.where(longest > 0, drift, self._drift)
        self._codebook = self._codebook.moved_to(centres)
        self._search(moved)
        before, self._tallied = self._tallied, self.members()
        return self.tally.transfer(self.points, before, self._tallied)

    def _search(self, moved: Array) -> None:
        codebook, rows, n_jobs = self._codebook, self._rows, self.points.n_jobs
        packed = codebook.packed_for(rows)
        labels, distances = self.labels.reshape(-1, 1), self.distances.reshape(-1, 1)

        def search(part: slice) -> None:
            bounds = self._bounds[part.start // self._block : -(-part.stop // self._block)]
            memory = _search.Memory(moved, bounds, self._drift, self._span)
            scratch = codebook.scratch_for(rows, 1)
            _search.assign(rows[part], packed, scratch, labels[part], distances[part], memory)

        parallel.map_all(search, codebook.tasks_for(rows, n_jobs), n_jobs)
