"""Gaussians with full covariances, which scikit-learn fits and SciPy measures."""

from collections.abc import Iterator

import numpy as np
lazy from scipy import special, stats
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.mixture import GaussianMixture

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw._runtime.silence import ignoring
from bovw.cluster.points import Points

_BLOCK_CELLS = 1 << 22
_MAX_CELLS = 1 << 27  # of rows × components, or of all the covariances


def fit(
    points: Points, start: tuple[Array, Array, Array], floor: Array, max_iter: int, tol: float
) -> tuple[Array, Array, Array, Array, bool]:
    """From diagonal Gaussians to weights, means, covariances, likelihoods, and whether it ended."""
    weights, means, variances = start
    require(
        not np.ptp(points.weights), "full covariances take no weights; use covariance_type=diag"
    )
    n_cells = len(weights) * max(len(points), means.shape[1] ** 2)
    require(n_cells <= _MAX_CELLS, "this is too large for full covariances; use diag, or a sample")
    unit = np.sqrt(floor)  # in these units, scikit-learn's one floor suits every column
    mixture = GaussianMixture(
        len(weights),
        tol=tol,
        reg_covar=1,
        max_iter=max_iter,
        init_params="random_from_data",
        weights_init=weights,
        means_init=means / unit,
        precisions_init=np.array(list(map(np.diag, floor / variances))),
        random_state=0,
    )
    with ignoring(ConvergenceWarning, "Best performing initialization"):  # converged_ tells
        mixture.fit(points.rows / unit)
    bounds = np.array(mixture.lower_bounds_) - np.log(unit).sum()
    covariances = mixture.covariances_ * np.outer(unit, unit)
    return mixture.weights_, mixture.means_ * unit, covariances, bounds, bool(mixture.converged_)


def shares(
    rows: Array, weights: Array, means: Array, covariances: Array
) -> Iterator[tuple[Array, Array]]:
    """For each block of rows, each component's share of each, and their log-densities."""
    shapes = map(stats.Covariance.from_cholesky, np.linalg.cholesky(covariances))
    gaussians = list(map(stats.multivariate_normal, means, shapes, strict=True))
    for part in parallel.spans(len(rows), max(1, _BLOCK_CELLS // max(means.shape))):
        heights = np.column_stack([each.logpdf(rows[part]) for each in gaussians]) + np.log(weights)
        yield special.softmax(heights, axis=1), special.logsumexp(heights, axis=1)
