"""A large vocabulary, and the signature that places a descriptor within its word."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import hadamard

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw.cluster.hierarchy.divisive import HierarchicalKMeans
from bovw.features.base import Features
from bovw.neighbors.tree import Tree

SIGNATURE_BITS = 128
MAX_WORDS = 1 << 20

_FEATURES_PER_WORD, _USUAL_WORDS = 24, 1 << 16
_LONGEST_LIST = 256  # features a word, on average, past which the vocabulary grows again
_FEWEST_SAMPLED_PER_WORD, _MOST_SAMPLED = 8, _FEATURES_PER_WORD * _USUAL_WORDS


def words_for(n_features: int) -> int:
    """The size of vocabulary that suits a collection."""
    usual = min(n_features // _FEATURES_PER_WORD, _USUAL_WORDS)
    return max(1, usual, min(n_features // _LONGEST_LIST, MAX_WORDS))


def sample_for(n_words: int) -> int:
    """How many descriptors are enough to learn that many words from."""
    return max(_FEWEST_SAMPLED_PER_WORD * n_words, _MOST_SAMPLED)


class Vocabulary(NamedTuple):
    tree: Tree
    projection: Array  # (coordinates, SIGNATURE_BITS) of ±1: products of bytes are exact

    @classmethod
    def learn(cls, sample: Features, n_words: int, seed: int, n_jobs: int | None) -> Self:
        rng, rows = np.random.default_rng(seed), sample.descriptors
        # Halving would make a deep tree, and cost a fit for every word.
        branching: Any = "auto" if n_words > 256 else 256
        method = HierarchicalKMeans(n_words, branching, metric=sample.metric)
        tree = method.set_params(random_state=seed, n_jobs=n_jobs).fit(rows).tree_
        if rows.dtype == np.uint8:
            tree = tree._replace(centres=np.rint(tree.centres).astype(np.uint8))
        length = rows.shape[1] * (8 if sample.metric == "hamming" else 1)
        axes = np.resize(hadamard(SIGNATURE_BITS, np.int8), (length, SIGNATURE_BITS))
        signs = rng.choice(np.array([-1, 1], np.int8), (length, 1))
        return cls(tree, rng.permutation(axes) * signs)

    def quantise(self, descriptors: Array, count: int, n_jobs: int | None) -> tuple[Array, Array]:
        """Each descriptor's ``count`` words, and its signature in each: two uint64.

        A signature holds the signs of the descriptor's offset from the word, along fixed axes.
        """
        if not len(descriptors):
            return np.empty((0, count), np.int32), np.empty((0, count, 2), np.uint64)
        words = self.tree.nearest(descriptors, count, n_jobs)[0]
        own, centres = descriptors[:, None], self.tree.centres[words]
        if self.tree.metric == "hamming":
            own, centres = np.unpackbits(own, axis=2), np.unpackbits(centres, axis=2)
        offsets = np.subtract(own, centres, dtype=np.float32).reshape(words.size, -1)
        bits = np.packbits(offsets @ self.projection.astype(np.float32) > 0, axis=1)
        return words, bits.view("<u8").reshape(*words.shape, 2)

    def check(self) -> None:
        self.tree.check()
        centres, is_bits = self.tree.centres, self.tree.metric == "hamming"
        shape = centres.shape[1] * (8 if is_bits else 1), SIGNATURE_BITS
        is_typed = centres.dtype == np.uint8 or (centres.dtype == np.float32 and not is_bits)
        require(self.projection.shape == shape and is_typed, "the vocabulary is misshapen")
