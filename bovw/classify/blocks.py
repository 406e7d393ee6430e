"""How much each block of a vector, such as a channel or a pyramid level, should count."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, optimize, special

from bovw.classify.kernels import compare
from bovw.schema import Array

_ROWS_A_BLOCK, _MOST_ROWS = 500, 2000
_RIDGE = 0.05
_SHARPNESS = 10.0  # turns ridge regression's scores, from 0 to 1, into logits
_PRIOR = 1.0  # on the logarithms of the weights, against the summed loss of the rows
_ITERATIONS = 10


def weigh_blocks(
    vectors: Array,
    lengths: Sequence[int],
    targets: Array,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Array:
    """A factor for each block's dot products, chosen by leave-one-out cross-validation.

    Ridge regression stands in for the SVM, because its leave-one-out scores have a closed form.
    """
    rows = np.sort(rng.permutation(len(vectors))[: min(_ROWS_A_BLOCK * len(lengths), _MOST_ROWS)])
    grams, ends = [], np.cumsum(lengths)
    for start, end in zip(ends - lengths, ends, strict=True):
        block = vectors[:, start:end] if len(rows) == len(vectors) else vectors[rows, start:end]
        gram = compare("linear", block, None, n_jobs)
        grams.append(gram - gram.mean(axis=0) - gram.mean(axis=1)[:, None] + gram.mean())
    variances = np.array([gram.diagonal().mean() for gram in grams])
    # A block that does not vary, such as the colour of one grey, gets no say.
    units = np.where(variances > 1e-6 * variances.max(), variances, np.inf)
    truth = (targets[rows, None] == np.unique(targets)).astype(float)

    def objective(logs: Array) -> tuple[float, Array]:
        shares = special.softmax(logs)
        kernel = sum(gram * factor for gram, factor in zip(grams, shares / units, strict=True))
        loss, slope = _held_out_loss(np.asarray(kernel), truth)
        slopes = np.array([np.vdot(slope, gram) for gram in grams]) / units
        return loss + _PRIOR * float(logs @ logs) / 2, shares * (
            slopes - shares @ slopes
        ) + _PRIOR * logs

    options = {"maxiter": _ITERATIONS, "ftol": 1e-3}
    best = optimize.minimize(objective, np.zeros(len(grams)), (), "L-BFGS-B", True, options=options)
    return special.softmax(best.x) / units if variances.max() > 0 else np.ones(len(grams))


def _held_out_loss(kernel: Array, truth: Array) -> tuple[float, Array]:
    """The log-loss of leave-one-out ridge regression, and its gradient in the kernel."""
    inverse = linalg.inv(kernel + 1 + _RIDGE * np.eye(len(kernel)), check_finite=False)
    diagonal, duals = inverse.diagonal()[:, None], inverse @ truth
    logs = special.log_softmax(_SHARPNESS * (truth - duals / diagonal), axis=1)
    pull = _SHARPNESS * (np.exp(logs) - truth) / diagonal
    through_diagonal = (pull * duals / diagonal).sum(axis=1)
    slope = inverse @ pull @ duals.T - (inverse * through_diagonal) @ inverse
    return -(truth * logs).sum(), slope
