"""A frame's appearance as a short code: VLAD of dense SIFT, folded and rounded to bytes.

The words come from a *dead leaves* picture (Lee, Mumford and Huang 2001), whose edges and corners
are about as common as those of real scenes. So nothing has to be learned beforehand.
"""

import cv2
import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import kernel
from bovw.encode.vlad import VLAD
from bovw.features.base import Features
from bovw.features.dense_sift import DenseSIFT

CODE_LENGTH = 1024

_SIDE, _LEAVES = 160, 1500
_DENSE = DenseSIFT("auto", (3, 6), grid_points=700, noise=2.0)
_SIGMAS = 4  # of a code's entries, that a byte spans


def dead_leaves(count: int) -> list[Array]:
    """Grey pictures of boxes of all sizes that hide each other. Half of the boxes are upright."""
    rng, pictures = np.random.default_rng(0), [np.zeros((360, 480), np.uint8) for _ in range(count)]
    for picture in pictures:
        centres, levels = rng.random((_LEAVES, 2)) * (480, 360), rng.integers(256, size=_LEAVES)
        sides = (7.5 / rng.random((_LEAVES, 1)) ** 0.7).clip(max=300) * rng.uniform(
            0.3, 2, (_LEAVES, 2)
        )
        angles = rng.uniform(0, 90, _LEAVES) * rng.integers(2, size=_LEAVES)
        for centre, size, angle, level in zip(
            *(each.tolist() for each in (centres, sides, angles, levels)), strict=True
        ):
            cv2.fillConvexPoly(
                picture, cv2.boxPoints((centre, size, angle)).astype(np.int32), level
            )
    return pictures


def generic_encoder(pictures: list[Array]) -> VLAD:
    encoder = VLAD(64, pca=30, position=0.5, random_state=0, n_jobs=1)
    return encoder.fit(list(map(dense_features, pictures)))


def dense_features(grey: Array) -> Features:
    return _DENSE.extract(resized(grey, _SIDE))


def resized(grey: Array, side: int) -> Array:
    size = np.rint(np.multiply(grey.shape[::-1], side / max(grey.shape))).clip(1).astype(int)
    return cv2.resize(grey, size.tolist(), interpolation=cv2.INTER_AREA)


def code_of(vector: Array) -> Array:
    """A count sketch (Charikar, Chen and Farach-Colton 2002), which keeps dot products roughly."""
    places = np.flatnonzero(vector)
    signs = 1 - 2 * (places * 2654435761 >> 13 & 1)
    folded = np.bincount(places % CODE_LENGTH, vector[places] * signs, CODE_LENGTH)
    scale = 127 / _SIGMAS / (np.sqrt(np.mean(folded**2)) or 1)
    return np.rint(folded * scale).clip(-127, 127).astype(np.int8)


def similarities(codes: Array, code: Array, mean: Array) -> Array:
    """Cosines about ``mean``: what all frames share, such as the camera's own parts, is no clue."""
    found, middle = np.empty(len(codes), np.float32), np.rint(mean).astype(np.int16)
    _compare(codes, code - middle, middle, found)
    return found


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
