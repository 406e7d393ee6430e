"""Whether an image is like the training images at all, by its nearest ones (Sun et al. 2022)."""

from typing import Self

import numpy as np
from scipy import special

from bovw._core.errors import require
from bovw._core.estimator import Estimator, estimator, learned
from bovw._core.registry import register
from bovw._core.schema import Array
from bovw.classify.compact import Vectors
from bovw.encode.sketch import CODE_LENGTH, code_of, similarities

MARKED_SHARE = 0.03

_MOST_CODES, _MOST_HELD_OUT, _NEIGHBOURS = 4000, 500, 2
_A_COPY, _ENOUGH_FOR_A_QUANTILE = 0.93, 100


@register("familiarity")
@estimator
class Familiarity(Estimator):
    """Short codes of the training vectors, and the likeness below which an image is unfamiliar."""

    codes_: Array = learned()
    least_: float = learned()

    def fit(self, vectors: Vectors, rows: Array) -> Self:
        """Set the threshold on some of these rows, each left out in its turn with its copies."""
        rows = np.random.default_rng(0).permutation(rows)[:_MOST_CODES]
        self.codes_ = np.array([code_of(vectors[row : row + 1][0]) for row in rows.tolist()])
        held = [self._likeness(code, _A_COPY) for code in self.codes_[:_MOST_HELD_OUT]]
        if len(held) >= _ENOUGH_FOR_A_QUANTILE:
            self.least_ = float(np.quantile(held, MARKED_SHARE))
        else:  # by Student's interval of prediction
            margin = special.stdtrit(len(held) - 1, MARKED_SHARE) * np.sqrt(1 + 1 / len(held))
            self.least_ = float(np.mean(held) + margin * np.std(held, ddof=1))
        return self

    def is_unfamiliar(self, vectors: Array) -> Array:
        return np.array([self._likeness(code_of(vector)) < self.least_ for vector in vectors])

    def check_learned(self) -> None:
        is_sound = self.codes_.dtype == np.int8 and self.codes_.shape[1:] == (CODE_LENGTH,)
        require(is_sound and len(self.codes_), "its codes of training images are misshapen")

    def _likeness(self, code: Array, below: float = np.inf) -> float:
        mean = self._derived("mean", self.codes_, lambda: self.codes_.mean(axis=0))
        found = np.sort(similarities(self.codes_, code, mean))
        nearest = found[: max(1, min(len(found) - (below < 1), found.searchsorted(below)))]
        if below < 1 and len(nearest) < len(found) / 4:  # those were its class, and no copies
            nearest = found[:-1]
        return float(nearest[-_NEIGHBOURS:].mean())
