"""K-means that learns from a batch of rows at a time."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bovw._core import progress
from bovw._core.errors import require
from bovw._core.estimator import estimator, generator, learned
from bovw._core.registry import register
from bovw._core.schema import Array, Count, NonNegative
from bovw._runtime import parallel
from bovw.cluster.base import CentreClusterer
from bovw.cluster.kmeans.lloyd import converge, fill_empty_clusters
from bovw.cluster.kmeans.refine import refine
from bovw.cluster.kmeans.seeding import Start, start
from bovw.cluster.kmeans.sums import ClusterSums
from bovw.cluster.kmeans.yinyang import Assignment
from bovw.cluster.points import MeanMetric, Points, checked_points

_START_ROWS_PER_CLUSTER = 16
_START_ITERATIONS = 5


@register("minibatch_kmeans", "clusterer")
@estimator
class MiniBatchKMeans(CentreClusterer):
    """K-means in which each centre is the running mean of the rows that it has been given.

    Args:
        n_clusters: How many centres to find.
        init: ``k-means++``, ``random``, or an array of centres to start from.
        metric: ``euclidean``; ``cosine``; or ``hamming`` for bits packed in bytes.
        random_state: The seed. One seed gives one result for any ``n_jobs``.
        n_jobs: Threads to use; all cores by default.
        batch_size: Rows in a batch of ``fit``.
        max_iter: The most passes of ``fit`` over the rows.
        tol: Stop once a pass lowers the error by less than this share.

    Attributes:
        cluster_centers_: The running means.
        labels_: The number of each row's nearest centre; after ``partial_fit``, for its batch.
        inertia_: The weighted sum of squared distances, or of differing bits, over those rows.
        errors_: The error met during each pass of ``fit`` or call of ``partial_fit``.
        n_iter_: The length of ``errors_``.
    """

    init: Start = "k-means++"
    metric: MeanMetric = "euclidean"
    batch_size: Count = 4096
    max_iter: Count = 100
    tol: NonNegative = 5e-3

    errors_: Array = learned()
    n_iter_: int = learned()
    means_: Array = learned()
    masses_: Array = learned()

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of ``X`` in shuffled batches, then label them all."""
        self.check_settings()
        points = checked_points(self, X, sample_weight, self.metric, reset=True)
        rng = generator(self.random_state)
        errors: list[float] = []
        with progress.stage(f"Clustering {len(points):,} rows") as advance:
            self._begin(points, rng)
            for _ in range(self.max_iter):
                order = rng.permutation(len(points))
                batches = (order[part] for part in parallel.spans(len(order), self.batch_size))
                errors.append(sum(self._learn(points.take(batch)) for batch in batches))
                advance()
                if len(errors) > 1 and errors[-1] >= errors[-2] * (1 - self.tol):
                    break
                self.masses_ /= 4  # rows will come again, to better centres
        self.errors_, self.n_iter_ = np.array(errors), len(errors)

        assignment = Assignment(points, self._centres(points))
        if fill_empty_clusters(assignment):
            self.means_ = points.coordinates(assignment.centres)
        return self._finish(self._centres(points), assignment.labels, assignment.error)

    def partial_fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from one batch. The first must have at least ``n_clusters`` rows."""
        self.check_settings()
        is_first = not hasattr(self, "cluster_centers_")
        points = checked_points(self, X, sample_weight, self.metric, reset=is_first)
        if is_first:
            self._begin(points, generator(self.random_state))
            self.errors_ = np.empty(0)
        self.errors_ = np.append(self.errors_, self._learn(points))
        self.cluster_centers_, self.n_iter_ = self._centres(points), len(self.errors_)
        self.labels_, distances = points.nearest(self.cluster_centers_)
        self.inertia_ = points.total(distances)
        return self

    def check_learned(self) -> None:
        super().check_learned()
        lengths = {len(self.means_), len(self.masses_), self.n_clusters}
        require(len(lengths) == 1, "the running means do not match the centres")

    def _begin(self, points: Points, rng: np.random.Generator) -> None:
        """Start from a quick k-means of a sample: running means never leave a bad start."""
        size = max(3 * self.batch_size, _START_ROWS_PER_CLUSTER * self.n_clusters)
        if np.count_nonzero(points.weights) > size:
            points = points.take(rng.choice(np.flatnonzero(points.weights), size, replace=False))
        centres = start(self.init, points, self.n_clusters, rng)
        if isinstance(self.init, str):
            assignment = Assignment(points, centres)
            converge(assignment, _START_ITERATIONS, 0, lambda: None)
            refine(assignment, 0, rng, lambda: None)
            centres = assignment.centres
        self.means_, self.masses_ = points.coordinates(centres), np.zeros(self.n_clusters)

    def _learn(self, batch: Points) -> float:
        """Move the means towards a batch, and return its error beforehand."""
        labels, distances = batch.nearest(batch.centres_at(self.means_))
        tally = ClusterSums.of(batch, labels, self.n_clusters)
        self.masses_ = self.masses_ + tally.masses
        rates = tally.masses / np.where(self.masses_ > 0, self.masses_, 1)
        self.means_ = self.means_ + rates[:, None] * (tally.means(self.means_) - self.means_)

        # A centre that nothing has ever chosen restarts on one of the worst-served rows.
        unused = np.flatnonzero(self.masses_ == 0)
        if len(unused) and len(batch) >= _START_ROWS_PER_CLUSTER * self.n_clusters:
            worst = np.argsort(-distances * batch.weights, kind="stable")[: len(unused)]
            self.means_[unused] = batch.coordinates(batch.rows[worst])
        return batch.total(distances)

    def _centres(self, points: Points) -> Array:
        return points.as_given(points.centres_at(self.means_)).copy()
