"""What a model remembers of its training images, so that a test can know them again."""

from typing import Self

import numpy as np

from bovw._core.errors import require
from bovw._core.estimator import Estimator, estimator, learned
from bovw._core.registry import register
from bovw._core.schema import Array
from bovw.features.perceptual_hash import HASH_BYTES, NO_HASH, find_copies
from bovw.io.image_set import ImageSet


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
        self.hashes_ = hashes_of(images)[images.kept]
        return self

    def among(self, images: ImageSet, n_jobs: int | None) -> list[int]:
        """The positions of the images that are copies of these."""
        is_seen = np.isin(images.fingerprints(), self.fingerprints_)
        is_seen[find_copies(hashes_of(images), self.hashes_, n_jobs)[0]] = True
        return [position for position in images.kept if is_seen[position]]

    def check_learned(self) -> None:
        is_sound = self.hashes_.shape[1:] == (HASH_BYTES,) and self.hashes_.dtype == np.uint8
        require(is_sound and self.fingerprints_.ndim == 1, "its hashes of images are misshapen")


def hashes_of(images: ImageSet) -> Array:
    return np.array([images.hashes.get(position, NO_HASH) for position in range(len(images))])
