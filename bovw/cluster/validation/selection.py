"""Choosing the number of clusters."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from bovw._core import progress
from bovw._core.errors import require
from bovw._core.schema import Array
from bovw._runtime import parallel, remote
from bovw.cluster.any_distance import DistanceClusterer
from bovw.cluster.base import accepting_fewer, metric_of, set_count
from bovw.cluster.distances import DistanceMetric, as_table
from bovw.cluster.hierarchy.agglomerative import AgglomerativeClustering
from bovw.cluster.kmeans import KMeans
from bovw.cluster.mixture import GaussianMixture
from bovw.cluster.spectral import SpectralClustering
from bovw.cluster.validation.scores import ClusterScorer

_MOST_CLUSTERS, _EVERY_COUNT, _STEP = 256, 20, 1.1
_SAMPLED_ROWS, _SAMPLED_CELLS, _PAIRED_ROWS = 20_000, 1 << 22, 2000
_PERFECT = 1e300
_EIGENVALUES, _NEGLIGIBLE_EIGENVALUE = 32, 1e-4

type Evidence = dict[str, float]  # the first entry decides, and higher is better


class Choice(NamedTuple):
    """The number of clusters that the evidence favours.

    Attributes:
        evidence: For each count that was tried, its scores by name.
        criterion: The name of the score that decided. Higher is better.
        n_sampled: How many rows the evidence comes from.
    """

    n_clusters: int
    evidence: dict[int, Evidence]
    criterion: str
    n_sampled: int


def choose_n_clusters(X: ArrayLike, method: Any = None, max_clusters: int | None = None) -> Choice:
    """Try counts from 2 with ``method``, ``KMeans`` by default, under a criterion that suits it."""
    method, table = KMeans(random_state=0) if method is None else method, as_table(X)
    require(len(table) > 2, f"{len(table)} rows are too few to choose a number of clusters from")
    require(max_clusters is None or max_clusters >= 2, "max_clusters must be at least 2")
    require(isinstance(getattr(method, "init", ""), str), "with given centres, give their number")
    table = _sample(table, method)
    limit = min(max_clusters or min(_MOST_CLUSTERS, max(len(table) // 4, 3)), len(table) - 1)
    if isinstance(method, SpectralClustering):
        limit = min(limit, _EIGENVALUES)
    for name in ("sample_size", "condense"):
        limit = min(limit, max(2, getattr(method, name, None) or limit))
    evidence: dict[int, Evidence] = {}

    def merit(count: int) -> tuple[float, int]:
        return next(iter(evidence[count].values())), -count

    with remote.on_cluster(None):
        weigh = accepting_fewer()(_criterion(table, method, limit))
        reach = max_clusters or int(np.clip(np.sqrt(len(table)), _EVERY_COUNT, _MOST_CLUSTERS / 2))
        with progress.stage("Choosing the number of clusters") as advance:
            while counts := _untried(evidence, sorted(evidence, key=merit)[-2:], reach, limit):
                with progress.silenced(), parallel.serial_blas():
                    found = parallel.imap(weigh, counts, getattr(method, "n_jobs", None))
                    for count, scores in zip(counts, found, strict=True):
                        evidence[count] = scores
                        advance()
    best = max(evidence, key=merit)
    return Choice(best, dict(sorted(evidence.items())), next(iter(evidence[best])), len(table))


def _untried(
    evidence: dict[int, Evidence], leaders: list[int], reach: int, limit: int
) -> list[int]:
    """Small counts, then larger ones in steps, to well past the leaders; and all around those."""
    steps = np.rint(_EVERY_COUNT * _STEP ** np.arange(np.log(limit) / np.log(_STEP))).astype(int)
    farthest = min(limit, max(reach, 1.5 * max(leaders, default=0)))
    counts = {count for count in (*range(2, _EVERY_COUNT), *steps.tolist()) if count <= farthest}
    for leader in leaders:
        counts.update(range(max(2, int(leader / _STEP)), min(limit, int(leader * _STEP) + 1) + 1))
    return sorted(counts - evidence.keys())


def _sample(table: Array, method: Any) -> Array:
    if isinstance(method, AgglomerativeClustering | SpectralClustering):
        return table  # these follow chains of rows, which a sample would break
    size = min(_SAMPLED_ROWS, max(_PAIRED_ROWS, _SAMPLED_CELLS // table.shape[1]))
    size = _PAIRED_ROWS if isinstance(method, DistanceClusterer) else size
    chosen = np.sort(np.random.default_rng(0).permutation(len(table))[:size])
    return distance_of(method, table).take(table, chosen)


def _criterion(table: Array, method: Any, limit: int) -> Callable[[int], Evidence]:
    # A Gaussian gains without end by settling on one of a column's few values.
    if isinstance(method, GaussianMixture) and not _has_few_values(table):
        return lambda count: _of_mixture(set_count(clone(method), count).fit(table), table)
    if isinstance(method, SpectralClustering):
        values = set_count(clone(method), 2).eigenvalues(table, limit + 1) + _NEGLIGIBLE_EIGENVALUE
        return lambda count: {"Ratio of eigenvalues": values[count] / values[count - 1]}
    tree = None
    if isinstance(method, AgglomerativeClustering):
        tree = (
            clone(method).set_params(n_clusters=1, distance_threshold=None).fit(table).dendrogram_
        )
        if method.linkage == "single":  # its clusters need not be round, only far apart
            heights = tree.linkage[::-1, 2]
            heights = heights + 1e-3 * (heights[0] or 1)
            return lambda count: {"Ratio of merge heights": heights[count - 2] / heights[count - 1]}

    scorer = ClusterScorer(distance_of(method, table), table)

    def weigh(count: int) -> Evidence:
        scores = scorer.score(
            tree.cut(count) if tree else set_count(clone(method), count).fit_predict(table)
        )
        silhouette, ratio = scores.silhouette or 0.0, scores.calinski_harabasz
        if metric_of(method) != "euclidean":
            return {"Silhouette": silhouette}
        # Silhouette alone favours a few far groups; the ratio alone, too few in many columns.
        # Along one column the ratio grows with the count even where there are no clusters.
        if ratio is None:  # the clusters have no spread at all
            ratio = _PERFECT
        if table.shape[1] == 1:
            ratio /= count
        return {
            "Calinski-Harabasz × silhouette²": ratio * silhouette * abs(silhouette),
            "Silhouette": silhouette,
            "Cohesion": scores.cohesion,
        }

    return weigh


def _of_mixture(mixture: GaussianMixture, table: Array) -> Evidence:
    """BIC alone spends several Gaussians on a cluster of another shape. ICL charges for overlap."""
    bic, entropy = mixture.bic(table), -np.log(mixture.predict_proba(table).max(axis=1)).sum()
    needed = 2 * (table.shape[1] if mixture.covariance_type == "full" else 1) + 3
    n_flimsy = np.count_nonzero(mixture.weights_ * len(table) < needed)  # too few rows for a shape
    return {"Negated ICL": float(-bic - 2 * entropy - n_flimsy * len(table)), "Negated BIC": -bic}


def _has_few_values(table: Array) -> bool:
    return any(1 < len(np.unique(column)) <= min(10, len(table) // 4) for column in table.T)


def distance_of(method: Any, table: Array) -> DistanceMetric:
    """The distance that a clusterer goes by."""
    defaults: dict[str, Any] = {"metric": "euclidean", "p": 2, "categorical": None, "n_jobs": None}
    return DistanceMetric.suiting(table, *(getattr(method, *each) for each in defaults.items()))
