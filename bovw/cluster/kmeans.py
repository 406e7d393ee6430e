"""K-means on all rows."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from bovw import progress
from bovw.cluster.assignment import Assignment
from bovw.cluster.base import CentreClusterer
from bovw.cluster.lloyd import converge, fill_empty_clusters
from bovw.cluster.points import Points, checked_points
from bovw.cluster.refine import refine
from bovw.estimator import estimator, generator, learned
from bovw.schema import Array, Count, NonNegative


class _Run(NamedTuple):
    error: float
    errors: list[float]
    centres: Array
    labels: Array


@estimator
class KMeans(CentreClusterer):
    """Lloyd's k-means for bytes, floats or packed bits, with merging and splitting.

    Args:
        n_clusters: How many centres to find.
        init: ``k-means++``, ``random``, or an array of centres to start from.
        metric: ``euclidean``, or ``hamming`` for bits packed in bytes, with majority centres.
        random_state: The seed. One seed gives one result for any ``n_jobs``.
        n_jobs: Threads to use; all cores by default.
        n_init: Starts to try, of which the best is kept.
        max_iter: The most iterations of a run to convergence.
        tol: Stop once an iteration lowers the error by less than this share.
        refine: After converging, merge and split clusters while that lowers the error.

    Attributes:
        cluster_centers_: The clusters' means: float32 for float32 rows, otherwise float64.
        labels_: The number of each row's nearest centre.
        inertia_: The weighted sum, over all rows, of squared distances or of differing bits.
        errors_: That sum after each iteration. Refinement counts as one step.
        n_iter_: The length of ``errors_``.
    """

    n_init: Count = 1
    max_iter: Count = 300
    tol: NonNegative = 1e-4
    refine: bool = True

    errors_: Array = learned()
    n_iter_: int = learned()

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of ``X``."""
        self.check_settings()
        points = checked_points(self, X, sample_weight, self.metric, reset=True)
        precision = np.float32 if points.rows.dtype == np.float32 else np.float64
        points, rng = _as_bytes_if_whole(points), generator(self.random_state)
        with progress.stage(f"Clustering {len(points):,} rows") as advance:
            n_starts = self.n_init if isinstance(self.init, str) else 1
            runs = (self._run(points, precision, rng, advance) for _ in range(n_starts))
            best = min(runs, key=lambda run: run.error)
        self.errors_, self.n_iter_ = np.array(best.errors), len(best.errors)
        return self._finish(best.centres, best.labels, best.error)

    def _run(
        self, points: Points, precision: type, rng: np.random.Generator, advance: progress.Advance
    ) -> _Run:
        assignment = Assignment(points, self._start(points, rng))
        errors = converge(assignment, self.max_iter, self.tol, advance)
        if self.refine and refine(assignment, self.tol, rng, advance):
            errors += converge(assignment, self.max_iter, self.tol, advance)
        centres = assignment.centres
        if precision is np.float32:  # labels must agree with the centres as they are handed out
            assignment.move_to(centres.astype(np.float32))
            fill_empty_clusters(assignment)
            centres = assignment.centres.astype(np.float32)
        return _Run(assignment.error, errors, centres, assignment.labels)


def _as_bytes_if_whole(points: Points) -> Points:
    """Floats that hold bytes, as OpenCV's SIFT gives, cluster alike but faster as bytes."""
    if points.rows.dtype == np.uint8:
        return points
    for rows in (points.rows[:16], points.rows):
        with np.errstate(invalid="ignore"):
            narrowed = rows.astype(np.uint8)
        if not np.array_equal(narrowed, rows):
            return points
    return replace(points, rows=narrowed)
