"""The base of the encoders that assign descriptors to their nearest words."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from bovw.cluster.base import find_centres
from bovw.cluster.kmeans import KMeans
from bovw.encode.base import Encoder
from bovw.errors import BovwWarning, require
from bovw.estimator import estimator, keyword
from bovw.schema import Array


@estimator
class WordEncoder(Encoder):
    """An encoder whose words are the centres of a clustering.

    Args:
        clusterer: What finds the words; a quick ``KMeans`` by default.
    """

    clusterer: BaseEstimator | None = keyword(None)

    def default_parts(self) -> dict[str, Any]:
        # A vocabulary gains little from the last percent of error, which is most of the time.
        return {"clusterer": KMeans(tol=5e-3, refine=False)}

    def _learn_words(self, points: Array) -> None:
        clusterer = self._new_part("clusterer")
        if self.metric_ == "hamming":
            takes_bits = "metric" in clusterer.get_params()
            require(takes_bits, f"{type(clusterer).__name__} cannot cluster bits; use KMeans")
            clusterer.set_params(metric="hamming")
        else:
            metric = getattr(clusterer, "metric", None)
            problem = f"descriptors go to words by Euclidean distance, so {metric} cannot find them"
            require(metric not in ("cosine", "hamming", "precomputed"), problem)
        with warnings.catch_warnings(action="ignore", category=BovwWarning):
            self.words_ = find_centres(clusterer, self.n_words, points)
        labels = getattr(clusterer, "labels_", np.arange(self.n_words))
        if (used := min(len(np.unique(labels)), len(self.words_))) < self.n_words:
            message = f"only {used:,} of {self.n_words:,} words are used: the descriptors repeat"
            warnings.warn(message, BovwWarning, stacklevel=2)
            self.words_ = np.resize(self.words_, (self.n_words, points.shape[1]))
