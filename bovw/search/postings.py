"""What an index keeps of a feature: three uint64, of which two are its signature.

The third holds, from the top, the image's number in 28 bits; x and y in 12 each, as shares of
the longer side; and the logarithm of the size, and the angle, in 6 each.
"""

import numpy as np

from bovw._core.schema import Array
from bovw.features.base import Features

IMAGE_SHIFT = np.uint64(36)
MAX_IMAGES = 1 << 28

_PLACES, _STEPS = 4096, 64
_STEPS_PER_OCTAVE, _LARGEST_OCTAVE = 6, 1  # sizes run from twice the longer side downwards


def size_of(features: Features) -> tuple[int, int]:
    """The image's width and height or, if no one has said, what holds its keypoints."""
    if features.image_size or features.keypoints is None:
        return features.image_size or (1, 1)
    width, height = np.clip(features.keypoints[:, :2].max(axis=0, initial=0), 0, 2**30) + 1
    return int(width), int(height)


def frames_of(features: Features) -> Array:
    """Keypoints as x, y and size in longer sides from the image's corner, and angle in radians."""
    if features.keypoints is None:
        return np.zeros((len(features), 4))
    frames = features.keypoints.astype(np.float64)
    frames[:, :2] += 0.5
    frames[:, :3] /= max(size_of(features))
    frames[:, 3] = np.radians(frames[:, 3])
    return frames


def pack(signatures: Array, frames: Array) -> Array:
    """The postings of one image's features, as those of image 0."""
    x, y = np.clip(frames[:, :2].T * _PLACES, 0, _PLACES - 1).astype(np.uint64)
    octaves = _LARGEST_OCTAVE - np.log2(np.maximum(frames[:, 2], 1e-9))
    size = np.clip(np.rint(octaves * _STEPS_PER_OCTAVE), 0, _STEPS - 1).astype(np.uint64)
    angle = (np.rint(frames[:, 3] / (2 * np.pi) * _STEPS) % _STEPS).astype(np.uint64)
    return np.column_stack([signatures, x << 24 | y << 12 | size << 6 | angle])


def unpack(postings: Array) -> Array:
    """The frames of some postings, to within their rounding."""
    bits = postings[:, 2].astype(np.int64)
    x, y = (((bits >> shift) % _PLACES + 0.5) / _PLACES for shift in (24, 12))
    size = 2.0 ** (_LARGEST_OCTAVE - (bits >> 6) % _STEPS / _STEPS_PER_OCTAVE)
    return np.column_stack([x, y, size, bits % _STEPS * (2 * np.pi / _STEPS)])


def images_of(postings: Array) -> Array:
    return (postings[:, 2] >> IMAGE_SHIFT).astype(np.int64)


def renumber(postings: Array, images: Array | int) -> None:
    place = postings[:, 2] & ((np.uint64(1) << IMAGE_SHIFT) - np.uint64(1))
    postings[:, 2] = place | np.asarray(images, np.uint64) << IMAGE_SHIFT
