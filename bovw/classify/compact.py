"""Training vectors at half their size, for when there are too many to hold as they are."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from bovw._core.schema import Array

_TOP = np.iinfo(np.int16).max


class CompactVectors:
    """Rows of 16-bit shares of each row's largest entry. Indexing gives float32."""

    dtype = np.dtype(np.float32)

    def __init__(self, vectors: Iterable[Array], most: int, length: int) -> None:
        self._codes, self._units = np.empty((most, length), np.int16), np.zeros(most, np.float32)
        count = 0
        for count, vector in enumerate(vectors, 1):
            self._units[count - 1] = unit = np.abs(vector).max() / _TOP
            self._codes[count - 1] = np.rint(vector / (unit or 1))
        self._rows = np.arange(count)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self._codes.shape[1]

    def __getitem__(self, key: Any) -> Array:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        chosen = self._rows[rows]
        part = np.empty((len(chosen), self._codes[:0, columns].shape[1]), np.float32)
        for place, row in enumerate(chosen):  # a row at a time stays in the cache
            np.multiply(self._codes[row, columns], self._units[row], out=part[place])
        return part

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    @property
    def is_nonzero(self) -> Array:
        return self._units[self._rows] > 0

    def only(self, rows: Array) -> Self:
        view = copy.copy(self)
        view._rows = self._rows[rows]
        return view


type Vectors = Array | CompactVectors


def has_features(vectors: Vectors) -> Array:
    """Whether each row's image had any features: if not, its vector is zero."""
    if isinstance(vectors, CompactVectors):
        return vectors.is_nonzero
    return np.einsum("ij,ij->i", vectors, vectors) > 0  # several times faster than `any`


@contextmanager
def some_rows(vectors: Vectors, rows: Array) -> Iterator[Vectors]:
    """Some rows, in rising order, with no copy: an array has them swapped to its front a while."""
    if isinstance(vectors, CompactVectors):
        yield vectors.only(rows)
        return
    swaps = [[place, row] for place, row in enumerate(rows) if place != row]
    for swap in swaps:
        vectors[swap] = vectors[swap[::-1]]
    try:
        yield vectors[: len(rows)]
    finally:
        for swap in reversed(swaps):
            vectors[swap] = vectors[swap[::-1]]
