"""Histograms of visual words."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from bovw.encode.corpus import Corpus
from bovw.encode.vocabulary import WordEncoder
from bovw.errors import require
from bovw.estimator import estimator, learned
from bovw.features.base import Features
from bovw.schema import Array, Positive


@estimator
class Histogram(WordEncoder):
    """How often each visual word occurs, in each cell of a spatial pyramid.

    It also takes the arguments of :class:`WordEncoder` and :class:`Encoder`.

    Args:
        assignment: ``hard`` counts the nearest word; ``soft`` shares the count among several.
        n_neighbors: How many words share a soft count.
        softness: A word's share falls by e when its distance passes the nearest's by this share.
        tfidf: Weigh each word by how few training images have it.
        norm: ``l1``, ``l2``, ``sqrt`` (the square root of ``l1``), or ``none`` for counts.

    Attributes:
        idf_: Each word's weight, or None without ``tfidf``.
    """

    assignment: Literal["hard", "soft"] = "hard"
    n_neighbors: Annotated[int, Field(ge=2, le=32)] = 3
    softness: Positive = 0.2
    tfidf: bool = False
    norm: Literal["sqrt", "l1", "l2", "none"] = "sqrt"

    idf_: Array | None = learned()

    takes_bits: ClassVar[bool] = True

    @property
    def cell_length(self) -> int:
        return self.n_words

    def check_learned(self) -> None:
        super().check_learned()
        fits = self.idf_ is None or self.idf_.shape == (len(self.words_),)
        require(fits, "the word weights have the wrong shape")

    def _learn_weights(self, corpus: Corpus) -> None:
        self.idf_ = None
        if self.tfidf:
            n_images, having = 0, np.zeros(len(self.words_))
            for _, words in corpus.map(self._words_present, "Weighing words", self):
                having[words] += 1
                n_images += 1
            self.idf_ = 1 + np.log((1 + n_images) / (1 + having))

    def _words_present(self, features: Features) -> Array:
        return (
            np.unique(self.quantise(self.points(features))[0])
            if len(features)
            else np.empty(0, int)
        )

    def _votes(self, points: Array) -> tuple[Array, Array]:
        """The words that each point votes for, and each vote's weight: (votes, points)."""
        count = self.n_neighbors if self.assignment == "soft" else 1
        words, distances = (array.T.copy() for array in self.quantise(points, count))
        shares = np.exp((distances[0] - distances) / (self.softness * distances[0] + 1e-100))
        shares /= shares.sum(axis=0)
        return words, shares if self.idf_ is None else shares * self.idf_[words]

    def _pool(self, points: Array, groups: Array, n_groups: int) -> Array:
        words, votes = self._votes(points)
        slots = (groups * self.n_words + words).ravel()
        return np.bincount(slots, votes.ravel(), n_groups * self.n_words).reshape(n_groups, -1)

    def _respond(self, points: Array, groups: Array, weights: Array) -> Array:
        words, votes = self._votes(points)
        return (votes * weights[groups, words]).sum(axis=0)

    def _normalise(self, sums: Array) -> Array:
        if self.norm == "none":
            return sums
        scaled = sums / (np.linalg.norm(sums) if self.norm == "l2" else sums.sum())
        return np.sqrt(scaled) if self.norm == "sqrt" else scaled
