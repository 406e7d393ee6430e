"""Knowing a photo again when it has been resized, recompressed, mirrored or turned by right angles.

A hash is the signs of 256 fixed projections of a thumbnail's detail (Charikar 2002), and then two
bytes of mean colour. The projections are 32 patterns in each of a square's 8 symmetries, so the
hash of a mirrored photo is a permutation. It is too short to draw the photo from.
"""

import hashlib
from functools import cache

import cv2
import numpy as np

from bovw._core.schema import Array
from bovw.io.images import Picture
from bovw.neighbors.codebook import Codebook

HASH_BYTES = 34
NO_HASH = np.zeros(HASH_BYTES, np.uint8)  # of a plain picture, or of features; it matches nothing

_SIDE, _PATTERNS, _DETAIL_SIGMA, _FAINTEST = 32, 32, 1.5, 0.05
_MOST_BITS, _MOST_CHROMA = 28, 8
# Photos of one product or one form are all near each other. A copy is far nearer than the rest.
_RIVAL_RANKS, _RIVAL_RATIO = (4, 16), 3


def perceptual_hash(picture: Picture) -> Array:
    small = cv2.resize(picture.pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    red, green, blue = cv2.mean(small)[:3] if small.ndim == 3 else (0, 0, 0)
    grey = small.mean(axis=2, dtype=np.float32) if small.ndim == 3 else small.astype(np.float32)
    detail = grey - cv2.GaussianBlur(grey, (0, 0), _DETAIL_SIGMA)
    if cv2.norm(detail) < _FAINTEST * _SIDE:
        return NO_HASH
    bits = np.packbits(detail.ravel()[_symmetries()] @ _patterns() > 0)
    return np.append(bits, [128 + (red - green) / 2, 128 + (blue - green) / 2]).astype(np.uint8)


def find_copies(hashes: Array, known: Array, n_jobs: int | None = None) -> tuple[Array, Array]:
    """The pairs of a row of ``hashes`` and a row of ``known`` that are of one photo."""
    rows, others = np.flatnonzero(hashes.any(axis=1)), np.flatnonzero(known.any(axis=1))
    if not len(rows) or not len(others):
        return rows[:0], others[:0]
    # Between bytes of 0 and 1, a squared distance counts the bits that differ.
    codebook = Codebook(np.unpackbits(known[others, :-2], axis=1))
    turned = hashes[rows, :-2].reshape(len(rows), 8, -1)[:, _products()]
    bits = np.unpackbits(turned.reshape(8 * len(rows), -1), axis=1)
    near = np.flatnonzero(codebook.nearest(bits, 1, n_jobs)[1][:, 0] <= _MOST_BITS)

    rank = int(np.clip(len(others) // 3, *_RIVAL_RANKS))
    found, distances = codebook.nearest(bits[near], min(rank + 1, len(others)), n_jobs)
    rivals = distances[:, rank:] if rank < len(others) else np.inf
    pair, column = np.nonzero((distances <= _MOST_BITS) & (distances * _RIVAL_RATIO < rivals))
    first, second = rows[near[pair] // 8], others[found[pair, column]]
    gaps = np.abs(hashes[first, -2:].astype(int) - known[second, -2:]).max(axis=1)
    return first[gaps <= _MOST_CHROMA], second[gaps <= _MOST_CHROMA]


@cache
def _symmetries() -> Array:
    """The order of a thumbnail's pixels under each symmetry."""
    pixels = np.arange(_SIDE**2).reshape(_SIDE, _SIDE)
    return np.array([np.rot90(each, k).ravel() for each in (pixels, pixels.T) for k in range(4)])


@cache
def _products() -> Array:
    """Which symmetry each pair of them amounts to. The first two pixels tell them apart."""
    starts = _symmetries()[:, :2].tolist()
    return np.array([[starts.index(a[b].tolist()) for b in starts] for a in _symmetries()])


@cache
def _patterns() -> Array:
    """Stored hashes rest on these, so they come from a generator that can never change."""
    noise = hashlib.shake_128(b"bovw").digest(_SIDE**2 * _PATTERNS)
    return np.frombuffer(noise, np.uint8).reshape(-1, _PATTERNS).astype(np.float32) - 127.5
