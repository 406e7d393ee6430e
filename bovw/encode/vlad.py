"""VLAD (Jégou et al. 2010), with intra-normalisation (Arandjelović and Zisserman 2013)."""

import numpy as np

from bovw._core.estimator import estimator
from bovw._core.registry import register
from bovw._core.schema import Array, Positive
from bovw.cluster.points import group_sums
from bovw.encode.base import WordEncoder, powered_units
from bovw.vocabulary.vocabulary import WordCount

_PULL = 0.3


@register("vlad", "encoder")
@estimator
class VLAD(WordEncoder):
    """For each word, the summed offset of its descriptors from it, scaled to unit length.

    It also takes the arguments of :class:`WordEncoder` and :class:`Encoder`.

    Args:
        power: Raise each entry to this power first, keeping its sign.
    """

    n_words: WordCount = 256
    power: Positive = 0.5

    @property
    def cell_length(self) -> int:
        return self.words_.size

    def _pool(self, points: Array, groups: Array, n_groups: int) -> Array:
        words, offsets = self._offsets(points)
        sums = group_sums(offsets, groups * len(self.words_) + words, n_groups * len(self.words_))
        return sums.reshape(n_groups, -1)

    def _respond(self, points: Array, groups: Array, weights: Array) -> Array:
        words, offsets = self._offsets(points)
        return np.einsum(
            "ij,ij->i", offsets, weights.reshape(-1, *self.words_.shape)[groups, words]
        )

    def _normalise(self, sums: Array) -> Array:
        return powered_units(sums.reshape(-1, self.words_.shape[1]), self.power)

    def _offsets(self, points: Array) -> tuple[Array, Array]:
        words, anchors = self.quantise(points)[0][:, 0], self.words_.astype(np.float32)
        if (self.vocabulary_.source_ or "").startswith("learned"):
            # A class can have a network's word to itself, and its offsets from that one cancel.
            anchors += _PULL * (anchors.mean(axis=0) - anchors)
        return words, points - anchors[words]
