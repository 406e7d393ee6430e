"""From image files to vectors."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field
from sklearn.base import TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bovw._core.errors import require
from bovw._core.estimator import Estimator, as_tuple, estimator, learned
from bovw._core.schema import Array, Jobs, Seed
from bovw.encode.base import Encoder
from bovw.encode.corpus import REMEMBERED_BYTES, Corpus, as_features, describe_image
from bovw.encode.histogram import Histogram
from bovw.encode.stream import join, stack_vectors, stream_vectors
from bovw.features.base import Extractor, Features
from bovw.features.dense_sift import DenseSIFT
from bovw.io.image_set import ImageSet

type MaxSide = Annotated[int, Field(ge=16)] | None
type Extractors = Extractor | Annotated[tuple[Extractor, ...], Field(min_length=1)]
type Encoders = Encoder | Annotated[tuple[Encoder, ...], Field(min_length=1)]


@estimator
class ImageVectorizer(TransformerMixin, Estimator):
    """Reads images, extracts their features and encodes each image as one vector.

    An image is a path, an array of pixels, or its :class:`Features`.

    Args:
        extractor: ``DenseSIFT()`` by default. With ``"precomputed"``, arrays are descriptors.
            Each of a list of extractors is a *channel*, with an equal part of the vector.
        encoder: ``Histogram()`` by default. Each channel gets a copy, or its own from a list.
        max_side: Larger images are reduced to this many pixels. None keeps their size.
        random_state: The seed of every part.
        n_jobs: Threads to use; all cores by default.

    Attributes:
        extractors_: The extractor of each channel.
        encoders_: The fitted encoder of each channel.
    """

    extractor: Extractors | Literal["precomputed"] | None = None
    encoder: Encoders | None = None
    max_side: MaxSide = 512
    random_state: Seed = None
    n_jobs: Jobs = None

    extractors_: tuple[Extractor | Literal["precomputed"], ...] = learned()
    encoders_: tuple[Encoder, ...] = learned()

    def default_parts(self) -> dict[str, Any]:
        return {"extractor": DenseSIFT(), "encoder": Histogram()}

    @property
    def encoder_(self) -> Encoder:
        """The fitted encoder of the first channel."""
        return self.encoders_[0]

    @property
    def block_lengths(self) -> list[int]:
        """The length of each part of a vector: by channel, then by pyramid level."""
        return [length for encoder in self.encoders_ for length in encoder.level_lengths]

    @property
    def n_dimensions(self) -> int:
        return sum(self.block_lengths)

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn the vocabulary from a list of images."""
        return self.fit_corpora(self.corpora(X))

    def fit_transform(self, X: Any, y: object = None) -> Array:
        """Learn the vocabulary from a list of images, and encode them."""
        corpora = self.corpora(X, REMEMBERED_BYTES)
        return stack_vectors(self.fit_corpora(corpora).encoders_, corpora)

    def transform(self, X: Any) -> Array:
        """One float32 vector an image: zero, with a warning, for an image with no features."""
        check_is_fitted(self)
        return stack_vectors(self.encoders_, self._corpora(X, self.extractors_))

    def stream(self, X: Any) -> Iterator[tuple[int, Array]]:
        """Yield each image's position and vector, without holding them all."""
        check_is_fitted(self)
        return stream_vectors(self.encoders_, self._corpora(X, self.extractors_))

    def vector_of(self, image: Any) -> Array:
        return join([e.encode(self.extract(image, c)) for c, e in enumerate(self.encoders_)])

    def extract(self, image: Any, channel: int = 0) -> Features:
        """The features of one image, once reduced, with keypoints in the original's pixels."""
        extractors = self.extractors_ if hasattr(self, "extractors_") else self._new_extractors()
        return _extract(extractors, channel, self.max_side, image)

    def corpora(self, X: Any, remember: int = 0) -> list[Corpus]:
        """Each channel's features of a list of images, to be extracted as fitting needs them."""
        self.check_settings()
        return self._corpora(X, self._new_extractors(), remember)

    def fit_corpora(self, corpora: Sequence[Corpus]) -> Self:
        """Learn the vocabulary from the result of :meth:`corpora`."""
        encoders = self.new_encoders()
        for channel, encoder in enumerate(encoders):
            reused = getattr(encoder.vocabulary, "estimator", None)
            if isinstance(reused, ImageVectorizer):
                require(len(reused.encoders_) == len(encoders), "the vocabulary has other channels")
                encoder.vocabulary = FrozenEstimator(reused.encoders_[channel])
        self.encoders_ = tuple(e.fit(corpus) for e, corpus in zip(encoders, corpora, strict=True))
        self.extractors_ = self._new_extractors()
        return self

    def new_encoders(self) -> list[Encoder]:
        """An unfitted encoder for each channel."""
        n_channels, given = len(as_tuple(self.extractor)), as_tuple(self._new_part("encoder"))
        require(len(given) in (1, n_channels), "give one encoder, or one for each extractor")
        return [clone(given[channel % len(given)]) for channel in range(n_channels)]

    def get_feature_names_out(self, input_features: object = None) -> Array:
        return np.array([f"v{column}" for column in range(self.n_dimensions)], object)

    def check_learned(self) -> None:
        require(0 < len(self.extractors_) == len(self.encoders_), "its channels do not match")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags

    def _corpora(self, X: Any, extractors: Sequence[Any], remember: int = 0) -> list[Corpus]:
        images, share = ImageSet.of(X), remember // len(extractors)
        return [
            Corpus(
                images,
                extract=partial(_extract, extractors, channel, self.max_side),
                n_jobs=self.n_jobs,
                remember=share,
                recipe=None if isinstance(extractor, str) else (extractor, self.max_side),
            )
            for channel, extractor in enumerate(extractors)
        ]

    def _new_extractors(self) -> tuple[Any, ...]:
        return as_tuple(self._new_part("extractor"))


def _extract(extractors: Sequence[Any], channel: int, max_side: int | None, image: Any) -> Features:
    extractor = extractors[channel]
    if isinstance(image, Features) or isinstance(extractor, str):
        require(len(extractors) == 1, "several extractors need the image itself, not its features")
        return as_features(image)
    return describe_image(extractor, image, max_side)
