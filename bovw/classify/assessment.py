"""Scores, with an account of how they were obtained."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from bovw._core.display import html_table
from bovw.classify.classifier import ImageClassifier
from bovw.classify.dataset import Labeled, MakeImageSet, read_parts
from bovw.classify.leaks import copies_among
from bovw.classify.scores import Scores, spread_of
from bovw.io.image_set import ImageSet

_METHODS = {
    "test": "Scored on {images:,} {role} images{place}.",
    "holdout": (
        "Scored on {images:,} images, a fifth of each class, that were held out of {parts}. "
        "The saved classifier was then trained on all the images."
    ),
    "cross-validation": (
        "Scored by {folds}-fold cross-validation, refitting {parts} in each fold. "
        "The saved model was then trained on all the images."
    ),
}


@dataclass(frozen=True, repr=False)
class Assessment:
    """The scores of each fold, or of one test, on some labelled images.

    Attributes:
        reuses_words: Whether the vocabulary came from elsewhere.
        seen: The positions of the scored images of which a copy was trained on.
        seen_by_words: The same for a reused vocabulary; None if its images are unknown.
    """

    method: Literal["test", "holdout", "cross-validation"]
    folds: list[Scores]
    data: Labeled
    reuses_words: bool
    seen: list[int]
    seen_by_words: list[int] | None

    @classmethod
    def of_test(
        cls, model: ImageClassifier, data: Labeled, training: ImageSet | None = None
    ) -> Self:
        probabilities, is_blank = model.apply("predict_proba", data.images, is_hashed=True)
        kept = np.array(data.images.kept)
        scores = Scores.of(data.labels, kept, model.classes_, probabilities * ~is_blank[:, None])
        seen = model.seen_.among(data.images, model.n_jobs)
        by_words = _seen_by_words(model, data.images)
        if training:
            seen = sorted({*seen, *copies_among(data.images, training, model.n_jobs)})
        return cls("test", [scores], data, model.reuses_words, seen, by_words)

    @classmethod
    def of_folds(
        cls, model: ImageClassifier, data: Labeled, folds: list[Scores], is_crossed: bool
    ) -> Self:
        scored = data.images.only(Scores.pooled(folds).positions.tolist())
        by_words = _seen_by_words(model, scored)
        return cls(
            "cross-validation" if is_crossed else "holdout",
            folds,
            data,
            model.reuses_words,
            [],
            by_words,
        )

    @property
    def accuracy(self) -> float:
        return self.scores.accuracy

    @property
    def mean_class_accuracy(self) -> float:
        return self.scores.mean_class_accuracy

    @cached_property
    def scores(self) -> Scores:
        return Scores.pooled(self.folds)

    def summary(self) -> dict[str, Any]:
        """Every figure, as plain data."""
        figures = self.scores.summary() | {"method": self.method}
        if self.method == "cross-validation":
            figures["folds"] = [fold.mean_class_accuracy for fold in self.folds]
            figures["spread"] = spread_of(self.folds)
        if self.data.role:
            figures["part"] = self.data.source
        if self.reuses_words and self.seen_by_words is not None:
            figures["seen_by_vocabulary"] = list(map(self.data.images.name, self.seen_by_words))
        return figures | {"seen_in_training": list(map(self.data.images.name, self.seen))}

    def headline(self) -> str:
        low, high = self.scores.accuracy_interval
        return (
            f"Mean class accuracy {self.mean_class_accuracy:.1%}; "
            f"accuracy {self.accuracy:.1%} (95% interval {low:.1%} to {high:.1%})."
        )

    def table(self) -> tuple[Sequence[str], list[Sequence[str]]]:
        """A header, and a row for each class."""
        shares = "precision", "recall"
        return ("class", "images", *shares), [
            (
                name,
                f"{each['images']:,}",
                *("-" if each[s] is None else f"{each[s]:.1%}" for s in shares),
            )
            for name, each in self.scores.per_class().items()
        ]

    def notes(self) -> list[str]:
        """What a reader must know to trust the figures."""
        parts = "the classifier" if self.reuses_words else "the vocabulary and the classifier"
        counts = {"images": len(self.scores.truth), "folds": len(self.folds)}
        role, place = self.data.role or "test", f" in {self.data.source}" if self.data.role else ""
        notes = [_METHODS[self.method].format(parts=parts, role=role, place=place, **counts)]
        if self.seen_by_words is None:
            notes.append("The vocabulary was reused: if it saw these images, the score flatters.")
        elif self.seen_by_words:
            count = f"{len(self.seen_by_words):,} of these images"
            notes.append(f"The reused vocabulary has seen {count}, so the score flatters.")
        if unscored := np.count_nonzero(self.scores.support == 0):
            notes.append(f"Classes with no image to score, left out of the mean: {unscored:,}.")
        if self.method == "cross-validation":
            spread = spread_of(self.folds)
            notes.append(
                f"The folds' mean class accuracies have a standard deviation of {spread:.1%}."
            )
        if len(self.seen) == len(self.scores.truth):
            notes.append(
                "All of these images were also in training, so the score is no guide to new images."
            )
        elif self.seen:
            rest = self.scores.without(self.seen).mean_class_accuracy
            notes.append(
                f"Images of which a copy was also in training: {len(self.seen):,}. "
                f"Without them, mean class accuracy is {rest:.1%}."
            )
        if blank := np.count_nonzero(self.scores.predicted < 0):
            notes.append(f"Images with no features, which count as mistakes: {blank:,}.")
        return notes

    def __repr__(self) -> str:
        return f"Assessment({self.method}, mean class accuracy {self.mean_class_accuracy:.1%})"

    def _repr_html_(self) -> str:
        return html_table(*self.table(), " ".join([self.headline(), *self.notes()]))


def evaluate(
    model: ImageClassifier,
    images: Any,
    labels: Any = None,
    *,
    image_set: MakeImageSet = ImageSet.of,
) -> Assessment:
    """Score a fitted classifier, as ``bovw evaluate`` does. The arguments are those of `train`.

    Of a set that comes in parts, the test part is scored, or failing that the validation part.
    """
    data = read_parts(images, labels, image_set)[-1]
    return Assessment.of_test(model, data.spelled_as(model.classes_))


def _seen_by_words(model: ImageClassifier, images: ImageSet) -> list[int] | None:
    if not model.reuses_words:
        return []
    seen = model.vectorizer_.seen_
    return seen and seen.among(images, model.n_jobs)
