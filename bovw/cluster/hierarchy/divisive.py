"""Divisive clustering: split the rows, then split the parts."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.base import BaseEstimator

from bovw._core import progress
from bovw._core.errors import require
from bovw._core.estimator import estimator, generator, keyword, learned
from bovw._core.registry import register
from bovw._core.schema import Array
from bovw._runtime import remote
from bovw.cluster.base import CentreClusterer, check_count, fit_to_metric
from bovw.cluster.hierarchy.dendrogram import Dendrogram
from bovw.cluster.hierarchy.splitting import Growth
from bovw.cluster.kmeans import KMeans
from bovw.cluster.points import MeanMetric, Points, checked_points
from bovw.neighbors.codebook import Metric
from bovw.neighbors.tree import Tree

_MOST_BISECTED = 64
_WIDEST = 256
_FEW_ROWS = 32
_UPPER_ITERATIONS, _LAST_ITERATIONS = 8, 5
_ROWS_PER_CHILD, _UPPER_ROWS = 256, 1 << 15  # of the sample that a quick split learns from


@register("hierarchical_kmeans", "clusterer")
@estimator
class HierarchicalKMeans(CentreClusterer):
    """Splits clusters until there are enough; those with more error get more parts.

    Args:
        n_clusters: How many leaves to find.
        branching: The parts that a cluster is split into, on average. With 2, the loosest cluster
            is halved each time. ``auto`` is 2 for up to 64 clusters, and else as few levels as
            stay within 256.
        clusterer: The flat method that splits; any that takes a number of clusters. By default
            ``KMeans``: thorough when it halves, and otherwise quick, on up to 256 rows a part.
        metric: ``euclidean``; ``cosine``; or ``hamming`` for bits packed in bytes.
        max_branching: No cluster is split into more parts, and all but the last into that many.
        random_state: The seed. One seed gives one result for any ``n_jobs``.
        n_jobs: Threads to use; all cores by default.

    Attributes:
        cluster_centers_: The centres of the leaves.
        labels_: The leaf of each row. It is the nearest at each level, not always of all.
        inertia_: The weighted sum of squared distances, or differing bits, to those leaves.
        heights_: The square root of the error of each cluster that was split.
    """

    branching: Annotated[int, Field(ge=2)] | Literal["auto"] = "auto"
    clusterer: BaseEstimator | None = None
    metric: MeanMetric = "euclidean"
    max_branching: Annotated[int, Field(ge=2)] | None = keyword(None)

    branch_centers_: Array = learned()
    child_starts_: Array = learned()
    children_: Array = learned()
    heights_: Array = learned()

    def default_parts(self) -> dict[str, Any]:
        return {"clusterer": KMeans(n_init=3)}

    @property
    def tree_(self) -> Tree:
        """The fitted tree, whose ``nearest`` can follow several branches at once."""
        centres = np.concatenate([self.cluster_centers_, self.branch_centers_])
        metric: Metric = "hamming" if self.metric == "hamming" else "euclidean"
        return Tree(centres, self.child_starts_, self.children_, metric)

    @property
    def dendrogram_(self) -> Dendrogram:
        """The splits, with a leaf for each cluster."""
        return Dendrogram.of_splits(self.child_starts_, self.children_, self.heights_, self.labels_)

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of ``X``."""
        self.check_settings()
        points = checked_points(self, X, sample_weight, self.metric, reset=True)
        check_count(len(points), self.n_clusters)
        growth, rng = Growth(points), generator(self.random_state)
        is_plain_bits = points.is_bits and self.clusterer is None and sample_weight is None
        with (
            progress.stage(f"Clustering {len(points):,} rows") as advance,
            remote.on_cluster(None),  # the many small fits would be slower there
        ):
            while plan := growth.share_out(
                wanted := self._next_count(growth.n_leaves), self.max_branching
            ):
                if is_plain_bits and not self._halves:
                    growth.split_bits(plan, rng)
                    continue
                method = self._method(
                    points, max(2, wanted // growth.n_leaves), wanted == self.n_clusters
                )
                growth.split(plan, method, rng, advance)

        tree, heights, labels, error = growth.finish()
        centres = points.as_given(tree.centres)
        self.branch_centers_, self.heights_ = centres[tree.n_leaves :], heights
        self.child_starts_, self.children_ = tree.starts, tree.children
        return self._finish(centres[: tree.n_leaves], labels, error)

    def check_learned(self) -> None:
        shapes = self.cluster_centers_.shape[1:], self.branch_centers_.shape[1:]
        counts = {len(self.branch_centers_), len(self.child_starts_) - 1, len(self.heights_)}
        require(shapes == ((self.n_features_in_,),) * 2 and len(counts) == 1, "misshapen centres")
        self.tree_.check()

    @property
    def _halves(self) -> bool:
        return self.branching == 2 or (
            self.branching == "auto" and self.n_clusters <= _MOST_BISECTED
        )

    def _assign(self, points: Points) -> tuple[Array, Array]:
        labels, distances = self.tree_.nearest(points.rows, n_jobs=self.n_jobs)
        return labels[:, 0], distances[:, 0]

    def _next_count(self, n_leaves: int) -> int:
        """How many leaves the next round should leave."""
        if self._halves:
            return min(n_leaves + 1, self.n_clusters)
        if self.max_branching:
            return min(n_leaves * self.max_branching, self.n_clusters)
        widest, growth = _WIDEST if self.branching == "auto" else self.branching, 1.0
        if (missing := self.n_clusters / n_leaves) > 1:
            growth = missing ** (1 / math.ceil(math.log(missing, widest) * (1 - 1e-12)))
        return round(n_leaves * growth)

    def _method(self, points: Points, n_parts: int, is_last: bool) -> Any:
        """The flat method for a round that splits clusters into about ``n_parts`` each."""
        method = fit_to_metric(self._new_part("clusterer"), self.metric)
        if self.clusterer is not None or self._halves:
            return method
        method.set_params(init="random", n_init=1, refine=False)
        if not is_last:
            size = min(n_parts * _ROWS_PER_CHILD, _UPPER_ROWS)
            return method.set_params(max_iter=_UPPER_ITERATIONS, sample_size=size)
        method.set_params(max_iter=_LAST_ITERATIONS, sample_size=n_parts * _ROWS_PER_CHILD)
        # With few rows to a centre, each row holds on to its own, and only online updates help.
        is_crowded = len(points) < _FEW_ROWS * self.n_clusters
        if is_crowded and self.metric == "euclidean":
            method.set_params(algorithm="hartigan", max_iter=1)
        return method
