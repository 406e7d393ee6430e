"""What every clusterer with centres shares: checking rows, starting, and answering for new rows."""

import warnings
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from bovw.cluster import seeding
from bovw.cluster.codebook import Codebook, Metric
from bovw.cluster.points import Points, as_packed_bits, checked_points
from bovw.errors import BovwWarning, require
from bovw.estimator import Estimator, estimator, keyword, learned
from bovw.schema import Array, Count, Jobs, Seed

Start = Literal["k-means++", "random"] | np.ndarray | tuple[Any, ...]


@estimator
class CentreClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """A clusterer that gives each row the label of its nearest centre."""

    n_clusters: Count = 8
    init: Start = "k-means++"
    metric: Metric = "euclidean"
    random_state: Seed = keyword(None)
    n_jobs: Jobs = keyword(None)

    cluster_centers_: Array = learned()
    labels_: Array = learned()
    inertia_: float = learned()
    n_features_in_: int = learned()

    def predict(self, X: ArrayLike) -> Array:
        """The number of each row's nearest centre."""
        return self._new_points(X).nearest(self.cluster_centers_)[0]

    def transform(self, X: ArrayLike) -> Array:
        """Each row's distance to each centre."""
        points = self._new_points(X)
        distances = Codebook(self.cluster_centers_, self.metric).distances(points.rows, self.n_jobs)
        if not points.is_bits:
            np.sqrt(distances, out=distances)
        return distances.astype(np.float32) if points.rows.dtype == np.float32 else distances

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """The error on ``X``, negated so that higher is better."""
        points = self._new_points(X, sample_weight)
        return -points.total(points.nearest(self.cluster_centers_)[1])

    def check_learned(self) -> None:
        shape = (self.n_clusters, self.n_features_in_)
        require(self.cluster_centers_.shape == shape, "the centres have the wrong shape")

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _new_points(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> Points:
        check_is_fitted(self, "cluster_centers_")
        return checked_points(self, X, sample_weight, self.metric, reset=False)

    def _start(self, points: Points, rng: np.random.Generator) -> Array:
        require(
            len(points) >= self.n_clusters,
            f"n_samples={len(points)} rows cannot form n_clusters={self.n_clusters} clusters; "
            "ask for fewer",
        )
        if isinstance(self.init, str):
            draw = seeding.random_rows if self.init == "random" else seeding.kmeans_plus_plus
            return draw(points, self.n_clusters, rng)
        centres, shape = check_array(self.init), (self.n_clusters, points.rows.shape[1])
        require(centres.shape == shape, f"init has shape {centres.shape}, but {shape} is needed")
        return as_packed_bits(centres) if points.is_bits else centres

    def _finish(self, centres: Array, labels: Array, error: float) -> Self:
        self.cluster_centers_, self.labels_, self.inertia_ = centres, labels, error
        found = np.count_nonzero(np.bincount(labels))
        if found < self.n_clusters:
            message = (
                f"only {found} of {self.n_clusters} clusters have rows: "
                "the data has too few distinct rows"
            )
            warnings.warn(message, BovwWarning, stacklevel=3)
        return self
