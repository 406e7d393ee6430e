"""K-medoids: clusters whose centres are rows."""

from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bovw._core import progress
from bovw._core.errors import require
from bovw._core.estimator import estimator, generator, keyword, learned
from bovw._core.registry import register
from bovw._core.schema import Array, Count, Seed
from bovw._runtime import parallel
from bovw.cluster.any_distance import MAX_PAIRED_ROWS, DistanceClusterer
from bovw.cluster.base import check_count, warn_if_fewer
from bovw.cluster.distances import DistanceMetric, plain_cells
from bovw.cluster.medoids import fasterpam
from bovw.cluster.points import checked_weights

_BLOCK_CELLS = 1 << 22


@register("kmedoids", "clusterer")
@estimator
class KMedoids(ClassNamePrefixFeaturesOutMixin, TransformerMixin, DistanceClusterer):
    """Swaps a medoid for another row whenever that lowers the sum of distances (FasterPAM).

    It also takes the arguments of :class:`DistanceClusterer`.

    Args:
        max_iter: The most passes over the rows.
        sample_size: With more rows than this, find the medoids among this many, then label all.
        random_state: The seed. One seed gives one result for any ``n_jobs``.

    Attributes:
        medoid_indices_: The row that stands for each cluster.
        cluster_centers_: Those rows.
        inertia_: The weighted sum, over all rows, of the distances to their medoids.
        n_sampled_: How many rows the medoids were found among.
    """

    max_iter: Count = keyword(100)
    sample_size: Annotated[int, Field(ge=1, le=MAX_PAIRED_ROWS)] = keyword(10_000)
    random_state: Seed = keyword(None)

    medoid_indices_: Array = learned()
    cluster_centers_: Array = learned()
    inertia_: float = learned()
    n_iter_: int = learned()
    n_sampled_: int = learned()
    ranges_: Array | None = learned()

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of ``X``."""
        self.check_settings()
        distance, rows = self._measured(table := self._table(X, reset=True))
        weights, rng = checked_weights(sample_weight, len(rows)), generator(self.random_state)
        check_count(int(np.count_nonzero(weights)), self.n_clusters)
        require(self.sample_size >= self.n_clusters, "sample_size must be at least n_clusters")
        chosen = rng.permutation(self._eligible(rows, weights > 0))[: self.sample_size]
        with progress.stage(f"Clustering {len(chosen):,} rows") as advance:
            distances = _scaled(distance, distance.take(rows, chosen))
            medoids = _spread_out(distances, weights[chosen], self.n_clusters, rng)
            self.n_iter_ = _improve(distances, weights[chosen], medoids, self.max_iter, advance)
        self.medoid_indices_, self.n_sampled_ = np.sort(chosen[medoids]), len(chosen)
        centres, self.ranges_ = table[self.medoid_indices_], distance.ranges
        is_numbers = centres.dtype != object and np.isfinite(centres).all()
        self.cluster_centers_ = centres if is_numbers else plain_cells(centres)

        self.labels_, gaps = self._nearest(rows)
        warn_if_fewer(self.labels_, self.n_clusters)
        self.labels_[self.medoid_indices_] = np.arange(self.n_clusters)  # even among copies
        self.inertia_ = float((weights * gaps).sum())
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Each row's nearest medoid. Precomputed rows hold distances to the fitted rows."""
        return self._nearest(self._new_rows(X))[0]

    def transform(self, X: ArrayLike) -> Array:
        """Each row's distance to each medoid."""
        return self._to_medoids(self._new_rows(X))

    def score(self, X: ArrayLike, y: None = None) -> float:
        """The sum of the distances to the nearest medoids, negated so that higher is better."""
        return -float(self._nearest(self._new_rows(X))[1].sum())

    def check_learned(self) -> None:
        shapes = self.cluster_centers_.shape, self.medoid_indices_.shape
        is_sound = shapes == ((self.n_clusters, self.n_features_in_), (self.n_clusters,))
        has_ranges = self.ranges_ is not None and self.ranges_.shape == (self.n_features_in_,)
        require(is_sound and has_ranges == (self.metric == "gower"), "the medoids are misshapen")

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters

    @property
    def _distance(self) -> DistanceMetric:
        return DistanceMetric(self.metric, self.p, self.ranges_, self.n_jobs)

    def _eligible(self, rows: Array, has_weight: Array) -> Array:
        """Under Gower's distance a nearly empty row is close to all, so it stands for none."""
        if self.metric == "gower":
            n_known = np.count_nonzero(~np.isnan(rows), axis=1)
            is_full = has_weight & (n_known >= 0.8 * np.median(n_known[has_weight]))
            has_weight = is_full if is_full.sum() >= self.n_clusters else has_weight
        return np.flatnonzero(has_weight)

    def _new_rows(self, X: ArrayLike) -> Array:
        check_is_fitted(self, "labels_")
        return self._distance.prepare(self._table(X, reset=False))

    def _to_medoids(self, rows: Array) -> Array:
        if self.metric == "precomputed":
            return rows[:, self.medoid_indices_]
        return self._distance.between(rows, self._distance.prepare(self.cluster_centers_))

    def _nearest(self, rows: Array) -> tuple[Array, Array]:
        labels, gaps = np.empty(len(rows), np.int32), np.empty(len(rows))
        for part in parallel.spans(len(rows), max(1, _BLOCK_CELLS // self.n_clusters)):
            distances = self._to_medoids(rows[part])
            labels[part], gaps[part] = distances.argmin(axis=1), distances.min(axis=1)
        return labels, gaps


def _scaled(distance: DistanceMetric, rows: Array) -> Array:
    """The distances in float32, which halves the memory; in units that it can hold."""
    largest = np.abs(rows).max()
    if distance.metric not in ("hamming", "gower") and largest and not 1e-10 < largest < 1e10:
        rows = rows / largest
    return distance.among(rows, np.float32)


def _spread_out(distances: Array, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Rows drawn in proportion to weight times distance from those drawn before."""
    medoids, nearest, is_free = [], np.full(len(weights), 1e38), np.ones(len(weights))
    for _ in range(count):
        odds = weights * nearest if nearest.any() else is_free
        medoids.append(np.searchsorted(total := odds.cumsum(), (1 - rng.random()) * total[-1]))
        nearest, is_free[medoids[-1]] = np.minimum(nearest, distances[medoids[-1]]), 0
    return np.array(medoids)


def _improve(
    distances: Array, weights: Array, medoids: Array, max_iter: int, advance: progress.Advance
) -> int:
    """Swap until a whole pass finds nothing better. Returns the number of passes."""
    if len(medoids) == 1:
        medoids[0] = (distances @ weights.astype(np.float32)).argmin()
        return 1
    n_passes, n_idle = 0, 0
    while n_passes < max_iter and n_idle < len(weights):
        n_passes, n_idle = n_passes + 1, fasterpam.sweep(distances, weights, medoids, n_idle)
        advance()
    return n_passes
