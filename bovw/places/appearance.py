"""A frame's appearance as one vector: VLAD of dense SIFT.

The words come from a *dead leaves* picture (Lee, Mumford and Huang 2001), whose edges and corners
are about as common as those of real scenes. So nothing has to be learned beforehand.
"""

import cv2
import numpy as np

from bovw._core.schema import Array
from bovw.encode import layout
from bovw.encode.vlad import VLAD
from bovw.features.base import Features
from bovw.features.dense_sift import DenseSIFT

_SIDE, _LEAVES = 160, 1500
_GRID, _LEARNED_WEIGHT = 3, 1.5
_DENSE = DenseSIFT("auto", (3, 6), grid_points=700, noise=2.0)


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


def learned_layout(patches: Features) -> Array:
    """The mean of a network's patches in each cell of a grid."""
    cells = layout.pieces_of(patches, (_GRID,))[0] == np.arange(_GRID**2)[:, None]
    means = cells @ (patches.descriptors - 128.0)
    return (_LEARNED_WEIGHT / np.linalg.norm(means).clip(1) * means).ravel()
