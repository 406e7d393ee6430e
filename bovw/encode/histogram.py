"""Histograms of visual words (Csurka et al. 2004), with hard or soft assignment."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from bovw._core.errors import require
from bovw._core.estimator import estimator, learned
from bovw._core.registry import register
from bovw._core.schema import Array, Positive
from bovw._native.jit import kernel, read_only
from bovw.encode.base import WordEncoder
from bovw.features.corpus import Corpus

_UNWEIGHTED = np.empty(0)


@register("histogram", "encoder")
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
    is_nonnegative: ClassVar[bool] = True

    @property
    def cell_length(self) -> int:
        return self.vocabulary_.n_words_

    def check_learned(self) -> None:
        super().check_learned()
        fits = self.idf_ is None or self.idf_.shape == (len(self.words_),)
        require(fits, "the word weights have the wrong shape")

    def _learn_weights(self, corpus: Corpus) -> None:
        self.idf_ = self.vocabulary_.inverse_document_frequencies(corpus) if self.tfidf else None
        if self.vocabulary is None:
            self.vocabulary_.idf, self.vocabulary_.idf_ = self.tfidf, self.idf_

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
