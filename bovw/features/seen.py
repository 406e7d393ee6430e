"""What a model remembers of its training images, so that a test can know them again."""

from typing import Self

import numpy as np
from scipy import sparse
lazy from scipy.sparse import csgraph

from bovw._core.errors import require
from bovw._core.estimator import Estimator, estimator, learned
from bovw._core.registry import register
from bovw._core.schema import Array
from bovw.features.base import Features
from bovw.features.perceptual_hash import HASH_BYTES, NO_HASH, find_copies, perceptual_hash
from bovw.io.image_set import ImageSet
from bovw.io.images import load_picture

_GLANCE_SIDE = 256


@register("seen_images")
@estimator
class SeenImages(Estimator):
    """Images whose passes have left their perceptual hashes in their `ImageSet`.

    Attributes:
        fingerprints_: A short hash of the bytes of each file.
        hashes_: The perceptual hash of each image.
    """

    fingerprints_: Array = learned()
    hashes_: Array = learned()

    def fit(self, images: ImageSet) -> Self:
        self.fingerprints_ = np.setdiff1d(
            images.fingerprints()[images.kept], np.zeros(1, np.uint64)
        )
        self.hashes_ = _hashes(images)[images.kept]
        return self

    def among(self, images: ImageSet, n_jobs: int | None) -> list[int]:
        """The positions of the images that are copies of these."""
        is_seen = np.isin(images.fingerprints(), self.fingerprints_)
        is_seen[find_copies(_hashes(images), self.hashes_, n_jobs)[0]] = True
        return [position for position in images.kept if is_seen[position]]

    def check_learned(self) -> None:
        is_sound = self.hashes_.shape[1:] == (HASH_BYTES,) and self.hashes_.dtype == np.uint8
        require(is_sound and self.fingerprints_.ndim == 1, "its hashes of images are misshapen")


def sets_of_copies(images: ImageSet, n_jobs: int | None) -> Array:
    """A number for each image, which only its copies share."""

    def glance(position: int) -> Array:
        is_image = not isinstance(image := images.items[position], Features)
        return perceptual_hash(load_picture(image, _GLANCE_SIDE)) if is_image else NO_HASH

    images.hashes.update(images.map(glance, "Looking for copies", n_jobs, lambda: _GLANCE_SIDE))
    marks, hashes, everyone = images.fingerprints(), _hashes(images), np.arange(len(images))
    _, firsts, owners = np.unique(marks, return_index=True, return_inverse=True)
    same = np.where(marks == 0, everyone, firsts[owners])
    hashes[same != everyone] = NO_HASH  # many identical files would hide each other's copies
    ends = np.hstack([find_copies(hashes, hashes, n_jobs), (everyone, same)])
    graph = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(images),) * 2)
    return csgraph.connected_components(graph, directed=False)[1]


def _hashes(images: ImageSet) -> Array:
    return np.array([images.hashes.get(position, NO_HASH) for position in range(len(images))])
