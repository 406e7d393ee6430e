"""Scoring models on images that none of their parts has seen."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw._runtime.resume import digest
from bovw.classify.classifier import ImageClassifier, training_vectors
from bovw.classify.compact import Vectors, has_features, some_rows
from bovw.classify.scores import Scores
from bovw.encode.vectorizer import ImageVectorizer
from bovw.features.corpus import REMEMBERED_BYTES
from bovw.io.image_set import ImageSet

_SHARED_FEATURE_BYTES = 1 << 30
_BATCH_ROWS = 512


class Workbench:
    """Trains and scores models on parts of one set of labelled images.

    Models that are scored in a row share what they can: features, then words, then vectors.
    """

    def __init__(self, images: ImageSet, labels: Array, *, many_passes: bool = False) -> None:
        self.images, self.labels = images, labels
        self._remember = _SHARED_FEATURE_BYTES if many_passes else REMEMBERED_BYTES
        # The vectors of many trials would fill a disk, so only their scores are saved.
        self._passed = images.unsaved() if many_passes else images
        self._latest: dict[str, tuple[Any, Any]] = {}

    def compare(self, models: Sequence[ImageClassifier], folds: list[Array]) -> list[list[Scores]]:
        """Each model's scores on each fold, for which everything is fitted on the other folds."""
        keys = [_keys(model.new_vectorizer()) for model in models]
        trials = sorted(
            (key[0], fold, key[1:], number)
            for number, key in enumerate(keys)
            for fold in range(len(folds))
        )
        scores: list[list[Scores]] = [[] for _ in models]
        for _, fold, _, number in trials:
            trial = models[number], folds[fold]
            recipe = partial(self._recipe, *trial)
            score = self.images.executor.once(recipe, partial(self.score, *trial))
            scores[number].append(score)
        return scores

    def score(self, model: ImageClassifier, is_held: Array) -> Scores:
        vectorizer, vectors = self._encoded(model, is_held)
        kept = np.array(self.images.kept)
        held, used = np.flatnonzero(is_held[kept]), np.flatnonzero(~is_held[kept])
        with some_rows(vectors, used) as training:
            trained = clone(model).fit_vectors(vectorizer, training, self.labels[kept[used]])
        require(len(held), "none of the held-out images could be read; give --folds 0 or --test")
        batches = (vectors[held[part]] for part in parallel.spans(len(held), _BATCH_ROWS))
        probabilities = np.concatenate(list(map(trained.classifier_.predict_proba, batches)))
        probabilities *= has_features(vectors)[held, None]
        return Scores.of(self.labels, kept[held], trained.classes_, probabilities)

    def finish(self, model: ImageClassifier, is_held: Array) -> ImageClassifier:
        """Train on all the images, with words learned from those that are not held."""
        vectorizer, vectors = self._encoded(model, is_held)
        self._latest.clear()
        return model.fit_encoded(vectorizer, vectors, self.images, self.labels)

    def _recipe(self, model: ImageClassifier, is_held: Array) -> object:
        return model, is_held, self.labels, self.images.identity()

    def _encoded(self, model: ImageClassifier, is_held: Array) -> tuple[ImageVectorizer, Vectors]:
        if isinstance(model.vectorizer, FrozenEstimator):
            frozen = model.vectorizer.estimator
            corpus = frozen.corpus(self._passed, is_hashed=True)
            return frozen, self._shared(
                "vectors", digest(frozen), lambda: training_vectors(frozen, corpus)
            )
        vectorizer, fold = model.new_vectorizer(), is_held.tobytes()
        features, words, everything = _keys(vectorizer)
        corpus = self._shared(
            "features", features, lambda: vectorizer.new_corpus(self._passed, self._remember)
        )
        training = corpus.only(np.flatnonzero(~is_held).tolist())

        def encode() -> tuple[ImageVectorizer, Vectors]:
            fitted = self._shared("words", (fold, words), lambda: vectorizer.fit_corpus(training))
            if fitted is not vectorizer:
                reused = {"vocabulary": FrozenEstimator(fitted)}
                encoders = [each.set_params(**reused) for each in vectorizer.new_encoders()]
                vectorizer.set_params(encoder=encoders).fit_corpus(training)
            return vectorizer, training_vectors(vectorizer, corpus)

        return self._shared("vectors", (fold, everything), encode)

    def _shared(self, stage: str, key: object, make: Callable[[], Any]) -> Any:
        if stage not in self._latest or self._latest[stage][0] != key:
            self._latest.pop(stage, None)  # frees the old before making the new
            self._latest[stage] = key, make()
        return self._latest[stage][1]


def _keys(vectorizer: ImageVectorizer) -> tuple[bytes, bytes, bytes]:
    """Digests of the settings that decide the features, the words and the vectors."""
    encoders = vectorizer.new_encoders()
    deciding = [(each.new_vocabulary(), each.vocabulary) for each in encoders]
    features = vectorizer.extractor, vectorizer.max_side, vectorizer.color, vectorizer.channels
    return digest(features), digest((features, deciding)), digest((features, encoders))
