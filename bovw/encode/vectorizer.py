"""From image files to vectors."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bovw.encode.base import Encoder
from bovw.encode.corpus import Corpus, as_features
from bovw.encode.histogram import Histogram
from bovw.estimator import Estimator, estimator, learned
from bovw.features.base import Extractor, Features, GreyExtractor
from bovw.features.dense_sift import DenseSIFT
from bovw.io.images import load_picture
from bovw.schema import Array, Jobs, Seed

MaxSide = Annotated[int, Field(ge=16)] | None


@estimator
class ImageVectorizer(TransformerMixin, Estimator):
    """Reads images, extracts their features and encodes each image as one vector.

    An image is a path, an array of pixels, or its :class:`Features`.

    Args:
        extractor: ``DenseSIFT()`` by default. With ``"precomputed"``, arrays are descriptors.
        encoder: ``Histogram()`` by default.
        max_side: Larger images are reduced to this many pixels. None keeps their size.
        random_state: The seed of every part.
        n_jobs: Threads to use; all cores by default.

    Attributes:
        extractor_: The extractor in use.
        encoder_: The fitted encoder.
    """

    extractor: Extractor | Literal["precomputed"] | None = None
    encoder: Encoder | None = None
    max_side: MaxSide = 512
    random_state: Seed = None
    n_jobs: Jobs = None

    extractor_: Extractor | Literal["precomputed"] = learned()
    encoder_: Encoder = learned()

    def default_parts(self) -> dict[str, Any]:
        return {"extractor": DenseSIFT(), "encoder": Histogram()}

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn the vocabulary from a list of images."""
        self._fit(self.corpus(X))
        return self

    def fit_transform(self, X: Any, y: object = None) -> Array:
        """Learn the vocabulary from a list of images, and encode them."""
        corpus = self.corpus(X, remember=True)
        self._fit(corpus)
        return self.encoder_.transform(corpus)

    def transform(self, X: Any) -> Array:
        """One float32 vector an image: zero, with a warning, for an image with no features."""
        check_is_fitted(self, "encoder_")
        return self.encoder_.transform(self.corpus(X))

    def stream(self, X: Any) -> Iterator[tuple[int, Array]]:
        """Yield each image's position and vector, without holding them all."""
        check_is_fitted(self, "encoder_")
        return self.encoder_.stream(self.corpus(X))

    def extract(self, image: Any) -> Features:
        """The features of one image, once reduced, with keypoints in the original's pixels."""
        extractor = getattr(self, "extractor_", None) or self._new_part("extractor")
        if isinstance(image, Features) or isinstance(extractor, str):
            return as_features(image)
        picture = load_picture(image, self.max_side)
        pixels = picture.pixels if isinstance(extractor, GreyExtractor) else picture.rgb
        features = as_features(extractor.extract(pixels))
        if features.image_size is None:
            features = replace(features, image_size=(pixels.shape[1], pixels.shape[0]))
        return features.scaled_to(picture.full_size)

    def corpus(self, X: Any, remember: bool = False) -> Corpus:
        """The features of a list of images, to be extracted as they are needed."""
        return Corpus(X, self.extract, self.n_jobs, remember)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        return self.encoder_.get_feature_names_out()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "encoder_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags

    def _fit(self, corpus: Corpus) -> None:
        self.check_settings()
        self.__dict__.pop(
            "encoder_", None
        )  # a failed fit must not pair old words with new features
        self.extractor_ = self._new_part("extractor")
        self.encoder_ = self._new_part("encoder").fit(corpus)
