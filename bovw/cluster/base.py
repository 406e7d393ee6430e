"""What every clusterer with centres shares: checking rows, starting, and answering for new rows."""

import warnings
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from bovw import parallel
from bovw.cluster import seeding
from bovw.cluster.codebook import Codebook, Metric
from bovw.cluster.points import Points
from bovw.errors import BovwError, BovwWarning, require
from bovw.estimator import Estimator, estimator, keyword, learned
from bovw.schema import Array, Count, Jobs, Seed

MAX_MAGNITUDE = 1e100  # sums of squares stay far inside float64
MAX_DENSIFIED = 1 << 29  # cells of a sparse matrix that are worth making dense

_CHECKED_CELLS = 1 << 18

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
        return self._points(X, sample_weight, reset=False)

    def _points(self, X: Any, sample_weight: ArrayLike | None, *, reset: bool) -> Points:
        rows = validate_data(
            self, X, reset=reset, accept_sparse="csr", order="C", ensure_all_finite=False
        )
        if sparse.issparse(rows):
            too_large = "this sparse matrix is too large to cluster; reduce it with TruncatedSVD"
            require(rows.shape[0] * rows.shape[1] <= MAX_DENSIFIED, too_large)
            rows = rows.toarray()
        if self.metric == "hamming":
            rows = _as_packed_bits(rows)
        elif rows.dtype != np.uint8:
            rows = rows.astype(np.float32 if rows.dtype == np.float32 else np.float64, copy=False)
            _check_finite(rows)
        return Points(rows, _checked_weights(sample_weight, len(rows)), self.metric, self.n_jobs)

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
        return _as_packed_bits(centres) if points.is_bits else centres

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


def _check_finite(rows: Array) -> None:
    for part in parallel.spans(len(rows), max(1, _CHECKED_CELLS // rows.shape[1])):
        block = rows[part]
        if not max(float(block.max()), -float(block.min())) <= MAX_MAGNITUDE:
            is_usable = (np.abs(block, dtype=np.float64) <= MAX_MAGNITUDE).all(axis=1)
            row = part.start + int(is_usable.argmin())
            is_finite = np.isfinite(rows[row]).all()
            cause = f"a number beyond {MAX_MAGNITUDE:g}" if is_finite else "NaN or infinity"
            raise BovwError(f"row {row} holds {cause}; drop the row or replace the value")


def _as_packed_bits(rows: Array) -> Array:
    require(
        rows.dtype == np.uint8 or (rows.dtype.kind in "iu" and 0 <= rows.min() <= rows.max() < 256),
        f"metric='hamming' takes bits packed in bytes, as numpy.packbits gives, not {rows.dtype}",
    )
    return rows.astype(np.uint8, copy=False)


def _checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> Array:
    weights = np.array(1.0 if sample_weight is None else sample_weight, np.float64)
    weights = weights if weights.ndim else np.full(n_rows, weights)
    require(weights.shape == (n_rows,), f"sample_weight has shape {weights.shape}, not ({n_rows},)")
    is_usable = (weights >= 0) & (weights <= MAX_MAGNITUDE)
    require(is_usable.all(), f"the weight of row {is_usable.argmin()} is negative or not finite")
    require(weights.any(), "every weight is zero; sample_weight needs a positive one")
    return weights
