"""From image files to classes."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from bovw._core.errors import BovwError, require
from bovw._core.estimator import Estimator, as_tuple, estimator, learned
from bovw._core.schema import Array, Jobs, Seed
from bovw.classify import svm
from bovw.classify.compact import CompactVectors, Vectors, has_features, some_rows
from bovw.classify.explanation import Explanation, explain
from bovw.classify.svm import SVM
from bovw.encode.corpus import REMEMBERED_BYTES, Corpus
from bovw.encode.histogram import Histogram
from bovw.encode.stream import stack_vectors, stream_vectors, warn_of_blank
from bovw.encode.vectorizer import ImageVectorizer
from bovw.features.dense_sift import DenseSIFT
from bovw.io.image_set import ImageSet


def _classifier_has(method: str) -> Callable[[ImageClassifier], bool]:
    return lambda self: self.classifier is None or hasattr(self.classifier, method)


def training_vectors(vectorizer: ImageVectorizer, corpora: list[Corpus]) -> Vectors:
    """The vectors of the readable images; compact, if there are too many for a Gram matrix."""
    if len(corpora[0].images) <= svm.MAX_LINEAR_GRAM_ROWS:
        return stack_vectors(vectorizer.encoders_, corpora)
    vectors = (vector for _, vector in stream_vectors(vectorizer.encoders_, corpora))
    return CompactVectors(vectors, len(corpora[0].images), vectorizer.n_dimensions)


@estimator
class ImageClassifier(ClassifierMixin, Estimator):
    """A vectorizer and a classifier, trained together on labelled images.

    An image with no features is left out of training. Its predicted class is None, and all its
    probabilities are equal.

    Args:
        vectorizer: By default, that of the ``histogram`` preset. To keep a fitted one as it is,
            wrap it in scikit-learn's ``FrozenEstimator``.
        classifier: Any scikit-learn classifier; ``SVM()`` by default.
        random_state: The seed of every part.
        n_jobs: Threads to use; all cores by default.

    Attributes:
        vectorizer_: The fitted vectorizer.
        classifier_: The fitted classifier.
        classes_: The labels, sorted.
        fingerprints_: A short hash of each training file, by which a test can know it again.
    """

    vectorizer: ImageVectorizer | FrozenEstimator | None = None
    classifier: BaseEstimator | None = None
    random_state: Seed = None
    n_jobs: Jobs = None

    vectorizer_: ImageVectorizer = learned()
    classifier_: BaseEstimator = learned()
    fingerprints_: Array = learned()

    def default_parts(self) -> dict[str, Any]:
        encoder = Histogram(2048, pca=48, assignment="soft", pyramid=(1, 2, 3), probe=1.5)
        return {"vectorizer": ImageVectorizer(DenseSIFT("auto"), encoder), "classifier": SVM()}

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
            corpora = vectorizer.corpora(images)
        else:
            vectorizer = self.new_vectorizer()
            vectorizer.fit_corpora(corpora := vectorizer.corpora(images, REMEMBERED_BYTES))
        return self.fit_encoded(vectorizer, training_vectors(vectorizer, corpora), images, labels)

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
        self.fit_vectors(vectorizer, vectors, kept_labels)
        self.fingerprints_ = np.setdiff1d(
            images.fingerprints()[images.kept], np.zeros(1, np.uint64)
        )
        return self

    def fit_vectors(self, vectorizer: ImageVectorizer, vectors: Vectors, labels: Array) -> Self:
        """Train the classifier alone, on a fitted vectorizer's vectors."""
        classifier, is_usable = self._new_part("classifier"), has_features(vectors)
        with some_rows(vectors, np.flatnonzero(is_usable)) as usable:
            if isinstance(classifier, SVM):
                classifier.fit(usable, labels[is_usable], vectorizer.block_lengths)
            else:  # it may keep the rows, which are about to be swapped back
                classifier.fit(np.array(usable), labels[is_usable])
        self.classifier_ = classifier
        self.vectorizer_, self.fingerprints_ = vectorizer, np.empty(0, np.uint64)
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

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of images classified rightly. One with no features counts as wrong."""
        images, labels = ImageSet.of(X), np.asarray(y)
        require(labels.shape == (len(images),), f"{len(images)} images need as many labels")
        is_right = self.predict(images) == labels[images.kept]
        weights = None if sample_weight is None else np.asarray(sample_weight)[images.kept]
        return float(np.average(is_right, weights=weights))

    def apply(self, method: str, X: Any) -> tuple[Array, Array]:
        """A method of the classifier for each image, and whether the image has no features."""
        check_is_fitted(self, "classifier_")
        images = ImageSet.of(X)

        def answer(vectors: list[Array]) -> Iterable[tuple[Any, bool]]:
            found = getattr(self.classifier_, method)(np.stack(vectors))
            return zip(found, (not vector.any() for vector in vectors), strict=True)

        vector_of = self.vectorizer_.vector_of
        answers = dict(
            images.map(
                lambda position: vector_of(images.items[position]),
                "Classifying images",
                self.n_jobs,
                lambda: (self, method),
                finish=answer,
            )
        )
        for position in (position for position, (_, blank) in answers.items() if blank):
            warn_of_blank(images.name(position))
        rows, is_blank = zip(*answers.values(), strict=True)
        return np.array(rows), np.array(is_blank)

    def check_settings(self) -> None:
        """Check the classifier too: now, not after the images have been encoded."""
        super().check_settings()
        if isinstance(self.classifier, SVM):
            self.classifier.check_settings()
            encoders = as_tuple(getattr(self.vectorizer, "encoder", None) or ())
            kernel = self.classifier.kernel
            is_counts = all(isinstance(e, Histogram) for e in encoders)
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
