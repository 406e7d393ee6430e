"""Opening the model that a task was pointed at."""

from pathlib import Path

from bovw.app.base import load_model
lazy from bovw.classify.classifier import ImageClassifier
lazy from bovw.encode.vectorizer import ImageVectorizer, vectorizer_in


def load_vectorizer(path: Path, n_jobs: int | None) -> ImageVectorizer:
    """A saved vocabulary, or the one inside a saved classifier."""
    remedy = "give a model made by 'bovw vocab' or 'bovw train'"
    model = load_model(
        path, n_jobs, "image_vectorizer", "image_classifier", "vocabulary", remedy=remedy
    )
    return vectorizer_in(model)


def load_classifier(path: Path, n_jobs: int | None) -> ImageClassifier:
    remedy = "it knows no classes, so make a model with 'bovw train'"
    return load_model(path, n_jobs, "image_classifier", remedy=remedy)
