"""What a network adds to an index: a code of each whole image, for things of one kind."""

from collections import defaultdict
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from bovw._core.estimator import Estimator, estimator, learned
from bovw._core.registry import register
from bovw._core.schema import Array
from bovw.encode.sketch import CODE_LENGTH, code_of, similarities
from bovw.encode.vlad import VLAD
from bovw.features.base import Features
from bovw.features.channels import Channels
from bovw.features.corpus import Corpus
from bovw.features.learned import Learned
from bovw.io.image_set import ImageSet
from bovw.io.images import Picture, load_picture

MAX_SIDE = 512

_WORDS, _COMPONENTS, _SAMPLED_IMAGES = 32, 96, 400
_FEW_IMAGES = 50


@register("likeness")
@estimator
class Likeness(Estimator):
    """A code of the pooled vector, which knows objects, beside one of VLAD, which knows places."""

    network_: Learned = learned()
    encoder_: VLAD = learned()

    def fit(self, images: ImageSet, network: Learned, seed: int, n_jobs: int | None) -> Self:
        self.network_, kept = clone(network).pinned(), images.kept
        sample = self.corpus(images.only(kept[:: len(kept) // _SAMPLED_IMAGES + 1]), n_jobs)
        encoder = VLAD(
            _WORDS, pca=_COMPONENTS, sample_size=50_000, random_state=seed, n_jobs=n_jobs
        )
        self.encoder_ = encoder.fit(sample)
        return self

    def corpus(self, images: Any, n_jobs: int | None) -> Corpus:
        return Corpus(images, Channels((self.network_,), max_side=MAX_SIDE), n_jobs)

    def code(self, features: Features) -> Array:
        vectors = np.asarray(features.pooled), self.encoder_.encode(features)
        return np.concatenate(list(map(code_of, vectors)))

    def codes(self, indexed: Corpus) -> Array:
        """One for each image that was readable; zeros for any that has gone since."""
        kept = indexed.images.kept
        codes = defaultdict[int, Array](lambda: np.zeros(2 * CODE_LENGTH, np.int8))
        images = indexed.images.of_items([indexed.images.items[i] for i in kept], may_be_empty=True)
        codes.update(self.corpus(images, indexed.n_jobs).map(self.code, "Running the network"))
        return np.array([codes[i] for i in range(len(kept))], np.int8).reshape(-1, 2 * CODE_LENGTH)

    def code_of_picture(self, picture: Picture) -> Array:
        return self.code(self.network_.extract(load_picture(picture.pixels, MAX_SIDE).pixels))


def likeness_to(code: Array, codes: Array, mean: Array) -> Array:
    """From 0 to 1, how like a query each image is."""
    shrink = len(codes) / (len(codes) + _FEW_IMAGES)  # the mean of a few images is one of them
    return (similarities(codes, code, shrink * mean) + 1) / 2
