"""How much each block of a vector, such as a channel or a pyramid level, should count."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np
from scipy import linalg, special
lazy from scipy import optimize

from bovw._core.schema import Array
from bovw.classify.compact import Vectors
from bovw.classify.kernels import compare

_ROWS_A_BLOCK, _MOST_ROWS = 500, 2000
_RIDGE = 0.05
_SHARPNESS = 10.0  # turns ridge regression's scores, from 0 to 1, into logits
_PRIOR = 1.0  # on the logarithms of the weights, against the summed loss of the rows
_ITERATIONS = 10


class Blocks:
    """Vectors whose columns are cut into blocks."""

    def __init__(self, vectors: Vectors, lengths: Sequence[int], n_jobs: int | None) -> None:
        self._vectors, self._n_jobs = vectors, n_jobs
        self._columns = [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]
        is_small = len(vectors) <= _MOST_ROWS and len(lengths) > 1
        # Kept if they are small, so that weighing and training share them.
        self._grams = list(self._products(slice(None))) if is_small else None

    def weigh(self, targets: Array, rng: np.random.Generator) -> Array:
        """A factor for each block's dot products, chosen by leave-one-out cross-validation."""
        if len(self._columns) == 1:
            return np.ones(1)
        size = min(_ROWS_A_BLOCK * len(self._columns), _MOST_ROWS)
        rows = np.sort(rng.permutation(len(targets))[:size])
        if self._grams:
            grams = [gram[np.ix_(rows, rows)] for gram in self._grams]
        else:
            grams = list(self._products(rows))
        for gram in grams:
            gram -= gram.mean(axis=0) + gram.mean(axis=1)[:, None] - gram.mean()
        return _weights(grams, targets[rows])

    def gram(self, weights: Array) -> Array:
        """The dot products of all pairs of rows, with a factor for each block."""
        total = np.zeros((len(self._vectors),) * 2)
        grams = map(np.copy, self._grams) if self._grams else self._products(slice(None))
        for weight, products in zip(weights, grams, strict=True):
            total += np.multiply(products, weight, out=products)
        return total

    def _products(self, rows: Array | slice) -> Iterator[Array]:
        for columns in self._columns:
            yield compare("linear", self._vectors[rows, columns], None, self._n_jobs)


def _weights(grams: list[Array], targets: Array) -> Array:
    """Ridge regression stands in for the SVM: its leave-one-out scores have a closed form."""
    variances = np.array([gram.diagonal().mean() for gram in grams])
    # A block that does not vary, such as the colour of one grey, gets no say.
    units = np.where(variances > 1e-6 * variances.max(), variances, np.inf)
    truth = (targets[:, None] == np.unique(targets)).astype(float)

    def objective(logs: Array) -> tuple[float, Array]:
        shares = special.softmax(logs)
        kernel = sum(gram * factor for gram, factor in zip(grams, shares / units, strict=True))
        loss, slope = _held_out_loss(np.asarray(kernel), truth)
        slopes = np.array([np.vdot(slope, gram) for gram in grams]) / units
        gradient = shares * (slopes - shares @ slopes) + _PRIOR * logs
        return loss + _PRIOR * float(logs @ logs) / 2, gradient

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
