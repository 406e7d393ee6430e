"""How good a clustering is, judged from the data alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bovw.cluster.codebook import Codebook
from bovw.cluster.distances import Ruler, as_table
from bovw.cluster.points import Distance, group_sums
from bovw.errors import require
from bovw.schema import Array

SAMPLED_ROWS = 4000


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
    return Judge(Ruler.suiting(table, metric, p, categorical, n_jobs), table).score(labels)


class Judge:
    """Scores any number of clusterings of the same rows, measuring the distances once."""

    def __init__(self, ruler: Ruler, table: Array) -> None:
        self._is_euclidean, self._rows = ruler.metric == "euclidean", ruler.prepare(table)
        self._sample = np.sort(np.random.default_rng(0).permutation(len(table))[:SAMPLED_ROWS])
        self._distances = ruler.among(ruler.take(self._rows, self._sample))

    def score(self, labels: ArrayLike) -> Scores:
        labels = np.asarray(labels)
        require(
            labels.shape == (len(self._rows),), f"give a label for each of {len(self._rows)} rows"
        )
        is_in = labels != -1
        require(is_in[self._sample].any(), "every label is -1")
        chosen = is_in[self._sample]
        distances = self._distances if chosen.all() else self._distances[np.ix_(chosen, chosen)]
        own = np.unique(labels[self._sample][chosen], return_inverse=True)[1]
        to_clusters = group_sums(distances, own, own.max() + 1)
        silhouette = _silhouette(to_clusters, own)
        if self._is_euclidean:
            rows = self._rows if is_in.all() else self._rows[is_in]
            cohesion, separation, ratio = _about_means(rows, labels[is_in])
            return Scores(cohesion, separation, silhouette, ratio, len(own))
        medoids = np.where(own == np.arange(len(to_clusters))[:, None], to_clusters, np.inf).argmin(
            1
        )
        gaps = distances[np.ix_(medoids, medoids)][np.triu_indices(len(medoids), 1)]
        cohesion = float(distances[medoids[own], np.arange(len(own))].mean())
        return Scores(
            cohesion, float(gaps.min()) if len(gaps) else None, silhouette, None, len(own)
        )


def _about_means(rows: Array, labels: Array) -> tuple[float, float | None, float | None]:
    own = np.unique(labels, return_inverse=True)[1]
    sizes = np.bincount(own)
    means = group_sums(rows, own, len(sizes)) / sizes[:, None]
    within = float(np.square(rows - means[own]).sum())
    if len(sizes) == 1:
        return within / len(rows), None, None
    between = sizes @ np.square(means - np.average(means, 0, sizes)).sum(axis=1)
    ratio = (
        float(between / (len(sizes) - 1) * (len(rows) - len(sizes)) / within) if within else None
    )
    return (
        within / len(rows),
        float(np.sqrt(Codebook(means).nearest(means, 2)[1][:, 1].min())),
        ratio,
    )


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
