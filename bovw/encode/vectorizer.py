"""From image files to vectors."""

import warnings
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field
from sklearn.base import TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bovw._core.errors import BovwError, BovwWarning, require
from bovw._core.estimator import Estimator, as_tuple, estimator, keyword, learned
from bovw._core.registry import register
from bovw._core.schema import Array, Jobs, Seed
from bovw.encode.base import Encoder
from bovw.encode.histogram import Histogram
from bovw.encode.stream import joint_vector, stack_vectors, stream_vectors
from bovw.features.base import Extractor, Features, Kind
from bovw.features.channels import PRECOMPUTED, Channels, MaxSide, band_groups
from bovw.features.corpus import REMEMBERED_BYTES, Corpus
from bovw.features.dense_sift import DenseSIFT
from bovw.features.seen import SeenImages
from bovw.io import raster
from bovw.io.image_set import ImageSet
from bovw.io.reader import ImageReader
from bovw.vocabulary.vocabulary import Vocabulary, vocabulary_in
lazy from bovw.encode.fisher import Fisher
lazy from bovw.features.color import DenseColor
lazy from bovw.features.opencv import ORB
lazy from bovw.features.sift import SIFT

type Extractors = Extractor | Annotated[tuple[Extractor, ...], Field(min_length=1)]
type Encoders = Encoder | Annotated[tuple[Encoder, ...], Field(min_length=1)]

_WORDS_PER_COLOR_WORD, _FEWEST_COLOR_WORDS = 4, 16


@register("image_vectorizer")
@estimator
class ImageVectorizer(TransformerMixin, Estimator):
    """Reads images, extracts their features and encodes each image as one vector.

    An image is a path, a file's bytes, an open file, a Pillow image, an array, or its `Features`.

    Args:
        extractor: ``DenseSIFT()`` by default. With ``"precomputed"``, arrays are descriptors.
            Each of a list of extractors is a *channel*, with an equal part of the vector; so is
            each band of a multi-channel image.
        encoder: ``Histogram()`` by default. Each channel gets a copy, or its own from a list.
        max_side: Larger images are reduced to this many pixels. None keeps their size.
        random_state: The seed of every part.
        n_jobs: Threads to use; all cores by default.
        color: The extractor of a last channel, which is made only if the training images have
            colour. It gets the first encoder, with a quarter of the words.
        channels: The bands of the images to use, by name or by number from 0; all by default.

    Attributes:
        extractors_: The extractor of each channel.
        encoders_: The fitted encoder of each channel.
        bands_: The bands whose mean each channel sees; none for the whole picture.
        has_color_: Whether the last channel is that of ``color``.
        reader_: What reads every image with the bands and on the scale of the training images.
        seen_: The images that the words were learned from, or None if they are unknown.
    """

    extractor: Extractors | Literal["precomputed"] | None = None
    encoder: Encoders | None = None
    max_side: MaxSide = 512
    random_state: Seed = None
    n_jobs: Jobs = None
    color: Extractor | None = keyword(None)
    channels: raster.Channels = keyword(None)

    extractors_: tuple[Extractor | Literal["precomputed"], ...] = learned()
    encoders_: tuple[Encoder, ...] = learned()
    bands_: tuple[tuple[Annotated[int, Field(ge=0)], ...], ...] = learned()
    has_color_: bool = learned()
    reader_: ImageReader = learned()
    seen_: SeenImages | None = learned()

    def default_parts(self) -> dict[str, Any]:
        return {"extractor": DenseSIFT(), "encoder": Histogram()}

    @property
    def encoder_(self) -> Encoder:
        """The fitted encoder of the first channel."""
        return self.encoders_[0]

    @property
    def vocabulary_(self) -> Vocabulary:
        """The words of the first channel."""
        return self.encoder_.vocabulary_

    @property
    def channels_(self) -> Channels:
        return Channels(self.extractors_, self.bands_, self.reader_, self.max_side)

    @property
    def block_lengths(self) -> list[int]:
        """The length of each part of a vector: by channel, then by pyramid level."""
        return [length for encoder in self.encoders_ for length in encoder.level_lengths]

    @property
    def n_dimensions(self) -> int:
        return sum(self.block_lengths)

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn the vocabulary from a list of images."""
        is_read_twice = any(getattr(each, "tfidf", False) for each in as_tuple(self.encoder))
        return self.fit_corpus(self.new_corpus(X, remember=REMEMBERED_BYTES * is_read_twice))

    def fit_transform(self, X: Any, y: object = None) -> Array:
        """Learn the vocabulary from a list of images, and encode them."""
        corpus = self.new_corpus(X)
        return stack_vectors(self.fit_corpus(corpus).encoders_, corpus)

    def transform(self, X: Any) -> Array:
        """One float32 vector an image: zero, with a warning, for an image with no features."""
        corpus = self.corpus(X)
        return stack_vectors(self.encoders_, corpus)

    def stream(self, X: Any) -> Iterator[tuple[int, Array]]:
        """Yield each image's position and vector, without holding them all."""
        corpus = self.corpus(X)
        return (found[:2] for found in stream_vectors(self.encoders_, corpus))

    def vector_of(self, image: Any) -> Array:
        """The vector of one image, on this thread."""
        picture, count = (channels := self.channels_).read(image), len(self.encoders_)
        return joint_vector(self.encoders_, [channels.describe(picture, c) for c in range(count)])

    def extract(self, image: Any, channel: int = 0) -> Features:
        """The features of one image, once reduced, with keypoints in the original's pixels."""
        channels = self.channels_ if hasattr(self, "reader_") else self.new_corpus([image]).channels
        return channels.describe(channels.read(image), channel)

    def corpus(self, X: Any, is_hashed: bool = False) -> Corpus:
        """The features of some images in the fitted channels, to be extracted when needed."""
        check_is_fitted(self)
        return Corpus(X, self.channels_, self.n_jobs, is_hashed=is_hashed)

    def new_corpus(self, X: Any, remember: int = REMEMBERED_BYTES) -> Corpus:
        """The same for training images, whose bands and colour decide the channels."""
        self.check_settings()
        images, extractors = ImageSet.of(X), as_tuple(self._new_part("extractor"))
        extractors = tuple(
            each.pinned() if hasattr(each, "pinned") else each for each in extractors
        )
        is_given = extractors[0] == PRECOMPUTED
        reader = ImageReader(self.channels).fit([] if is_given else images.items, self.n_jobs)
        pairs = [(each, bands) for each in extractors for bands in band_groups(reader.n_bands_)]
        is_blind = not any(getattr(each, "sees_color", False) for each in extractors)
        if self.color is not None and is_blind and (reader.has_color_ or reader.n_bands_):
            pairs.append((clone(self.color, safe=False), ()))
        own, bands = zip(*pairs, strict=True)
        channels = Channels(own, bands, reader, self.max_side)
        return Corpus(images, channels, self.n_jobs, remember, is_hashed=True)

    def fit_corpus(self, corpus: Corpus) -> Self:
        """Learn the vocabularies from the result of :meth:`new_corpus`."""
        channels, encoders = corpus.channels, self.new_encoders()
        n_groups = len(band_groups(channels.reader.n_bands_))
        reused = getattr(encoders[0].vocabulary, "estimator", encoders[0].vocabulary)
        encoders = [clone(each) for each in encoders for _ in range(n_groups)]
        has_color = len(channels.extractors) > len(encoders)
        if isinstance(reused, ImageVectorizer):
            theirs = reused.encoders_[: len(reused.encoders_) - reused.has_color_]
            require(len(theirs) in (1, len(encoders)), "the vocabulary has other channels")
            for channel, encoder in enumerate(encoders):
                encoder.vocabulary = theirs[channel % len(theirs)].vocabulary_
        if has_color:
            encoders.append(_for_color(encoders[0], reused))
        self.encoders_ = tuple(e.fit(corpus.of_channel(c)) for c, e in enumerate(encoders))
        self.extractors_, self.bands_, self.reader_, _ = channels
        self.has_color_ = has_color
        self.seen_ = (
            SeenImages().fit(corpus.images) if reused is None else getattr(reused, "seen_", None)
        )
        return self

    def new_encoders(self) -> list[Encoder]:
        """An unfitted encoder for each extractor."""
        count, given = len(as_tuple(self.extractor)), as_tuple(self._new_part("encoder"))
        require(len(given) in (1, count), "give one encoder, or one for each extractor")
        return [clone(given[number % len(given)]) for number in range(count)]

    def get_feature_names_out(self, input_features: object = None) -> Array:
        return np.array([f"v{column}" for column in range(self.n_dimensions)], object)

    def check_learned(self) -> None:
        is_matched = 0 < len(self.extractors_) == len(self.encoders_) == len(self.bands_)
        has_bands = all(band < self.reader_.n_bands_ for bands in self.bands_ for band in bands)
        require(is_matched and has_bands, "its channels do not match")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags


