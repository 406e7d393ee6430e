"""Encoding many images, each by the encoders of all its channels."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from bovw._core.errors import BovwWarning
from bovw._core.schema import Array
from bovw.encode.corpus import Corpus
from bovw.features.base import Features


class _Encodes(Protocol):
    @property
    def n_dimensions(self) -> int: ...

    def encode(self, features: Features) -> Array: ...


def join(parts: Sequence[Array]) -> Array:
    """The channels' vectors as one, which has unit length if they do."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts) * np.float32(len(parts) ** -0.5)


def warn_of_blank(name: str) -> None:
    warnings.warn(f"{name} has no features, so its vector is zero", BovwWarning, stacklevel=3)


def stream_vectors(
    encoders: Sequence[_Encodes], corpora: Sequence[Corpus]
) -> Iterator[tuple[int, Array]]:
    """Yield each readable image's position and vector, without holding them all."""
    images, channels = corpora[0].images, list(zip(encoders, corpora, strict=True))

    def encode(position: int) -> Array:
        return join([encoder.encode(corpus.features(position)) for encoder, corpus in channels])

    recipes = [corpus.recipe for corpus in corpora]
    recipe = None if None in recipes else lambda: (encoders, recipes)
    for position, vector in images.map(encode, "Encoding images", corpora[0].n_jobs, recipe):
        if not vector.any():
            warn_of_blank(images.name(position))
        yield position, vector


def stack_vectors(encoders: Sequence[_Encodes], corpora: Sequence[Corpus]) -> Array:
    """The vectors of all the readable images, a row each."""
    length = sum(encoder.n_dimensions for encoder in encoders)
    vectors, count = np.empty((len(corpora[0].images), length), np.float32), 0
    for count, (_, vector) in enumerate(stream_vectors(encoders, corpora), 1):
        vectors[count - 1] = vector
    return vectors[:count]
