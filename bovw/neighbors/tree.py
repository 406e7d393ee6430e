"""Centres in a tree, where a row finds a near one in time that follows the tree's depth."""

from typing import NamedTuple

import numpy as np

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw._native.jit import kernel, read_only
from bovw._runtime import parallel
from bovw.neighbors.codebook import Metric, conformed
from bovw.neighbors.exact import insert_neighbor, squared_distance

_TASK_ROWS = 192
_MAX_BYTE_COLUMNS = 2**31 // 255**2  # past this, a sum of squares could overflow


class Tree(NamedTuple):
    """The leaves come first, then the *branches*: the root, and each later one after its parent."""

    centres: Array  # (nodes, columns)
    starts: Array  # (branches + 1,) where the children of each branch start
    children: Array  # (nodes - 1,) node numbers
    metric: Metric

    @classmethod
    def flat(cls, leaves: Array, metric: Metric) -> Tree:
        """A tree of one level."""
        layout = np.array([0, len(leaves)], np.int32), np.arange(len(leaves), dtype=np.int32)
        return cls(np.vstack([leaves, leaves[:1]]), *layout, metric)

    @property
    def n_leaves(self) -> int:
        return len(self.centres) - (len(self.starts) - 1)

    def nearest(self, rows: Array, count: int = 1, n_jobs: int | None = 1) -> tuple[Array, Array]:
        """Like `Codebook.nearest`, but following only the ``count`` nearest nodes at each level.

        With one, a tie goes to the first child, as in fitting and in DBoW; else to the lowest node.
        """
        columns, count = self.centres.shape[1], min(count, self.n_leaves)
        rows, centres = (conformed(each, columns, self.metric) for each in (rows, self.centres))
        if centres.dtype == np.uint8 and (rows.dtype != np.uint8 or columns > _MAX_BYTE_COLUMNS):
            centres = read_only(centres.astype(np.float32))
        layout = read_only(self.starts), read_only(self.children)
        labels, distances = np.empty((len(rows), count), np.int32), np.empty((len(rows), count))
        parallel.map_all(
            lambda part: _descend(
                rows[part],
                centres,
                *layout,
                labels[part],
                distances[part],
                np.empty(count, np.int32),
                np.empty(count),
            ),
            parallel.spans(len(rows), _TASK_ROWS),
            n_jobs,
        )
        require(labels.max(initial=0) < self.n_leaves, "a row holds NaN or infinity")
        return labels, distances

    def check(self) -> None:
        """Raise :class:`BovwError` unless this is a tree, which the kernel takes on trust."""
        starts, children, problem = self.starts, self.children, "the tree is malformed"
        require(starts.dtype == children.dtype == np.int32 and self.centres.ndim == 2, problem)
        require(
            starts.ndim == children.ndim == 1 and len(starts) > 1 and self.n_leaves > 0, problem
        )
        counts = np.diff(starts.astype(np.int64))
        require(starts[0] == 0 and starts[-1] == len(children) and counts.min() > 0, problem)
        others = np.delete(np.arange(len(self.centres)), self.n_leaves)
        require(np.array_equal(np.sort(children), others), problem)
        parents = np.repeat(np.arange(self.n_leaves, len(self.centres)), counts.astype(int))
        require(((children < self.n_leaves) | (children > parents)).all(), problem)


@kernel
def _descend(
    rows: Array,
    centres: Array,
    starts: Array,
    children: Array,
    labels: Array,
    distances: Array,
    beam: Array,
    gaps: Array,
) -> None:
    """Fill ``labels`` and ``distances`` by a beam search of a `Tree`, as wide as they are."""
    n_leaves, width = len(centres) - (len(starts) - 1), labels.shape[1]
    for row in range(len(rows)):
        for rank in range(width):
            labels[row, rank], distances[row, rank] = len(centres), np.inf
        labels[row, 0], n_branches = n_leaves, 1
        while n_branches:
            for rank in range(width):
                beam[rank], gaps[rank] = labels[row, rank], distances[row, rank]
                labels[row, rank], distances[row, rank] = len(centres), np.inf
            for rank in range(width):
                node = beam[rank]
                if node < n_leaves:
                    insert_neighbor(labels, distances, row, node, gaps[rank])
                elif node < len(centres):
                    for entry in range(starts[node - n_leaves], starts[node - n_leaves + 1]):
                        child = children[np.uint64(entry)]
                        distance = squared_distance(rows, row, centres, np.uint32(child))
                        last = distances[row, width - 1]
                        if distance < last or (distance == last and width > 1):
                            insert_neighbor(labels, distances, row, child, distance)
            n_branches = 0
            for rank in range(width):
                n_branches += n_leaves <= labels[row, rank] < len(centres)
