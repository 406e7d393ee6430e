"""Two ways to train one-against-the-rest machines, for a series of strengths C.

Both take a weight for each row, where zero holds the row out, and both scale the data to unit
variance, so that one range of C serves any vectors.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import sklearn
lazy from scipy import optimize
lazy from sklearn.svm import SVC

from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw.classify.compact import Vectors
from bovw.classify.kernels import compare

_BLOCK_ROWS, _BLOCK_CELLS = 256, 1 << 18  # at least
_HURRIED, _THOROUGH = {"maxiter": 40, "ftol": 1e-3}, {"maxiter": 200, "ftol": 1e-6}
_PRESSING = 0.1  # about this share of the rows lies within a margin


class Machines(NamedTuple):
    """A row of coefficients and an intercept for each machine, and its score for every row."""

    coefficients: Array
    intercepts: Array
    scores: Array


def dual_path(
    gram: Array, signs: Array, weights: Array, strengths: Sequence[float], n_jobs: int | None
) -> Iterator[Machines]:
    """scikit-learn's SVM on a Gram matrix. Coefficients weigh the rows. Strengths must fall."""
    used = np.flatnonzero(weights)
    kernel = gram[np.ix_(used, used)]
    variance = max(kernel.diagonal().mean() - kernel.mean(), 1e-12 * kernel.max(), 1e-300)
    kernel -= kernel.mean()  # libsvm keeps the matrix in float32
    kernel /= variance

    def solve(machine: int) -> Array:
        path = np.zeros((len(strengths), len(gram) + 1))
        for step, strength in enumerate(strengths):
            if step and (np.abs(path[step - 1, used]) <= strength * weights[used]).all():
                path[step] = path[step - 1]  # no row presses against the lower limit either
                continue
            svm = SVC(kernel="precomputed", C=strength, tol=1e-2, random_state=0)
            with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
                svm.fit(kernel, signs[used, machine], sample_weight=weights[used])
            path[step, used[svm.support_]], path[step, -1] = svm.dual_coef_[0], svm.intercept_[0]
        return path

    for solved in np.stack(list(parallel.imap(solve, range(signs.shape[1]), n_jobs)), axis=1):
        coefficients, intercepts = solved[:, :-1] / variance, solved[:, -1]
        scores = compare("linear", gram, coefficients, n_jobs) + intercepts
        yield Machines(coefficients, intercepts, scores)


def primal_path(
    vectors: Vectors,
    factors: Array,
    signs: Array,
    is_hurried: bool,
    weights: Array,
    strengths: Sequence[float],
    n_jobs: int | None,
) -> Iterator[Machines]:
    """Linear machines with squared hinge loss, by L-BFGS. Coefficients weigh the columns.

    liblinear would copy the vectors at four times their size; this reads them where they lie.
    Each column's products count ``factors`` times.
    """
    blocks = parallel.spans(len(vectors), max(_BLOCK_ROWS, _BLOCK_CELLS // vectors.shape[1]))
    n_jobs = n_jobs if len(blocks) > 1 else 1
    moments = parallel.imap(lambda rows: _moments(vectors[rows]), blocks, n_jobs)
    mean, squares = reduce(np.add, moments) / len(vectors)
    variance = max(factors @ (squares - mean**2), 1e-12 * factors @ squares, 1e-300)
    scales = np.sqrt(factors / variance)
    shape = signs.shape[1], vectors.shape[1] + 1
    # L-BFGS works in units of each column's curvature, so that a wide column hides no narrow one.
    spreads = np.append(np.maximum(squares - mean**2, 0) * scales**2, 1) * _PRESSING * weights.sum()

    def unpack(machines: Array) -> tuple[Array, Array]:
        coefficients = machines[:, :-1] * scales
        return coefficients.astype(vectors.dtype), machines[:, -1] - coefficients @ mean

    def objective(flat: Array, strength: float, units: Array) -> tuple[float, Array]:
        gradient = flat.reshape(shape) * units
        coefficients, intercepts = unpack(gradient)

        def share(rows: slice) -> tuple[float, Array, Array]:
            block = vectors[rows]
            shortfall = block @ coefficients.T  # in place from here, and in the vectors' precision
            shortfall += intercepts.astype(shortfall.dtype)
            shortfall *= signs[rows]
            np.subtract(1, shortfall, out=shortfall).clip(0, out=shortfall)
            pull = shortfall * (strength * weights[rows, None]).astype(shortfall.dtype)
            loss = float((pull * shortfall).sum()) / 2
            pull *= signs[rows]
            return loss, -(pull.T @ block), -(np.ones(len(pull), pull.dtype) @ pull)

        gradient[:, -1] = 0
        loss = (gradient**2).sum() / 2
        for block_loss, sums, slopes in parallel.imap(share, blocks, n_jobs):
            loss += block_loss
            gradient[:, :-1] += (sums - np.outer(slopes, mean)) * scales
            gradient[:, -1] += slopes
        return loss, (gradient * units).ravel()

    machines, path = np.zeros(shape), []
    options = {"maxcor": 5} | (_HURRIED if is_hurried else _THOROUGH)
    with parallel.serial_blas():
        for strength in reversed(strengths):  # the softest problem is the easiest start
            units = (1 + strength * spreads) ** -0.5
            start, settings = (machines / units).ravel(), (strength, units)
            found = optimize.minimize(objective, start, settings, "L-BFGS-B", True, options=options)
            machines = found.x.reshape(shape) * units
            path.append(unpack(machines))
    for coefficients, intercepts in reversed(path):
        scores = parallel.map_all(lambda rows, c=coefficients: vectors[rows] @ c.T, blocks, n_jobs)  # type: ignore[misc]
        yield Machines(coefficients, intercepts, np.concatenate(scores) + intercepts)


def _moments(block: Array) -> Array:
    sums = block.sum(axis=0, dtype=np.float64)
    return np.stack([sums, np.einsum("ij,ij->j", block, block, dtype=np.float64)])
