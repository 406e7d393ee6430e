"""Vectors of any length as short codes of bytes, which keep their cosines roughly."""

import hashlib
from functools import lru_cache

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import kernel, read_only

CODE_LENGTH = 1024

_SIGMAS = 4  # of a code's entries, that a byte spans


def code_of(vector: Array) -> Array:
    """A count sketch (Charikar, Chen and Farach-Colton 2002)."""
    signed = np.zeros(-(-len(vector) // CODE_LENGTH) * CODE_LENGTH, np.float32)
    signed[: len(vector)] = vector * _signs(len(vector))
    folded = signed.reshape(-1, CODE_LENGTH).sum(axis=0)
    scale = 127 / _SIGMAS / (np.sqrt(np.square(folded).sum() / min(len(vector), CODE_LENGTH)) or 1)
    return np.rint(folded * scale).clip(-127, 127).astype(np.int8)


def similarities(codes: Array, code: Array, mean: Array) -> Array:
    """Cosines about ``mean``, since what all the codes share is no clue."""
    found, middle = np.empty(len(codes), np.float32), np.rint(mean).astype(np.int16)
    _compare(read_only(codes), code - middle, middle, found)
    return found


@lru_cache(8)
def _signs(length: int) -> Array:
    """Stored codes rest on these, so they come from a hash that can never change."""
    noise = hashlib.shake_128(b"signs").digest(length)
    return (np.frombuffer(noise, np.uint8) & 1).astype(np.float32) * 2 - 1


@kernel
def _compare(codes: Array, offset: Array, middle: Array, found: Array) -> None:
    own = np.float32(1)
    for i in range(len(offset)):
        own += np.float32(offset[i]) ** 2
    for row in range(len(codes)):
        product, square = np.int32(0), np.int32(1)
        for i in range(len(offset)):
            other = np.int32(np.int16(codes[row, i] - middle[i]))
            product = np.int32(product + other * np.int32(offset[i]))
            square = np.int32(square + other * other)
        found[row] = np.float32(product) / np.sqrt(own * np.float32(square))