def vectorizer_in(model: Any) -> ImageVectorizer:
    """A fitted vectorizer itself, that of a classifier, or one that counts a vocabulary's words."""
    if isinstance(found := getattr(model, "vectorizer_", model), ImageVectorizer):
        return found
    words, blank = vocabulary_in(model), np.zeros((1, 1), np.uint8)
    for extractor in (
        SIFT(),
        ORB(),
        DenseSIFT(),
        DenseColor(),
        SIFT(root=False),
        DenseSIFT(root=False),
    ):
        kind = Kind.of(extractor.extract(blank))
        if words.kind_ in (kind, kind._replace(source=None)):
            if words.source_ is None:
                message = (
                    f"the vocabulary was learned from bare matrices; took them for {kind.source}"
                )
                warnings.warn(message, BovwWarning, stacklevel=2)
            encoder = (
                Histogram(vocabulary=words) if words.mixture_ is None else Fisher(vocabulary=words)
            )
            return ImageVectorizer(extractor, encoder, n_jobs=words.n_jobs).fit([blank])
    raise BovwError(f"no extractor of ours gives {words.kind_}; save an ImageVectorizer with yours")


def _for_color(first: Encoder, reused: Any) -> Encoder:
    """Colours vary in fewer ways than textures do, and need fewer words."""
    if isinstance(reused, ImageVectorizer) and reused.has_color_:
        words = reused.encoders_[-1].vocabulary_
        kept = {name: getattr(words, name) for name in ("n_words", "pca", "position")}
        return clone(first).set_params(vocabulary=words, **kept)
    n_words = max(first.n_words // _WORDS_PER_COLOR_WORD, min(first.n_words, _FEWEST_COLOR_WORDS))
    return clone(first).set_params(n_words=n_words, vocabulary=None)
