"""The default classifier: support vector machines that tune and calibrate themselves."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from bovw._core import progress
from bovw._core.errors import require
from bovw._core.estimator import Estimator, estimator, generator, keyword, learned
from bovw._core.registry import register
from bovw._core.schema import Array, Jobs, Positive, Seed
from bovw._runtime import parallel
from bovw.classify.blocks import Blocks
from bovw.classify.calibration import Calibration, calibrate
from bovw.classify.compact import CompactVectors
from bovw.classify.folds import deal_folds
from bovw.classify.kernels import Kernel, compare
from bovw.classify.solvers import Machines, dual_path, primal_path

MAX_LINEAR_GRAM_ROWS = 8_000  # past this, a linear machine works on the vectors instead
MAX_KERNEL_ROWS = 20_000

_STRENGTHS = (64.0, 16.0, 4.0, 1.0, 0.25)
_HURRIED_STRENGTHS = (8.0, 1.0)
_AMPLE_CELLS = 1 << 23  # past this, passes over the vectors are dear, and fewer are made
_FEW_ROWS = 1000
_ROWS_A_COLUMN = 8  # with more, the vectors are far smaller than their Gram matrix

type Path = Callable[[Array, Sequence[float]], Iterator[Machines]]


@register("svm", "classifier")
@estimator
class SVM(ClassifierMixin, Estimator):
    """One machine a class against the rest, with calibrated probabilities.

    Args:
        kernel: ``linear``, or for histograms ``chi2`` (exponential) or ``intersection``.
        C: The cost of a mistake, for vectors scaled to unit variance; ``auto`` cross-validates.
        balanced: Every class counts alike, in the probabilities too. Otherwise every row does.
        weigh_blocks: With the linear kernel, cross-validate how much each channel and each
            pyramid level counts.
        random_state: The seed of the folds.
        n_jobs: Threads to use; all cores by default.

    Attributes:
        classes_: The labels, sorted.
        C_: The strength in use.
        coef_: A row a class: weights of the columns, or of the support vectors.
        intercept_: One a class. The probabilities are the softmax of the scores.
        support_vectors_: None for the linear kernel.
    """

    kernel: Kernel = "linear"
    C: Positive | Literal["auto"] = "auto"
    balanced: bool = True
    weigh_blocks: bool = False
    random_state: Seed = keyword(None)
    n_jobs: Jobs = keyword(None)

    classes_: Array = learned()
    C_: float = learned()
    coef_: Array = learned()
    intercept_: Array = learned()
    support_vectors_: Array | None = learned()
    block_weights_: Array = learned()
    bandwidth_: float = learned()
    n_features_in_: int = learned()

    def fit(
        self, X: ArrayLike | CompactVectors, y: ArrayLike, block_lengths: Sequence[int] = ()
    ) -> Self:
        """Choose the strength and the calibration on held-out rows, then train on all.

        ``block_lengths`` cuts the columns into the blocks that ``weigh_blocks`` weighs.
        """
        self.check_settings()
        vectors: Any
        if isinstance(X, CompactVectors) and self._is_primal(*X.shape):
            vectors, y, self.n_features_in_ = X, np.asarray(y), X.shape[1]
        else:
            vectors, y = validate_data(self, X, y, dtype=[np.float64, np.float32], order="C")
        self._check_signs(vectors)
        check_classification_targets(y)
        self.classes_, targets = np.unique(y, return_inverse=True)
        require(len(self.classes_) > 1, "there is only one class; a classifier needs two or more")
        is_primal = self._is_primal(*vectors.shape)
        require(
            is_primal or len(vectors) <= MAX_KERNEL_ROWS,
            f"the {self.kernel} kernel takes up to {MAX_KERNEL_ROWS:,} images; use the linear one",
        )
        signs = np.where(targets[:, None] == np.arange(len(self.classes_)), 1, -1).astype(np.int8)
        signs = signs[:, 1:] if len(self.classes_) == 2 else signs
        weights = compute_sample_weight("balanced" if self.balanced else None, targets)
        rng = generator(self.random_state)
        folds = deal_folds(targets, 5 if len(targets) <= _FEW_ROWS else 3, rng)
        is_hurried = is_primal and math.prod(vectors.shape) > _AMPLE_CELLS
        folds = folds[: 1 if is_hurried else None]

        is_weighed = self.weigh_blocks and self.kernel == "linear" and len(block_lengths) > 1
        lengths = list(block_lengths) if is_weighed else [vectors.shape[1]]
        require(sum(lengths) == vectors.shape[1], "the blocks must cover the columns")

        stage = progress.stage("Training the classifier", len(folds) + 1)
        with stage as advance, parallel.serial_blas():
            is_dual = self.kernel == "linear" and not is_primal
            is_plain = self.kernel == "linear" and not isinstance(vectors, CompactVectors)
            vectors, origin = _near_origin(vectors) if is_plain else (vectors, 0)
            blocks = Blocks(vectors, lengths, self.n_jobs)
            self.bandwidth_, self.block_weights_ = 1.0, blocks.weigh(targets, rng)
            factors, self.support_vectors_ = np.repeat(self.block_weights_, lengths), None
            if is_primal:
                path = partial(primal_path, vectors, factors, signs, is_hurried, n_jobs=self.n_jobs)
            else:
                gram = blocks.gram(self.block_weights_) if is_dual else self._gram(vectors)
                path = partial(dual_path, gram, signs, n_jobs=self.n_jobs)
            strengths = _HURRIED_STRENGTHS if is_hurried else _STRENGTHS
            self.C_, calibration = self._tune(path, strengths, targets, weights, folds, advance)
            coefficients, intercepts, _ = next(path(weights, [self.C_]))
            if is_dual:  # from weights of the rows to weights of the columns
                coefficients = coefficients.astype(vectors.dtype) @ vectors * factors
            elif not is_primal:
                is_support = coefficients.any(axis=0)
                self.support_vectors_ = vectors[is_support]
                coefficients = coefficients[:, is_support]
        intercepts = intercepts - (coefficients * origin).sum(axis=1)
        self.coef_ = (calibration.sharpness * _per_class(coefficients.T).T).astype(vectors.dtype)
        self.intercept_ = calibration.sharpness * _per_class(intercepts) + calibration.offsets
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """A score for each class or, with two classes, the log-odds of the second."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: ArrayLike) -> Array:
        """The probability of each class, in the order of ``classes_``."""
        return special.softmax(self._scores(X), axis=1)

    def predict(self, X: ArrayLike) -> Array:
        """The most probable class."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def slopes(self, vector: Array) -> Array:
        """How ``decision_function`` changes with each column at one vector: a row an output."""
        slopes, support = self.coef_.astype(np.float64), self.support_vectors_
        if support is not None and self.kernel == "intersection":
            slopes = slopes @ (np.minimum(support, vector) / np.maximum(vector, 1e-30))
        elif support is not None:
            likeness = self._similarities(
                compare("chi2", vector[None].astype(support.dtype), support, 1)
            )
            derivatives = 1 - (2 * support / (support + vector + 1e-30)) ** 2
            slopes = slopes * likeness / -self.bandwidth_ @ derivatives
        return slopes[1:] - slopes[:1] if len(self.classes_) == 2 else slopes

    def check_learned(self) -> None:
        support, n_inputs = self.support_vectors_, self.n_features_in_
        require((support is None) == (self.kernel == "linear"), "support vectors are amiss")
        if support is not None:
            require(support.shape[1:] == (n_inputs,), "the support vectors have the wrong shape")
            n_inputs = len(support)
        shapes = self.coef_.shape, self.intercept_.shape, self.classes_.shape
        expected = (self.classes_.size, n_inputs), (self.classes_.size,), (self.classes_.size,)
        require(shapes == expected and self.bandwidth_ > 0, "the weights do not match the classes")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.kernel != "linear"
        return tags

    def _is_primal(self, n_rows: int, n_columns: int) -> bool:
        is_tall = n_rows > max(_FEW_ROWS, _ROWS_A_COLUMN * n_columns)
        return self.kernel == "linear" and (is_tall or n_rows > MAX_LINEAR_GRAM_ROWS)

    def _check_signs(self, vectors: Array) -> None:
        if self.kernel != "linear":
            check_non_negative(vectors, f"the {self.kernel} kernel, which is for histograms")

    def _gram(self, vectors: Array) -> Array:
        values = compare(self.kernel, vectors, None, self.n_jobs)
        if self.kernel == "chi2":
            self.bandwidth_ = float(values.mean()) or 1.0
        return self._similarities(values)

    def _similarities(self, values: Array) -> Array:
        return np.exp(values / -self.bandwidth_) if self.kernel == "chi2" else values

    def _tune(
        self,
        path: Path,
        candidates: Sequence[float],
        targets: Array,
        weights: Array,
        folds: list[Array],
        advance: progress.Advance,
    ) -> tuple[float, Calibration]:
        """The strength whose calibrated held-out probabilities are best, and that calibration."""
        strengths = candidates if isinstance(self.C, str) else (float(self.C),)
        scores = np.zeros((len(strengths), len(targets), len(self.classes_)))
        is_held = np.zeros(len(targets), bool)
        for fold in folds:
            is_held |= fold
            for step, machines in enumerate(path(weights * ~fold, strengths)):
                scores[step, fold] = _per_class(machines.scores[fold])
            advance()
        fits = [calibrate(each[is_held], targets[is_held], weights[is_held]) for each in scores]
        best = min(range(len(fits)), key=lambda step: fits[step].loss)
        return strengths[best], fits[best]

    def _scores(self, X: ArrayLike) -> Array:
        check_is_fitted(self, "coef_")
        inputs = validate_data(self, X, reset=False, dtype=[np.float64, np.float32], order="C")
        self._check_signs(inputs)
        if self.support_vectors_ is not None:
            support = self.support_vectors_.astype(inputs.dtype, copy=False)
            inputs = self._similarities(compare(self.kernel, inputs, support, self.n_jobs))
        return compare("linear", inputs, self.coef_, self.n_jobs) + self.intercept_


def _per_class(values: Array) -> Array:
    """Two classes have one machine, on the last axis; each takes half of its say."""
    return np.concatenate([-values, values], axis=-1) / 2 if values.shape[-1] == 1 else values


def _near_origin(vectors: Array) -> tuple[Array, Array | int]:
    """The vectors, and what was taken from them: far out, products would lose their differences."""
    mean = vectors.mean(axis=0)
    variance = np.einsum("ij,ij->i", vectors, vectors).mean() - mean @ mean
    return (vectors, 0) if mean @ mean < 100 * variance else (vectors - mean, mean)
