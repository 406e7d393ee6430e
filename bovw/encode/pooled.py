"""A network's own pooled vector, beside the mean of its patches."""

import numpy as np

from bovw._core.errors import BovwError
from bovw._core.estimator import estimator
from bovw._core.registry import register
from bovw._core.schema import Array
from bovw.encode import layout
from bovw.encode.base import WordEncoder
from bovw.features.base import Features

_ZERO = 128  # of a learned descriptor's bytes


@register("pooled", "encoder")
@estimator
class Pooled(WordEncoder):
    """For ``Learned`` features: the pooled vector, then the patches' mean in each pyramid cell.

    It takes the arguments of :class:`WordEncoder` and :class:`Encoder`.
    Its words are only to look at.
    """

    @property
    def cell_length(self) -> int:
        return self.vocabulary_.descriptor_length_

    @property
    def level_lengths(self) -> list[int]:
        return [self.cell_length, *super().level_lengths]

    def encode(self, features: Features | Array) -> Array:
        """The vector of one image, of unit length: zero if it has no features."""
        features = self.vocabulary_.checked(features)
        if not len(features):
            return np.zeros(self.n_dimensions, np.float32)
        sums = np.matmul(*self._shares(features))
        return (np.append(self._pooled(features), sums) / np.sqrt(2)).astype(np.float32)

    def contributions(self, features: Features, weights: Array) -> Array:
        """The pooled vector's part is shared evenly, and then by each patch's lead along it."""
        shares, patches = self._shares(features)
        first, rest = weights[: self.cell_length], weights[self.cell_length :]
        by_mean = np.einsum(
            "cp,pd,cd->p", shares, patches, rest.reshape(len(shares), -1), optimize=True
        )
        leads = patches @ first / np.linalg.norm(patches, axis=1).clip(1)
        return (
            by_mean + (first @ self._pooled(features) + leads - leads.mean()) / len(leads)
        ) / np.sqrt(2)

    def _shares(self, features: Features) -> tuple[Array, Array]:
        """Each patch's weight in each cell, so that cells have one length; and the patches."""
        pieces, holdings = layout.pieces_of(features, self.pyramid)
        members = holdings @ np.eye(holdings.shape[1])[:, pieces]
        patches = features.descriptors - float(_ZERO)
        lengths = np.linalg.norm(members @ patches, axis=1, keepdims=True).clip(1)
        return members / lengths / np.sqrt(len(members)), patches

    def _pooled(self, features: Features) -> Array:
        if features.pooled is None:
            raise BovwError("only the learned extractor gives a pooled vector; use another encoder")
        return features.pooled
