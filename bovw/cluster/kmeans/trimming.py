"""Leaving the farthest rows out of k-means."""

from dataclasses import replace

import numpy as np

from bovw._core.schema import Array
from bovw.cluster.kmeans.seeding import random_rows
from bovw.cluster.kmeans.yinyang import Assignment
from bovw.cluster.points import Points
from bovw.neighbors.codebook import Codebook

_WITNESSES_PER_CLUSTER, _FEWEST_WITNESSES = 32, 512
_NEIGHBOURS = 4


class TrimmedAssignment(Assignment):
    """An assignment in which the farthest ``share`` of the weight counts for nothing."""

    def __init__(self, points: Points, centres: Array, share: float) -> None:
        self._share = share
        super().__init__(points, centres)

    @property
    def counted(self) -> Points:
        return replace(self.points, weights=self.points.weights * (self.members() >= 0))

    def members(self) -> Array:
        labels = self.labels.copy()
        labels[self._outliers] = -1
        return labels

    def _search(self, steps: Array, *, measures_all: bool) -> None:
        super()._search(steps, measures_all=True)
        self._outliers = farthest(self.points, self.distances, self._share)


def farthest(points: Points, distances: Array, share: float) -> Array:
    """The farthest rows that weigh no more than ``share`` of all. Rows that tie go together."""
    if not share:
        return np.empty(0, int)
    order = np.argsort(-distances)
    budget = share * points.weights.sum() * (1 + 1e-12)
    first_kept = np.searchsorted(np.cumsum(points.weights[order]), budget, "right")
    return np.flatnonzero(distances > distances[order[first_kept]])


def core(points: Points, share: float, n_clusters: int, rng: np.random.Generator) -> Points:
    """The rows without the loneliest. A centre that starts on an outlier would never leave it."""
    wanted = max(_FEWEST_WITNESSES, _WITNESSES_PER_CLUSTER * n_clusters)
    witnesses = random_rows(points, min(wanted, len(points)), rng)
    count = min(_NEIGHBOURS, len(witnesses))
    gaps = Codebook(witnesses, points.metric).nearest(points.rows, count, points.n_jobs)[1]
    weights = points.weights.copy()
    weights[farthest(points, gaps[:, -1], 2 * share)] = 0
    return replace(points, weights=weights)
