"""The base of the encoders that assign descriptors to their nearest words."""

import warnings
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator

from bovw._core.errors import BovwWarning
from bovw._core.estimator import estimator, keyword
from bovw._core.schema import Array
from bovw.cluster.base import find_centres
from bovw.cluster.kmeans import KMeans
from bovw.encode.base import Encoder
from bovw.neighbors.codebook import Codebook
from bovw.neighbors.grouped import GroupedCodebook

_PROBED_WORDS = 1024  # with fewer, choosing the groups costs as much as it saves


@estimator
class WordEncoder(Encoder):
    """An encoder whose words are the centres of a clustering.

    Args:
        clusterer: What finds the words; a quick ``KMeans`` by default.
        probe: Search only the groups of 32 words whose mean is within this many times the least
            squared distance. Under 1,024 words, with bits, or with None, all are searched.
    """

    clusterer: BaseEstimator | None = keyword(None)
    probe: Annotated[float, Field(ge=1, le=100)] | None = keyword(None)

    def default_parts(self) -> dict[str, Any]:
        # A vocabulary gains little from the last percent of error, which is most of the time.
        return {"clusterer": KMeans(tol=5e-3, refine=False)}

    def _learn_words(self, points: Array) -> None:
        clusterer = self._new_part("clusterer")
        with warnings.catch_warnings(action="ignore", category=BovwWarning):
            self.words_ = find_centres(clusterer, self.n_words, points, metric=self.metric_)
        labels = getattr(clusterer, "labels_", np.arange(self.n_words))
        if (used := min(len(np.unique(labels)), len(self.words_))) < self.n_words:
            message = f"only {used:,} of {self.n_words:,} words are used: the descriptors repeat"
            warnings.warn(message, BovwWarning, stacklevel=2)
            self.words_ = np.resize(self.words_, (self.n_words, points.shape[1]))

    def _codebook(self) -> Codebook:
        if (
            (probe := self.probe) is None
            or self.metric_ == "hamming"
            or len(self.words_) < _PROBED_WORDS
        ):
            return super()._codebook()
        return self._derived(
            f"probe {probe}", self.words_, lambda: GroupedCodebook(self.words_, probe)
        )
