"""From image files to classes."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from bovw._core.errors import BovwError, require, suggest
from bovw._core.estimator import Estimator, as_tuple, estimator, learned
from bovw._core.registry import register
from bovw._core.schema import Array, Jobs, Seed
from bovw.classify import svm
from bovw.classify.compact import CompactVectors, Vectors, has_features, some_rows
from bovw.classify.explanation import Explanation, explain
from bovw.classify.familiarity import Familiarity
from bovw.classify.presets import DEFAULT_PRESET, PRESETS
from bovw.classify.svm import SVM
from bovw.encode.stream import stack_vectors, stream_vectors
from bovw.encode.vectorizer import ImageVectorizer
from bovw.features.corpus import Corpus
from bovw.features.seen import SeenImages
from bovw.io.image_set import ImageSet
from bovw.vocabulary.vocabulary import Vocabulary

CANNOT_TELL = "this model cannot tell unfamiliar images; train it again for that"


def _classifier_has(method: str) -> Callable[[ImageClassifier], bool]:
    return lambda self: self.classifier is None or hasattr(self.classifier, method)


def training_vectors(vectorizer: ImageVectorizer, corpus: Corpus) -> Vectors:
    """The vectors of the readable images; compact, if there are too many for a Gram matrix."""
    if len(corpus.images) <= svm.MAX_LINEAR_GRAM_ROWS:
        return stack_vectors(vectorizer.encoders_, corpus)
    vectors = (vector for _, vector, _ in stream_vectors(vectorizer.encoders_, corpus))
    return CompactVectors(vectors, len(corpus.images), vectorizer.n_dimensions)


@register("image_classifier")
@estimator
class ImageClassifier(ClassifierMixin, Estimator):
    """A vectorizer and a classifier, trained together on labelled images.

    An image with no features is left out of training. Its predicted class is None, and all its
    probabilities are equal.

    Args:
        vectorizer: By default, that of the ``histogram`` preset. To keep a fitted one as it is,
            wrap it in scikit-learn's ``FrozenEstimator``.
        classifier: Any scikit-learn classifier; that preset's ``SVM`` by default.
        random_state: The seed of every part.
        n_jobs: Threads to use; all cores by default.

    Attributes:
        vectorizer_: The fitted vectorizer.
        classifier_: The fitted classifier.
        classes_: The labels, sorted.
        seen_: Hashes of the training images, by which a test can know them again.
        familiarity_: What tells an image unlike those; None in a model of release 0.3.0.
    """

    vectorizer: ImageVectorizer | FrozenEstimator | None = None
    classifier: BaseEstimator | None = None
    random_state: Seed = None
    n_jobs: Jobs = None

    vectorizer_: ImageVectorizer = learned()
    classifier_: BaseEstimator = learned()
    seen_: SeenImages = learned()
    familiarity_: Familiarity | None = learned()

    def default_parts(self) -> dict[str, Any]:
        return _parts_of(DEFAULT_PRESET)

    @property
    def vocabulary_(self) -> Vocabulary:
        """The words of the first channel."""
        return self.vectorizer_.vocabulary_

    @property
    def fingerprints_(self) -> Array:
        """A short hash of each training file."""
        return self.seen_.fingerprints_

    @property
    def classes_(self) -> Array:
        return self.classifier_.classes_

    @property
    def reuses_words(self) -> bool:
        """Whether any vocabulary is given, rather than learned by ``fit``."""
        if isinstance(self.vectorizer, FrozenEstimator):
            return True
        return any(
            encoder.vocabulary is not None for encoder in self.new_vectorizer().new_encoders()
        )

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn the vocabulary and the classes from a list of images and their labels."""
        self.check_settings()
        images, labels = ImageSet.of(X), np.asarray(y)
        require(labels.shape == (len(images),), f"{len(images)} images need as many labels")
        classes = np.unique(labels)
        require(len(classes) > 1, f"every image is of class '{classes[0]}'; two or more are needed")
        if isinstance(self.vectorizer, FrozenEstimator):
            vectorizer = self.vectorizer.estimator
            corpus = vectorizer.corpus(images, is_hashed=True)
        else:
            vectorizer = self.new_vectorizer()
            vectorizer.fit_corpus(corpus := vectorizer.new_corpus(images))
        return self.fit_encoded(vectorizer, training_vectors(vectorizer, corpus), images, labels)

    def new_vectorizer(self) -> ImageVectorizer:
        """An unfitted copy of the vectorizer, under this model's seed and thread count."""
        return self._new_part("vectorizer")

    def fit_encoded(
        self, vectorizer: ImageVectorizer, vectors: Vectors, images: ImageSet, labels: Array
    ) -> Self:
        """Finish fitting, given a vector for each image that could be read."""
        kept_labels = labels[images.kept]
        if len(lost := np.setdiff1d(labels, kept_labels[has_features(vectors)])):
            raise BovwError(
                f"class '{lost[0]}' has no readable image with features; add or drop it"
            )
        self.seen_ = SeenImages().fit(images)
        self.familiarity_ = Familiarity().fit(vectors, np.flatnonzero(has_features(vectors)))
        return self.fit_vectors(vectorizer, vectors, kept_labels)

    def fit_vectors(self, vectorizer: ImageVectorizer, vectors: Vectors, labels: Array) -> Self:
        """Train the classifier alone, on a fitted vectorizer's vectors."""
        classifier, is_usable = self._new_part("classifier"), has_features(vectors)
        with some_rows(vectors, np.flatnonzero(is_usable)) as usable:
            if has_fit_parameter(classifier, "block_lengths"):
                classifier.fit(usable, labels[is_usable], vectorizer.block_lengths)
            else:  # it may keep the rows, which are about to be swapped back
                classifier.fit(np.array(usable), labels[is_usable])
        self.vectorizer_, self.classifier_ = vectorizer, classifier
        return self

    def explain(self, image: Any, label: Any = None) -> Explanation:
        """Share out an image's score for a class, by default its own, among its parts."""
        check_is_fitted(self, "classifier_")
        return explain(self.vectorizer_, self.classifier_, image, label)

    def predict(self, X: Any) -> Array:
        """The most likely class of each image, or None for an image with no features."""
        labels, is_blank = self.apply("predict", X)
        return np.where(is_blank, np.array(None), labels) if is_blank.any() else labels

    @available_if(_classifier_has("predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class for each image, in the order of ``classes_``."""
        probabilities, is_blank = self.apply("predict_proba", X)
        probabilities[is_blank] = 1 / len(self.classes_)
        return probabilities

    @available_if(_classifier_has("decision_function"))
    def decision_function(self, X: Any) -> Array:
        """The classifier's scores for each image."""
        scores, is_blank = self.apply("decision_function", X)
        scores[is_blank] = 0
        return scores

    def is_unfamiliar(self, X: Any) -> Array:
        """Whether each image is unlike the training set, as about 3% of that set's own kind are."""
        check_is_fitted(self, "classifier_")
        if self.familiarity_ is None:
            raise BovwError(CANNOT_TELL)
        found, is_blank = self._stream(self.familiarity_.is_unfamiliar, self.familiarity_, X)
        return found | is_blank

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of images classified rightly. One with no features counts as wrong."""
        images, labels = ImageSet.of(X), np.asarray(y)
        require(labels.shape == (len(images),), f"{len(images)} images need as many labels")
        is_right = self.predict(images) == labels[images.kept]
        weights = None if sample_weight is None else np.asarray(sample_weight)[images.kept]
        return float(np.average(is_right, weights=weights))

    def apply(self, method: str, X: Any, is_hashed: bool = False) -> tuple[Array, Array]:
        """A method of the classifier for each image, and whether the image has no features."""
        check_is_fitted(self, "classifier_")
        return self._stream(
            getattr(self.classifier_, method), (self.classifier_, method), X, is_hashed
        )

    def judge(self, X: Any) -> tuple[Array, Array, Array]:
        """In one pass: each image's probabilities, whether it is unfamiliar, and whether blank."""
        check_is_fitted(self, "classifier_")
        classifier, familiarity = self.classifier_, self.familiarity_

        def answer(vectors: Array) -> Array:
            marks = familiarity.is_unfamiliar(vectors) if familiarity else np.zeros(len(vectors))
            return np.c_[classifier.predict_proba(vectors), marks]

        answers, is_blank = self._stream(answer, (classifier, familiarity), X)
        return answers[:, :-1], (answers[:, -1] > 0) | is_blank, is_blank

    def _stream(
        self, answer: Callable[[Array], Array], recipe: object, X: Any, is_hashed: bool = False
    ) -> tuple[Array, Array]:
        encoders, corpus = self.vectorizer_.encoders_, self.vectorizer_.corpus(X, is_hashed)
        _, answers, is_blank = zip(*stream_vectors(encoders, corpus, answer, recipe), strict=True)
        return np.array(answers), np.array(is_blank)

    def check_settings(self) -> None:
        """Check the classifier too: now, not after the images have been encoded."""
        super().check_settings()
        if isinstance(self.classifier, SVM):
            self.classifier.check_settings()
            encoders = as_tuple(getattr(self.vectorizer, "encoder", None) or ())
            kernel = self.classifier.kernel
            is_counts = all(e.is_nonnegative for e in encoders)
            require(
                is_counts or kernel == "linear",
                f"the {kernel} kernel is for histograms; use 'linear'",
            )

    def check_learned(self) -> None:
        fits = self.classifier_.n_features_in_ == self.vectorizer_.n_dimensions
        require(fits, "the classifier does not match the vocabulary")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags


def preset(name: str) -> ImageClassifier:
    """The unfitted classifier that ``bovw train -c NAME`` would train."""
    require(name.lower() in PRESETS, f"there is no preset '{name}'; {suggest(name, PRESETS)}")
    return ImageClassifier(**_parts_of(name.lower()))


def _parts_of(name: str) -> dict[str, Any]:
    settings = PRESETS[name]()
    return {"classifier": settings.pop("classifier"), "vectorizer": ImageVectorizer(**settings)}
