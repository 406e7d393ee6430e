"""The base of the clusterers that need no mean, and so take any distance."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from bovw._core.errors import require
from bovw._core.estimator import Estimator, estimator, keyword, learned
from bovw._core.schema import Array, Count, Jobs
from bovw.cluster.distances import Columns, DistanceMetric, Power, as_table
from bovw.cluster.points import Distance, validated

MAX_PAIRED_ROWS = 20_000


@estimator
class DistanceClusterer(ClusterMixin, Estimator):
    """A clusterer that needs only the distances between rows.

    Args:
        n_clusters: How many clusters to find.
        metric: The distance. With ``precomputed``, the rows are a square matrix of distances.
        p: The power of the ``minkowski`` distance.
        categorical: For ``gower``, the positions of columns whose numbers are only codes.
        n_jobs: Threads to use; all cores by default.

    Attributes:
        labels_: The cluster of each row.
    """

    n_clusters: Count = 8
    metric: Distance = keyword("euclidean")
    p: Power = keyword(2.0)
    categorical: Columns = keyword(None)
    n_jobs: Jobs = keyword(None)

    labels_: Array = learned()
    n_features_in_: int = learned()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.string = tags.input_tags.allow_nan = self.metric in ("gower", "hamming")
        return tags

    def _table(self, X: Any, *, reset: bool) -> Array:
        if self.metric in ("gower", "hamming"):
            table = as_table(X)
            validate_data(
                self, X if hasattr(X, "columns") else table, reset=reset, skip_check_array=True
            )
            return table
        is_text = not sparse.issparse(X) and np.asarray(X).dtype.kind in "OUS"
        if is_text and any(isinstance(cell, str) for cell in np.asarray(X, object).flat):
            return as_table(X)  # which the distance refuses, naming a metric that fits
        return as_table(validated(self, X, reset=reset))

    def _measured(self, table: Array) -> tuple[DistanceMetric, Array]:
        distance = DistanceMetric.suiting(table, self.metric, self.p, self.categorical, self.n_jobs)
        return distance, distance.prepare(table)

    def _check_pairs(self, n_rows: int) -> None:
        require(
            n_rows <= MAX_PAIRED_ROWS,
            f"{type(self).__name__} measures every pair, and {n_rows:,} rows are over its limit of "
            f"{MAX_PAIRED_ROWS:,}; use KMeans, HierarchicalKMeans or KMedoids, or a sample",
        )
