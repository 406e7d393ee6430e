"""Bottom-up hierarchical clustering."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.cluster import hierarchy

from bovw._core import progress
from bovw._core.errors import require
from bovw._core.estimator import estimator, keyword, learned
from bovw._core.registry import register
from bovw._core.schema import Array, Count, NonNegative
from bovw.cluster.any_distance import DistanceClusterer
from bovw.cluster.base import check_count
from bovw.cluster.distances import DistanceMetric
from bovw.cluster.hierarchy.dendrogram import Dendrogram
from bovw.cluster.hierarchy.single_linkage import MAX_COLUMNS, single_linkage


@register("agglomerative", "clusterer")
@estimator
class AgglomerativeClustering(DistanceClusterer):
    """Merges the two closest clusters until one is left, then cuts that tree.

    It also takes the arguments of :class:`DistanceClusterer`.

    Args:
        n_clusters: How many clusters to cut the tree into.
        linkage: The distance between clusters. ``mean`` is another name for ``centroid``.
        distance_threshold: Cut the tree at this height instead.

    Attributes:
        dendrogram_: The tree, which can be cut again.
        n_clusters_: How many clusters the cut gave.
    """

    n_clusters: Count | None = 2  # type: ignore[assignment]
    linkage: Literal["ward", "single", "complete", "average", "centroid", "mean"] = keyword("ward")
    distance_threshold: NonNegative | None = keyword(None)

    merges_: Array = learned()
    n_clusters_: int = learned()

    @property
    def dendrogram_(self) -> Dendrogram:
        return Dendrogram(self.merges_, np.arange(len(self.merges_) + 1))

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Cluster the rows of ``X``."""
        self.check_settings()
        distance, rows = self._measured(self._table(X, reset=True))
        method = "centroid" if self.linkage == "mean" else self.linkage
        require(
            method not in ("ward", "centroid") or distance.metric == "euclidean",
            f"{self.linkage} linkage compares means, which need Euclidean distance; "
            f"for {self.metric} use average, complete or single linkage",
        )
        count = self.n_clusters if self.distance_threshold is None else None
        require(
            count or self.distance_threshold is not None, "give n_clusters or distance_threshold"
        )
        check_count(len(rows), count or 1)
        self._check_pairs(len(rows))
        with progress.stage(f"Clustering {len(rows):,} rows"):
            self.merges_ = _merges(distance, rows, method)
        self.merges_[:, :2].sort()
        self.labels_ = self.dendrogram_.cut(count, self.distance_threshold)
        self.n_clusters_ = int(self.labels_.max()) + 1
        return self


def _merges(distance: DistanceMetric, rows: Array, method: str) -> Array:
    if len(rows) == 1:
        return np.empty((0, 4))
    if (method, distance.metric) == ("single", "euclidean") and rows.shape[1] <= MAX_COLUMNS:
        return single_linkage(rows)
    order = _central_first(distance, rows)
    merges: Array = hierarchy.linkage(distance.condensed(distance.take(rows, order)), method)
    merges[:, :2] = np.append(order, np.arange(len(rows), 2 * len(rows)))[merges[:, :2].astype(int)]
    return merges


def _central_first(distance: DistanceMetric, rows: Array) -> Array:
    """SciPy reads an early row's distances fastest, and comes back most often to central rows."""
    some = slice(None, None, len(rows) // 32 + 1)
    distances = (
        rows[:, some] if distance.metric == "precomputed" else distance.between(rows, rows[some])
    )
    return np.argsort(distances.sum(axis=1), kind="stable")
