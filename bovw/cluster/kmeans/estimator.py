"""K-means."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from bovw._core import progress
from bovw._core.errors import require
from bovw._core.estimator import estimator, generator, keyword, learned
from bovw._core.registry import register
from bovw._core.schema import Array, Count, NonNegative
from bovw._runtime import mapped, remote
from bovw.cluster.base import CentreClusterer, check_count
from bovw.cluster.kmeans import hartigan, reduction, trimming
from bovw.cluster.kmeans.lloyd import converge, fill_empty_clusters
from bovw.cluster.kmeans.refine import refine
from bovw.cluster.kmeans.seeding import Start, start
from bovw.cluster.kmeans.shards import ShardedAssignment
from bovw.cluster.kmeans.yinyang import Assignment
from bovw.cluster.points import MeanMetric, Points, checked_points


class Solution(NamedTuple):
    error: float
    errors: list[float]
    centres: Array
    labels: Array
    distances: Array


@register("kmeans", "clusterer")
@estimator
class KMeans(CentreClusterer):
    """Lloyd's k-means for bytes, floats or packed bits, with merging and splitting.

    Args:
        n_clusters: How many centres to find.
        init: ``k-means++``, ``random``, or an array of centres to start from.
        metric: ``euclidean``; ``cosine``; or ``hamming`` for bits packed in bytes.
        random_state: The seed. One seed gives one result for any ``n_jobs``.
        n_jobs: Threads to use; all cores by default.
        n_init: Starts to try, of which the best is kept.
        max_iter: The most iterations of a run to convergence.
        tol: Stop once an iteration lowers the error by less than this share.
        refine: After converging, merge and split clusters while that lowers the error.
        algorithm: ``lloyd`` moves the centres after each pass; ``hartigan`` also with each row.
        trim: This share of the rows, the farthest, get the label -1 and pull no centre.
        sample_size: Find the centres from this many random rows, then label all.
        condense: Find the centres from this many weighted points, each the mean of nearby rows.

    Attributes:
        cluster_centers_: The clusters' means: float32 for float32 rows, otherwise float64.
        labels_: The number of each row's nearest centre.
        inertia_: The weighted sum, over all rows, of squared distances or of differing bits.
        errors_: That sum, over the rows in use, after each iteration. Refinement is one step.
        n_iter_: The length of ``errors_``.
        reach_: With ``trim``, the squared or Hamming distance past which a row is an outlier.
    """

    init: Start = "k-means++"
    metric: MeanMetric = "euclidean"
    n_init: Count = 1
    max_iter: Count = 300
    tol: NonNegative = 1e-4
    refine: bool = True
    algorithm: Literal["lloyd", "hartigan"] = keyword("lloyd")
    trim: Annotated[float, Field(ge=0, le=0.45)] = keyword(0.0)
    sample_size: Count | None = keyword(None)
    condense: Count | None = keyword(None)

    errors_: Array = learned()
    n_iter_: int = learned()
    reach_: float | None = learned()

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of ``X``."""
        self.check_settings()
        points = checked_points(self, X, sample_weight, self.metric, reset=True)
        with progress.stage(f"Clustering {len(points):,} rows") as advance:
            best = self.solve(points, advance)
        self.errors_, self.n_iter_ = np.array(best.errors), len(best.errors)
        self.reach_ = float(best.distances[best.labels >= 0].max()) if self.trim else None
        return self._finish(best.centres, best.labels, best.error)

    def solve(self, points: Points, advance: progress.Advance = lambda: None) -> Solution:
        """Cluster rows that are already checked, and keep nothing."""
        check_count(len(points), self.n_clusters)
        is_online = self.algorithm == "hartigan"
        is_plain = not (points.is_bits or points.is_spherical)
        require(is_plain or not is_online, "algorithm 'hartigan' needs the Euclidean metric")
        rng, used = generator(self.random_state), points
        for name, reduce in (("sample_size", reduction.sample), ("condense", reduction.condense)):
            if (size := getattr(self, name)) and size < len(used):
                require(size >= self.n_clusters, f"{name} must be at least n_clusters")
                used = reduce(used, size, rng)
        n_starts, quick = self.n_init if isinstance(self.init, str) else 1, _as_bytes_if_whole(used)
        runs = (self._run(quick, points.as_given, rng, advance) for _ in range(n_starts))
        best = min(runs, key=lambda run: run.error)
        if used is points:
            return best
        labels, distances = points.nearest(best.centres)
        labels[trimming.farthest(points, distances, self.trim)] = -1
        error = points.total(distances * (labels >= 0) if self.trim else distances)
        return Solution(error, best.errors, best.centres, labels, distances)

    def _run(
        self,
        points: Points,
        as_given: Callable[[Array], Array],
        rng: np.random.Generator,
        advance: progress.Advance,
    ) -> Solution:
        limits, is_online = (self.max_iter, self.tol, advance), self.algorithm == "hartigan"
        seeds = trimming.core(points, self.trim, self.n_clusters, rng) if self.trim else points
        centres = start(self.init, seeds, self.n_clusters, rng)
        errors: list[float] = []
        if is_online:
            centres, errors = hartigan.converge(points, centres, self.trim, *limits)
        assignment = self._assignment(points, centres)
        if is_online:
            fill_empty_clusters(assignment)
            errors.append(assignment.error)
        else:
            errors = converge(assignment, *limits)
        if self.refine and refine(assignment, self.tol, rng, advance):
            if is_online:
                assignment.move_to(
                    hartigan.converge(points, assignment.centres, self.trim, *limits)[0]
                )
            errors += converge(assignment, *limits)
        assignment.measures_all = True
        if (centres := as_given(assignment.centres)) is not assignment.centres:
            assignment.move_to(centres)  # labels must agree with the centres as handed out
            fill_empty_clusters(assignment)
        else:  # the sums gave it only to ten digits
            errors[-1] = assignment.counted.total(assignment.distances)
        centres, distances = as_given(assignment.centres), assignment.distances
        error = assignment.counted.total(distances)
        return Solution(error, errors, centres, assignment.members(), distances)

    def _assignment(self, points: Points, centres: Array) -> Assignment:
        if self.trim:
            return trimming.TrimmedAssignment(points, centres, self.trim)
        return (ShardedAssignment if remote.client() else Assignment)(points, centres)

    def _assign(self, points: Points) -> tuple[Array, Array]:
        labels, distances = super()._assign(points)
        if self.reach_ is not None:
            is_far = distances > self.reach_
            labels[is_far], distances[is_far] = -1, self.reach_
        return labels, distances


def _as_bytes_if_whole(points: Points) -> Points:
    """Floats that hold bytes, as OpenCV's SIFT gives, cluster alike but faster as bytes."""
    if points.rows.dtype == np.uint8 or points.is_spherical:
        return points
    with np.errstate(invalid="ignore"):
        blocks = chain([points.rows[:16]], mapped.blocks_of(points.rows))
        if not all(np.array_equal(block.astype(np.uint8), block) for block in blocks):
            return points
    return replace(points, rows=mapped.converted(points.rows, lambda rows: rows.astype(np.uint8)))
