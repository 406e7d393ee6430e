"""Encoding many images, each by the encoders of all its channels."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from bovw._core.errors import BovwWarning
from bovw._core.schema import Array
from bovw.features.base import Features
from bovw.features.corpus import Corpus


class Encodes(Protocol):
    @property
    def n_dimensions(self) -> int: ...

    def encode(self, features: Features) -> Array: ...


def joint_vector(encoders: Sequence[Encodes], channels: Sequence[Features]) -> Array:
    """The channels' vectors as one, which has unit length if they do."""
    parts = [encoder.encode(found) for encoder, found in zip(encoders, channels, strict=True)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts) * np.float32(len(parts) ** -0.5)


def stream_vectors(
    encoders: Sequence[Encodes],
    corpus: Corpus,
    then: Callable[[Array], Iterable[Any]] | None = None,
    recipe: object = None,
) -> Iterator[tuple[int, Any, bool]]:
    """Yield each readable image's position and vector, and whether it has no features.

    ``then`` turns each batch of vectors into answers, which are far smaller to save and to send;
    ``recipe`` decides those.
    """

    def finish(vectors: list[Array]) -> Iterable[tuple[Any, bool]]:
        answers = then(np.stack(vectors)) if then else vectors
        return zip(answers, (not vector.any() for vector in vectors), strict=True)

    encode = partial(joint_vector, encoders)
    found = corpus.map_channels(encode, "Encoding images", (encoders, recipe), finish)
    for position, (answer, is_blank) in found:
        if is_blank:
            message = f"{corpus.images.name(position)} has no features, so its vector is zero"
            warnings.warn(message, BovwWarning, stacklevel=2)
        yield position, answer, is_blank


def stack_vectors(encoders: Sequence[Encodes], corpus: Corpus) -> Array:
    """The vectors of all the readable images, a row each."""
    length = sum(encoder.n_dimensions for encoder in encoders)
    vectors, count = np.empty((len(corpus.images), length), np.float32), 0
    for count, (_, vector, _) in enumerate(stream_vectors(encoders, corpus), 1):
        vectors[count - 1] = vector
    return vectors[:count]
