"""Two ways to train one-against-the-rest machines, for a series of strengths C.

Both take a weight for each row, where zero holds the row out, and both scale the data to unit
variance, so that one range of C serves any vectors.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import sklearn
from scipy import optimize
from sklearn.svm import SVC

from bovw import parallel
from bovw.classify.compact import Vectors
from bovw.classify.kernels import compare
from bovw.schema import Array

_BLOCK_ROWS, _BLOCK_CELLS = 256, 1 << 18  # at least
_PRIMAL_ITERATIONS = 40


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
    # An intercept moves every row's score at once, so it takes smaller steps than a coefficient.
    intercept_unit = 1 / np.sqrt(min(vectors.shape[1], 100))

    def unpack(flat: Array) -> tuple[Array, Array]:
        coefficients = flat.reshape(shape)[:, :-1] * scales
        intercepts = flat.reshape(shape)[:, -1] * intercept_unit - coefficients @ mean
        return coefficients.astype(vectors.dtype), intercepts

    def objective(flat: Array, strength: float) -> tuple[float, Array]:
        coefficients, intercepts = unpack(flat)

        def share(rows: slice) -> tuple[float, Array, Array]:
            block = vectors[rows]
            scores = block @ coefficients.T + intercepts
            shortfall = np.maximum(1 - signs[rows] * scores, 0)
            pull = strength * weights[rows, None] * shortfall
            slope = -pull * signs[rows]
            sums = slope.T.astype(vectors.dtype) @ block
            return (pull * shortfall).sum() / 2, sums, slope.sum(axis=0)

        gradient = flat.reshape(shape).copy()
        gradient[:, -1] = 0
        loss = (gradient**2).sum() / 2
        for block_loss, sums, slopes in parallel.imap(share, blocks, n_jobs):
            loss += block_loss
            gradient[:, :-1] += (sums - np.outer(slopes, mean)) * scales
            gradient[:, -1] += slopes * intercept_unit
        return loss, gradient.ravel()

    flat, path = np.zeros(shape).ravel(), []
    options = {"maxiter": _PRIMAL_ITERATIONS, "ftol": 1e-3, "maxcor": 5}
    with parallel.serial_blas():
        for strength in reversed(strengths):  # the softest problem is the easiest start
            flat = optimize.minimize(objective, flat, strength, "L-BFGS-B", True, options=options).x
            path.append(unpack(flat))
    for coefficients, intercepts in reversed(path):
        scores = parallel.map_all(lambda rows, c=coefficients: vectors[rows] @ c.T, blocks, n_jobs)  # type: ignore[misc]
        yield Machines(coefficients, intercepts, np.concatenate(scores) + intercepts)


def _moments(block: Array) -> Array:
    sums = block.sum(axis=0, dtype=np.float64)
    return np.stack([sums, np.einsum("ij,ij->j", block, block, dtype=np.float64)])
