"""Improved Fisher vectors (Perronnin, Sánchez and Mensink 2010)."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from bovw._core.errors import require
from bovw._core.estimator import estimator, keyword
from bovw._core.registry import register
from bovw._core.schema import Array, Positive
from bovw.cluster import GaussianMixture
from bovw.cluster.mixture.diagonal import DiagonalGaussians
from bovw.encode.base import Encoder, powered_units
from bovw.vocabulary.vocabulary import Vocabulary, WordCount

# A vocabulary gains little from full convergence, and the floor keeps flat patches in bounds.
_MIXTURE: dict[str, Any] = {"max_iter": 20, "tol": 0.02, "min_variance": 1e-3}


@register("fisher", "encoder")
@estimator
class Fisher(Encoder):
    """How an image's descriptors would shift each Gaussian's mean and spread.

    Each word is a Gaussian. It also takes the arguments of :class:`Encoder`.

    Args:
        power: Raise each entry to this power, keeping its sign, before each cell is normalised.
        min_share: Pass over a Gaussian whose share of a descriptor is under this of the largest.
    """

    n_words: WordCount = 64
    power: Positive = 0.5
    min_share: Annotated[float, Field(gt=0, le=1)] = keyword(1e-4)

    @property
    def mixture_(self) -> Any:
        """The fitted :class:`bovw.cluster.GaussianMixture`, whose means are the words."""
        return self.vocabulary_.mixture_

    @property
    def cell_length(self) -> int:
        return 2 * self.words_.size

    def check_learned(self) -> None:
        super().check_learned()
        require(
            self.mixture_ is not None, "Fisher vectors need Gaussians; make the vocabulary for them"
        )

    def new_vocabulary(self) -> Vocabulary:
        return super().new_vocabulary().set_params(clusterer=GaussianMixture(**_MIXTURE))

    def _pool(self, points: Array, groups: Array, n_groups: int) -> Array:
        moments, _ = self._gaussians().moments(points, np.ones(len(points)), groups, n_groups)
        gradients = moments[..., 1:]
        gradients[..., points.shape[1] :] -= moments[..., :1]
        return (gradients * self._scales()).reshape(n_groups, -1)

    def _respond(self, points: Array, groups: Array, weights: Array) -> Array:
        scaled = weights.reshape(len(weights), len(self.words_), -1) * self._scales()
        constant = -scaled[..., points.shape[1] :].sum(axis=2, keepdims=True)
        return self._gaussians().responses(points, groups, np.concatenate([constant, scaled], 2))

    def _normalise(self, sums: Array) -> Array:
        return powered_units(sums, self.power)

    def _scales(self) -> Array:
        """The inverse square root of the Fisher information, for means and then for spreads."""
        information = np.outer(self.mixture_.weights_, [1, 2])
        return np.repeat(information**-0.5, self.words_.shape[1], axis=1).astype(np.float32)

    def _gaussians(self) -> DiagonalGaussians:
        parameters = self.mixture_.weights_, self.mixture_.means_, self.mixture_.covariances_
        return self._derived(
            "gaussians",
            self.words_,
            lambda: DiagonalGaussians(*parameters, np.float32, self.min_share),
        )
