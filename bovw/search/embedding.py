"""Hamming embedding (Jégou, Douze and Schmid 2008): a signature places a descriptor in its word."""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import hadamard

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw.features.base import Features
from bovw.vocabulary.vocabulary import Vocabulary

SIGNATURE_BITS = 128


class HammingEmbedding(NamedTuple):
    vocabulary: Vocabulary
    axes: Array  # (coordinates, SIGNATURE_BITS) of int8: products of bytes are exact

    @classmethod
    def of(cls, vocabulary: Vocabulary, seed: int) -> Self:
        rng, length = np.random.default_rng(seed), _coordinates(vocabulary)
        if length == SIGNATURE_BITS:
            signs = rng.choice(np.array([-1, 1], np.int8), (length, 1))
            return cls(vocabulary, rng.permutation(hadamard(length, np.int8)) * signs)
        # A tight frame: as near to orthogonal as that many axes can be, in any number of columns.
        left, _, right = np.linalg.svd(rng.normal(size=(length, SIGNATURE_BITS)), False)
        axes = left @ right
        return cls(vocabulary, np.rint(127 * axes / np.abs(axes).max()).astype(np.int8))

    def quantise(self, features: Features, count: int, n_jobs: int | None) -> tuple[Array, Array]:
        """Each descriptor's ``count`` words, and its signature in each: two uint64.

        A signature holds the signs of the descriptor's offset from the word, along fixed axes.
        """
        if not len(features):
            return np.empty((0, count), np.int32), np.empty((0, count, 2), np.uint64)
        points = self.vocabulary.points(features)
        words = self.vocabulary.nearest(points, count, n_jobs=n_jobs)[0]
        own, centres = points[:, None], self.vocabulary.centers_[words]
        if self.vocabulary.metric_ == "hamming":
            own, centres = np.unpackbits(own, axis=2), np.unpackbits(centres, axis=2)
        offsets = np.subtract(own, centres, dtype=np.float32).reshape(words.size, -1)
        bits = np.packbits(offsets @ self.axes.astype(np.float32) > 0, axis=1)
        return words, bits.view("<u8").reshape(*words.shape, 2)

    def check(self) -> None:
        shape = _coordinates(self.vocabulary), SIGNATURE_BITS
        require(self.axes.shape == shape, "the axes of its signatures are misshapen")


def _coordinates(vocabulary: Vocabulary) -> int:
    return vocabulary.centers_.shape[1] * (8 if vocabulary.metric_ == "hamming" else 1)
