"""A mixture of Gaussians."""

from collections.abc import Callable
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from bovw._core import progress
from bovw._core.errors import require
from bovw._core.estimator import Estimator, estimator, keyword, learned
from bovw._core.registry import register
from bovw._core.schema import Array, Count, Jobs, NonNegative, Positive, Seed
from bovw._runtime import parallel
from bovw.cluster.kmeans import KMeans
from bovw.cluster.mixture import full
from bovw.cluster.mixture.diagonal import DiagonalGaussians
from bovw.cluster.points import Points, checked_points, group_sums

_TASK_ROWS = 1 << 13  # few enough for sums in float32
_SHARE_CELLS = 1 << 18  # of rows × components, held at a time
_NEGLIGIBLE = {np.float32: 1e-5, np.float64: 1e-7}
_START_TOLERANCE = 5e-3


@register("gaussian_mixture", "clusterer")
@estimator
class GaussianMixture(DensityMixin, Estimator):
    """Gaussians, fitted by expectation-maximisation from a k-means start.

    Args:
        n_components: How many Gaussians to fit.
        max_iter: The most iterations.
        tol: Stop once an iteration raises the mean log-likelihood by less than this.
        min_variance: This share of a column's variance is added to every Gaussian's.
        covariance_type: ``diag`` Gaussians lie along the columns; ``full`` ones may lean.
        random_state: The seed. One seed gives one result for any ``n_jobs``.
        n_jobs: Threads to use; all cores by default.

    Attributes:
        weights_: Each Gaussian's share of the rows.
        means_: (components, columns).
        covariances_: The variances, (components, columns), or with ``full`` a matrix for each.
        lower_bounds_: The mean log-likelihood before each iteration.
    """

    n_components: Count = 1
    max_iter: Count = 100
    tol: NonNegative = 1e-3
    min_variance: Positive = 1e-6
    covariance_type: Literal["diag", "full"] = keyword("diag")
    random_state: Seed = keyword(None)
    n_jobs: Jobs = keyword(None)

    weights_: Array = learned()
    means_: Array = learned()
    covariances_: Array = learned()
    lower_bounds_: Array = learned()
    converged_: bool = learned()
    n_iter_: int = learned()
    n_features_in_: int = learned()

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the mixture to the rows of ``X``."""
        self.check_settings()
        points = checked_points(self, X, sample_weight, "euclidean", reset=True)
        start = KMeans(self.n_components, tol=_START_TOLERANCE, random_state=self.random_state)
        start.set_params(n_jobs=self.n_jobs).fit(points.rows, sample_weight=points.weights)
        self.means_ = start.cluster_centers_.astype(np.float64)
        self.covariances_ = np.ones_like(self.means_)
        self._maximise(_hard_moments(points, start.labels_, self.means_), 0.0)
        overall = np.average(self.means_, axis=0, weights=self.weights_)
        variances = np.average(self.covariances_ + (self.means_ - overall) ** 2, 0, self.weights_)
        # A column that never varies borrows its floor from the others.
        floor = self.min_variance * np.maximum(variances, 1e-9 * variances.max() or 1.0)
        self.covariances_ += floor
        if self.covariance_type == "full":
            return self._fit_full(points, floor)

        bounds: list[float] = []
        self.converged_ = False
        with progress.stage("Fitting the mixture") as advance:
            while len(bounds) < self.max_iter and not self.converged_:
                moments, likelihood = self._expect(points)
                self._maximise(moments, floor)
                self.converged_ = bool(bounds) and abs(likelihood - bounds[-1]) < self.tol
                bounds.append(likelihood)
                advance()
        self.lower_bounds_, self.n_iter_ = np.array(bounds), len(bounds)
        return self

    def fit_predict(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Fit the mixture, and give each row's most likely component."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict(self, X: ArrayLike) -> Array:
        """Each row's most likely component."""
        return self._apply(X, lambda shares, _: shares.argmax(axis=1))

    def predict_proba(self, X: ArrayLike) -> Array:
        """Each component's share of each row."""
        return self._apply(X, lambda shares, _: shares)

    def score_samples(self, X: ArrayLike) -> Array:
        """The logarithm of the density at each row."""
        return self._apply(X, lambda _, densities: densities)

    def score(self, X: ArrayLike, y: None = None) -> float:
        """The mean log-likelihood of the rows."""
        return float(self.score_samples(X).mean())

    def bic(self, X: ArrayLike) -> float:
        """The Bayesian information criterion on ``X``. Lower is better."""
        densities, columns = self.score_samples(X), self.n_features_in_
        spreads = columns * (columns + 1) // 2 if self.covariance_type == "full" else columns
        n_parameters = self.n_components * (1 + columns + spreads) - 1
        return float(n_parameters * np.log(len(densities)) - 2 * densities.sum())

    def check_learned(self) -> None:
        shape = self.n_components, self.n_features_in_
        shapes = self.weights_.shape, self.means_.shape, self.covariances_.shape
        is_full = self.covariance_type == "full"
        require(
            shapes == (shape[:1], shape, shape + shape[1:] * is_full), "the mixture is misshapen"
        )
        variances = self.covariances_.diagonal(0, 1, 2) if is_full else self.covariances_
        require((self.weights_ > 0).all() and (variances > 0).all(), "the mixture is malformed")

    def _fit_full(self, points: Points, floor: Array) -> Self:
        start = self.weights_, self.means_, self.covariances_
        with progress.stage("Fitting the mixture"):
            found = full.fit(points, start, floor, self.max_iter, self.tol)
        self.weights_, self.means_, self.covariances_, self.lower_bounds_, self.converged_ = found
        self.n_iter_ = len(self.lower_bounds_)
        return self

    def _gaussians(self, rows: Array) -> DiagonalGaussians:
        dtype = np.float64 if rows.dtype == np.float64 else np.float32
        return DiagonalGaussians(
            self.weights_, self.means_, self.covariances_, dtype, _NEGLIGIBLE[dtype]
        )

    def _expect(self, points: Points) -> tuple[Array, float]:
        gaussians = self._gaussians(points.rows)

        def share(part: slice) -> tuple[Array, float]:
            weights = points.weights[part]
            sums, densities = gaussians.moments(
                points.rows[part], weights, np.zeros(len(weights), int), 1
            )
            return sums[0], (weights * densities).sum()

        moments, total = np.zeros((self.n_components, 1 + 2 * self.n_features_in_)), 0.0
        for sums, likelihood in parallel.imap(
            share, parallel.spans(len(points), _TASK_ROWS), self.n_jobs
        ):
            moments += sums
            total += likelihood
        self.means_ = gaussians.means.astype(np.float64)  # what the moments were measured from
        return moments, float(total / points.weights.sum())

    def _maximise(self, moments: Array, floor: Array | float) -> None:
        """New parameters from sums of standard scores under the present ones."""
        masses = moments[:, :1] + 1e-15 * moments[:, 0].sum()
        shifts, squares = np.hsplit(moments[:, 1:] / masses, 2)
        self.weights_ = masses[:, 0] / masses.sum()
        self.means_ = self.means_ + shifts * np.sqrt(self.covariances_)
        self.covariances_ = self.covariances_ * np.maximum(squares - shifts**2, 0) + floor

    def _apply(self, X: ArrayLike, answer: Callable[[Array, Array], Array]) -> Array:
        check_is_fitted(self, "lower_bounds_")
        rows = checked_points(self, X, None, "euclidean", reset=False).rows
        if self.covariance_type == "full":
            blocks = full.shares(rows, self.weights_, self.means_, self.covariances_)
            return np.concatenate([answer(*block) for block in blocks])
        gaussians = self._gaussians(rows)

        def answer_for(part: slice) -> Array:
            densities = np.empty(part.stop - part.start)
            dense = np.zeros((len(densities), self.n_components))
            for _, (owners, components, shares) in gaussians.blocks(rows[part], densities):
                dense[owners, components] = shares
            return answer(dense, densities)

        size = min(_TASK_ROWS, max(1, _SHARE_CELLS // self.n_components))
        parts = parallel.spans(len(rows), size)
        return np.concatenate(parallel.map_all(answer_for, parts, self.n_jobs))


def _hard_moments(points: Points, labels: Array, means: Array) -> Array:
    """The sums of (1, offset, offset²) of each cluster's own rows."""
    moments = np.zeros((len(means), 1 + 2 * means.shape[1]))
    for part in parallel.spans(len(points), _TASK_ROWS):
        offsets = points.rows[part] - means[labels[part]]
        terms = np.hstack([np.ones((len(offsets), 1)), offsets, offsets * offsets])
        moments += group_sums(terms, labels[part], len(means), points.weights[part])
    return moments
