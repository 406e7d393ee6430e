"""Copies of a photo on both sides of a split, which would flatter a score.

Perceptual hashes come almost free with training. The finder of duplicates also knows crops, frames
and watermarks, but takes as long as training does, so it is asked only in sets where that is short.
"""

import numpy as np
from scipy import sparse
lazy from scipy.sparse import csgraph

from bovw._core.schema import Array
from bovw.features.base import Features
from bovw.features.perceptual_hash import NO_HASH, find_copies, perceptual_hash
from bovw.features.seen import hashes_of
from bovw.io.identity import is_path
from bovw.io.image_set import ImageSet
from bovw.io.images import load_picture
lazy from bovw.duplicates.finder import pairs_of_copies

MAX_COMPARED_FILES = 1000

_GLANCE_SIDE = 256


def sets_of_copies(images: ImageSet, n_jobs: int | None) -> Array:
    """A number for each image, which only its copies share."""

    def glance(position: int) -> Array:
        is_image = not isinstance(image := images.items[position], Features)
        return perceptual_hash(load_picture(image, _GLANCE_SIDE)) if is_image else NO_HASH

    images.hashes.update(images.map(glance, "Looking for copies", n_jobs, lambda: _GLANCE_SIDE))
    marks, hashes, everyone = images.fingerprints(), hashes_of(images), np.arange(len(images))
    _, firsts, owners = np.unique(marks, return_index=True, return_inverse=True)
    same = np.where(marks == 0, everyone, firsts[owners])
    hashes[same != everyone] = NO_HASH  # many identical files would hide each other's copies
    ends = np.hstack(
        [find_copies(hashes, hashes, n_jobs), (everyone, same), _found_copies(images, n_jobs)]
    )
    graph = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(images),) * 2)
    return csgraph.connected_components(graph, directed=False)[1]


def copies_among(images: ImageSet, training: ImageSet, n_jobs: int | None) -> list[int]:
    """The positions of the images that are copies of training images."""
    both = images.of_items([each.items[i] for each in (images, training) for i in each.kept])
    pairs, kept = np.sort(_found_copies(both, n_jobs), axis=0), images.kept
    return [kept[first] for first, second in pairs.T.tolist() if first < len(kept) <= second]


def _found_copies(images: ImageSet, n_jobs: int | None) -> Array:
    is_worthwhile = len(images) <= MAX_COMPARED_FILES and all(map(is_path, images.items))
    return np.array(pairs_of_copies(images, n_jobs) if is_worthwhile else [], int).reshape(-1, 2).T
