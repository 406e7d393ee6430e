"""How good a clustering is, judged from the data alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw.cluster.distances import DistanceMetric, as_table
from bovw.cluster.points import Distance, group_sums
from bovw.neighbors.codebook import Codebook

SAMPLED_ROWS = 4000

_BLOCK_CELLS = 1 << 22


class Scores(NamedTuple):
    """A score is None where it has no meaning, as with one cluster.

    Under Euclidean distance a centre is a mean. Under any other it is a medoid, and all the
    scores cover the sampled rows.

    Attributes:
        cohesion: The mean distance from a row to its centre; squared, if it is Euclidean.
        separation: The least distance between two centres.
        silhouette: From -1 to 1: how much nearer rows are to their own cluster than to the next.
        calinski_harabasz: Spread between clusters over spread within them; Euclidean only.
        n_sampled: How many rows the silhouette covers.
    """

    cohesion: float
    separation: float | None
    silhouette: float | None
    calinski_harabasz: float | None
    n_sampled: int


def score_clusters(
    X: ArrayLike,
    labels: ArrayLike,
    metric: Distance = "euclidean",
    *,
    p: float = 2,
    categorical: Sequence[int] | None = None,
    n_jobs: int | None = None,
) -> Scores:
    """Score the clusters that ``labels`` gives the rows of ``X``. Label -1 is left out."""
    table = as_table(X)
    return ClusterScorer(
        DistanceMetric.suiting(table, metric, p, categorical, n_jobs), table
    ).score(labels)


class ClusterScorer:
    """Scores any number of clusterings of the same rows, measuring the distances once."""

    def __init__(self, distance: DistanceMetric, table: Array) -> None:
        self._table, self._distance = table, distance
        self._sample = np.sort(np.random.default_rng(0).permutation(len(table))[:SAMPLED_ROWS])
        self._distances = distance.among(distance.prepare(distance.take(table, self._sample)))

    def score(self, labels: ArrayLike) -> Scores:
        labels, n_rows = np.asarray(labels), len(self._table)
        require(labels.shape == (n_rows,), f"give a label for each of {n_rows:,} rows")
        chosen = labels[self._sample] != -1
        require(chosen.any(), "every label is -1")
        distances = self._distances if chosen.all() else self._distances[np.ix_(chosen, chosen)]
        own = np.unique(labels[self._sample][chosen], return_inverse=True)[1]
        to_clusters = group_sums(distances, own, int(own.max()) + 1)
        if self._distance.metric == "euclidean":
            cohesion, separation, ratio = self._about_means(labels)
        else:
            (cohesion, separation), ratio = _about_medoids(distances, to_clusters, own), None
        return Scores(cohesion, separation, _silhouette(to_clusters, own), ratio, len(own))

    def _about_means(self, labels: Array) -> tuple[float, float | None, float | None]:
        members = np.flatnonzero(labels != -1)
        own = np.unique(labels[members], return_inverse=True)[1]
        sizes = np.bincount(own)
        parts = parallel.spans(len(members), max(1, _BLOCK_CELLS // self._table.shape[1]))

        def rows(part: slice) -> Array:
            return self._distance.prepare(self._table[members[part]])

        means = (
            sum(group_sums(rows(part), own[part], len(sizes)) for part in parts) / sizes[:, None]
        )
        within = sum(float(np.square(rows(part) - means[own[part]]).sum()) for part in parts)
        if len(sizes) == 1:
            return within / len(own), None, None
        between = float(sizes @ np.square(means - np.average(means, 0, sizes)).sum(axis=1))
        separation = float(np.sqrt(Codebook(means).nearest(means, 2)[1][:, 1].min()))
        ratio = between / within * (len(own) - len(sizes)) / (len(sizes) - 1) if within else None
        return within / len(own), separation, ratio


def _about_medoids(distances: Array, to_clusters: Array, own: Array) -> tuple[float, float | None]:
    is_member = own == np.arange(len(to_clusters))[:, None]
    medoids = np.where(is_member, to_clusters, np.inf).argmin(axis=1)
    gaps = distances[np.ix_(medoids, medoids)][np.triu_indices(len(medoids), 1)]
    cohesion = float(distances[medoids[own], np.arange(len(own))].mean())
    return cohesion, float(gaps.min()) if len(gaps) else None


def _silhouette(to_clusters: Array, own: Array) -> float | None:
    """From each cluster's summed distance to each row. scikit-learn's takes ten times as long."""
    if len(to_clusters) == 1:
        return None
    sizes, rows = np.bincount(own), np.arange(len(own))
    within = to_clusters[own, rows] / np.maximum(sizes[own] - 1, 1)
    means = to_clusters / sizes[:, None]
    means[own, rows] = np.inf
    beside = means.min(axis=0)
    widths = (beside - within) / np.maximum(np.maximum(within, beside), 1e-300)
    return float(np.mean(widths * (sizes[own] > 1)))
