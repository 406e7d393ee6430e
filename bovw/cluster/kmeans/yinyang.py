"""Yinyang k-means (Ding et al. 2015): nearest centres and clusters' sums, as the centres move."""

import numpy as np

from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw.cluster.kmeans.sums import ClusterSums
from bovw.cluster.points import Points
from bovw.neighbors import filtered
from bovw.neighbors.codebook import Codebook
from bovw.neighbors.grouped import order_by_proximity

_MAX_GROUPS = 64
_BOUND_BYTES = 1 << 28
_ROWS_WORTH_ORDERING, _ROWS_A_CENTRE = 20_000, 32  # under both, grouping costs more than it saves
_SMALL_CELLS = 1 << 14  # so few are read sooner than the error is worked out from the sums
_SHORTEST = 1e-30  # a shorter step would be lost among float32's subnormals
_CANCELLING = 1e-5  # an error under this share of the sums' squares is measured row by row


class Assignment:
    """The result of assigning all rows afresh, at a fraction of the cost.

    Neighbouring centres form groups. Each row keeps an upper bound on the distance to its own
    centre, and a lower bound on its distance to each group. They close in by as much as the centres
    move, and the row is read again only once they meet.
    """

    measures_all = False  # read every row in every move, for a caller that will want the distances

    def __init__(self, points: Points, centres: Array) -> None:
        self.points = points
        self._codebook = codebook = Codebook(centres, points.metric)
        self._rows = rows = codebook.conform(points.rows)
        self._block, width = codebook.block_length(rows), codebook.panel_width(rows)
        n_panels = -(-len(centres) // width)
        affordable = max(1, min(_MAX_GROUPS, _BOUND_BYTES // (4 * len(rows))))
        self._span = -(-n_panels // affordable)
        if len(rows) >= min(_ROWS_WORTH_ORDERING, _ROWS_A_CENTRE * len(centres)):
            coordinates = points.coordinates(codebook.centres)
            codebook.order = order_by_proximity(coordinates, self._span * width)
        self._group_starts = np.arange(0, len(centres), self._span * width)
        self._drift = np.zeros(len(self._group_starts), np.float32)
        n_blocks = -(-len(rows) // self._block)
        self._lower_bounds = np.empty((n_blocks, len(self._drift), self._block), np.float32)
        self._upper_bounds = np.empty((n_blocks, self._block), np.float32)

        self._is_measured: bool | None = None  # whether the distances are up to date
        self._tasks = codebook.tasks_for(rows, points.n_jobs)
        self.measures_all = rows.size < _SMALL_CELLS
        self.labels, self._distances = np.empty(len(rows), np.int32), np.empty(len(rows))
        self._search(np.zeros(len(centres), np.float32), measures_all=True)
        self._tallied = np.full_like(self.labels, -1)
        self.tally = ClusterSums(len(centres), points.n_coordinates)
        self.tally.transfer(points, self._tallied, self.members())
        rest, self._first_size = self._beyond_squares()
        self._squares = self.counted.total(self._distances) - rest  # of the rows; they never change

    @property
    def centres(self) -> Array:
        return self._codebook.centres

    @property
    def distances(self) -> Array:
        """Each row's squared distance to its centre, or its differing bits."""
        if not self._is_measured:
            self._search(np.zeros(len(self.centres), np.float32), measures_all=True)
        return self._distances

    @property
    def error(self) -> float:
        if not self._is_measured:
            rest, size = self._beyond_squares()
            if self._squares + rest > _CANCELLING * max(size, self._first_size):
                return self._squares + rest
            self.measures_all = True  # the sums will go on cancelling
        return self.counted.total(self.distances)

    @property
    def counted(self) -> Points:
        """The rows, with the weights that they have in the error and the sums."""
        return self.points

    def members(self) -> Array:
        """The cluster that each row counts in, or -1."""
        return self.labels

    def means(self) -> Array:
        """Each cluster's mean, in coordinates. An empty cluster stays where it is."""
        return self.tally.means(self.points.coordinates(self.centres))

    def move_to(self, centres: Array) -> int:
        """Assign the rows to new centres, and count those whose label changes."""
        shifts = self.points.coordinates(centres) - self.points.coordinates(self.centres)
        steps = np.sqrt(np.einsum("ij,ij->i", shifts, shifts))
        if not (steps.any() or shifts.any()):
            return 0
        longest = np.maximum.reduceat(steps[self._codebook.order], self._group_starts)
        self._drift = np.where(longest > 0, _rounded_up(self._drift + longest), self._drift)
        self._codebook = self._codebook.moved_to(centres)
        self._search(_rounded_up(steps), measures_all=self.measures_all)
        return self.tally.transfer(self.points, self._tallied, self.members())

    def _beyond_squares(self) -> tuple[float, float]:
        """What the error adds to the rows' squared lengths, and the size of the terms in that."""
        squares, products = self.tally.products(self.points.coordinates(self.centres))
        scale = 0.5 if self.points.is_spherical else 1.0
        return scale * (squares - 2 * products), squares

    def _search(self, steps: Array, *, measures_all: bool) -> None:
        codebook, rows = self._codebook, self._rows
        packed, is_first = codebook.packed_for(rows), self._is_measured is None
        labels, distances = self.labels.reshape(-1, 1), self._distances.reshape(-1, 1)

        def search(part: slice) -> None:
            blocks = slice(part.start // self._block, -(-part.stop // self._block))
            upper, lower = self._upper_bounds[blocks], self._lower_bounds[blocks]
            if is_first:  # here, because a thread that reads a fresh page before writing pays twice
                labels[part], lower[...] = 0, 0
            if measures_all:
                upper.fill(np.inf)
            bounds = filtered.Bounds(steps, upper, lower, self._drift, self._span)
            scratch = codebook.scratch_for(rows, 1)
            filtered.assign(rows[part], packed, scratch, labels[part], distances[part], bounds)

        parallel.map_all(search, self._tasks, self.points.n_jobs)
        self._is_measured = measures_all


def _rounded_up(lengths: Array) -> Array:
    with np.errstate(over="ignore"):  # an infinite length only means that nothing is skipped
        return (lengths * (1 + 2**-22) + _SHORTEST * (lengths > 0)).astype(np.float32)
