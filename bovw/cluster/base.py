"""What every clusterer with centres shares: checking rows, and answering for new rows."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from bovw._core.errors import BovwWarning, require
from bovw._core.estimator import Estimator, estimator, keyword, learned
from bovw._core.schema import Array, Count, Jobs, Seed
from bovw._runtime import parallel
from bovw.cluster.distances import DistanceMetric
from bovw.cluster.points import Points, checked_points
from bovw.neighbors.codebook import Codebook, Metric

_TRANSFORMED_CELLS = 1 << 21
_accepts_fewer = ContextVar("accepts_fewer", default=False)


@estimator
class CentreClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """A clusterer that gives each row the label of its nearest centre."""

    n_clusters: Count = 8
    random_state: Seed = keyword(None)
    n_jobs: Jobs = keyword(None)

    cluster_centers_: Array = learned()
    labels_: Array = learned()
    inertia_: float = learned()
    n_features_in_: int = learned()

    if TYPE_CHECKING:  # a setting of each subclass, which knows the ones that suit its centres
        metric: Any = learned()

    def predict(self, X: ArrayLike) -> Array:
        """The number of each row's nearest centre."""
        return self._assign(self._new_points(X))[0]

    def transform(self, X: ArrayLike) -> Array:
        """Each row's distance to each centre."""
        points = self._new_points(X)
        if points.is_bits:
            return Codebook(self.cluster_centers_, "hamming").distances(points.rows, self.n_jobs)
        distance = DistanceMetric("euclidean", n_jobs=self.n_jobs)
        centres = self.cluster_centers_.astype(float)
        dtype = np.float32 if points.rows.dtype == np.float32 else np.float64
        distances = np.empty((len(points), len(centres)), dtype)
        for part in parallel.spans(len(points), max(1, _TRANSFORMED_CELLS // max(centres.shape))):
            block = distance.between(points.rows[part].astype(float), centres)
            distances[part] = block**2 / 2 if points.is_spherical else block
        return distances

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """The error on ``X``, negated so that higher is better."""
        points = self._new_points(X, sample_weight)
        return -points.total(self._assign(points)[1])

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

    def _assign(self, points: Points) -> tuple[Array, Array]:
        return points.nearest(self.cluster_centers_)

    def _finish(self, centres: Array, labels: Array, error: float) -> Self:
        self.cluster_centers_, self.labels_, self.inertia_ = centres, labels, error
        warn_if_fewer(labels, self.n_clusters)
        return self


@contextmanager
def accepting_fewer() -> Iterator[None]:
    """On this thread, finding fewer clusters than were asked for is no cause for a warning."""
    with _accepts_fewer.set(True):
        yield


def warn_if_fewer(labels: Array, n_clusters: int) -> None:
    is_used = np.zeros(labels.max() + 2, bool)
    is_used[labels] = True  # the last stands for -1
    if (found := np.count_nonzero(is_used[:-1])) < n_clusters and not _accepts_fewer.get():
        message = (
            f"only {found} of {n_clusters} clusters have rows: the data has too few distinct rows"
        )
        warnings.warn(message, BovwWarning, stacklevel=3)


def check_count(n_rows: int, n_clusters: int) -> None:
    problem = f"n_samples={n_rows} rows cannot form n_clusters={n_clusters} clusters"
    require(n_rows >= n_clusters, f"{problem}; ask for fewer")


def metric_of(method: Any) -> Any:
    return getattr(method, "metric", "euclidean")


def by_size(labels: Array) -> tuple[Array, Array]:
    """Labels that count from the largest cluster, with -1 kept; and what each was before."""
    sizes = np.bincount(labels + 1)[1:]
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    numbers = np.full(len(sizes) + 1, -1)
    numbers[order] = np.arange(len(order))
    return numbers[labels], order


def set_count(method: Any, count: int) -> Any:
    """Ask a clusterer for ``count`` clusters, whichever of the two usual names it has for that."""
    takes = method.get_params(deep=False)
    name = "n_clusters" if "n_clusters" in takes else "n_components"
    require(name in takes, f"{type(method).__name__} has no n_clusters; use one such as KMeans")
    return method.set_params(**{name: count})


def fit_to_metric(method: Any, metric: str) -> Any:
    """Ready a clusterer to find centres that will be used by ``metric``, or refuse its own.

    The default, Euclidean, counts as no choice. Any other is kept.
    """
    name, own = type(method).__name__, metric_of(method)
    is_apart = metric == "hamming" or own in ("cosine", "hamming", "precomputed")
    require(
        own in ("euclidean", metric) or not is_apart,
        f"these centres are used by {metric} distance, so {own} cannot find them; "
        f"leave out {name}'s metric",
    )
    if metric == "hamming":
        require("metric" in method.get_params(), f"{name} cannot cluster bits; use KMeans")
        method.set_params(metric=metric)
    return method


def find_centres(
    method: Any, count: int, rows: Array, weights: Array | None = None, metric: Metric = "euclidean"
) -> Array:
    """``count`` centres from any clusterer that has them, as a vocabulary or a palette needs."""
    name = type(method).__name__
    problem = f"{name} has no centres; use k-means, k-medoids or a mixture"
    require(hasattr(method, "predict"), problem)
    require(metric in ("euclidean", "hamming"), f"centres cannot be searched by {metric} distance")
    fit_to_metric(method, metric)
    if weights is not None:
        require(has_fit_parameter(method, "sample_weight"), f"{name} takes no sample_weight")
    set_count(method, count).fit(rows, **({} if weights is None else {"sample_weight": weights}))
    centres: Any = getattr(method, "cluster_centers_", getattr(method, "means_", None))
    require(centres is not None, problem)
    return (
        centres if metric == "hamming" or centres.dtype.kind == "f" else centres.astype(np.float64)
    )
