"""The base of the encoders that assign descriptors to their nearest words."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from bovw.cluster import KMeans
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
        takes, name = clusterer.get_params(), type(clusterer).__name__
        require("n_clusters" in takes, f"{name} has no n_clusters, so it cannot make a vocabulary")
        clusterer.set_params(n_clusters=self.n_words)
        if self.metric_ == "hamming":
            require("metric" in takes, f"{name} cannot cluster bits; use bovw.cluster.KMeans")
            clusterer.set_params(metric="hamming")
        with warnings.catch_warnings(action="ignore", category=BovwWarning):
            labels = clusterer.fit_predict(points)
        require(hasattr(clusterer, "cluster_centers_"), f"{name} has no centres to serve as words")
        if (used := len(np.unique(labels))) < self.n_words:
            message = f"only {used:,} of {self.n_words:,} words are used: the descriptors repeat"
            warnings.warn(message, BovwWarning, stacklevel=2)
        self.words_ = clusterer.cluster_centers_
