"""Histograms of visual words."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from bovw._core.errors import require
from bovw._core.estimator import estimator, learned
from bovw._core.schema import Array, Positive
from bovw._native.jit import kernel, read_only
from bovw.encode.corpus import Corpus
from bovw.encode.vocabulary import WordEncoder
from bovw.features.base import Features

_UNWEIGHTED = np.empty(0)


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
        if not len(features):
            return np.empty(0, int)
        return np.unique(self.quantise(self.points(features))[0])

    def _vote(self, points: Array, groups: Array, n_groups: int) -> tuple[Array, Array, Array]:
        """Each point's words and its votes for them, (points, votes); and each group's sums."""
        words, votes = self.quantise(points, self.n_neighbors if self.assignment == "soft" else 1)
        sums = np.zeros((n_groups, len(self.words_)))
        weights = _UNWEIGHTED if self.idf_ is None else self.idf_
        _cast_votes(words, votes, float(self.softness), read_only(weights), groups, sums)
        return words, votes, sums

    def _pool(self, points: Array, groups: Array, n_groups: int) -> Array:
        return self._vote(points, groups, n_groups)[2]

    def _respond(self, points: Array, groups: Array, weights: Array) -> Array:
        words, votes, _ = self._vote(points, groups, len(weights))
        return (votes * weights[groups[:, None], words]).sum(axis=1)

    def _normalise(self, sums: Array) -> Array:
        if self.norm == "none":
            return sums
        scale = 1 / (np.linalg.norm(sums) if self.norm == "l2" else sums.sum())
        scaled = np.multiply(sums, scale, dtype=np.float32)
        return np.sqrt(scaled, out=scaled) if self.norm == "sqrt" else scaled


@kernel
def _cast_votes(
    words: Array, votes: Array, softness: float, weights: Array, groups: Array, sums: Array
) -> None:
    """Turn the distances in ``votes`` into votes, and add those to ``sums``."""
    for point in range(len(words)):
        nearest, total = votes[point, 0], 1.0
        votes[point, 0] = 1
        for rank in range(1, words.shape[1]):
            excess = (votes[point, rank] - nearest) / (softness * nearest + 1e-100)
            votes[point, rank] = np.exp(-excess)
            total += votes[point, rank]
        for rank in range(words.shape[1]):
            word = np.uint32(words[point, rank])
            votes[point, rank] *= (weights[word] if len(weights) else 1) / total
            sums[np.uint64(groups[point]), word] += votes[point, rank]
