"""Scores, with an account of how they were obtained."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from bovw._core.schema import Array
from bovw.classify.classifier import ImageClassifier
from bovw.classify.scores import Scores
from bovw.io.image_set import ImageSet

_METHODS = {
    "test": "Scored on {images:,} test images.",
    "holdout": (
        "Scored on {images:,} images, a fifth of each class, that were held out of {parts}. "
        "The saved classifier was then trained on all the images."
    ),
    "cross-validation": (
        "Scored by {folds}-fold cross-validation, refitting {parts} in each fold. "
        "The saved model was then trained on all the images."
    ),
}


@dataclass(frozen=True)
class Assessment:
    """The scores of each fold, or of one test, on these labelled images.

    Attributes:
        reuses_words: Whether the vocabulary came from elsewhere, and so from unknown images.
        seen: The positions of the test images whose very files were also trained on.
    """

    method: Literal["test", "holdout", "cross-validation"]
    folds: list[Scores]
    images: ImageSet
    labels: Array
    reuses_words: bool
    seen: list[int] = field(default_factory=list)

    @classmethod
    def by_test(cls, model: ImageClassifier, images: ImageSet, labels: Array) -> Assessment:
        probabilities, is_blank = model.apply("predict_proba", images)
        kept = np.array(images.kept)
        scores = Scores.of(labels, kept, model.classes_, probabilities * ~is_blank[:, None])
        seen = kept[np.isin(images.fingerprints()[kept], model.fingerprints_)]
        return cls("test", [scores], images, labels, model.reuses_words, seen.tolist())

    @cached_property
    def scores(self) -> Scores:
        return Scores.pooled(self.folds)

    @property
    def spread(self) -> float:
        """The standard deviation of the folds' mean class accuracies; 0 for a single one."""
        each = [fold.mean_class_accuracy for fold in self.folds]
        return float(np.std(each, ddof=1)) if len(each) > 1 else 0.0

    def summary(self) -> dict[str, Any]:
        """Every figure, as plain data."""
        figures = self.scores.summary() | {"method": self.method}
        if self.method == "cross-validation":
            figures["folds"] = [fold.mean_class_accuracy for fold in self.folds]
            figures["spread"] = self.spread
        return figures | {"seen_in_training": list(map(self.images.name, self.seen))}

    def notes(self) -> list[str]:
        """What a reader must know to trust the figures."""
        parts = "the classifier" if self.reuses_words else "the vocabulary and the classifier"
        counts = {"images": len(self.scores.truth), "folds": len(self.folds)}
        notes = [_METHODS[self.method].format(parts=parts, **counts)]
        if self.reuses_words:
            notes.append("The vocabulary was reused: if it saw these images, the score flatters.")
        if unscored := np.count_nonzero(self.scores.support == 0):
            notes.append(f"Classes with no image to score, left out of the mean: {unscored:,}.")
        if self.method == "cross-validation":
            notes.append(
                f"The folds' mean class accuracies have a standard deviation of {self.spread:.1%}."
            )
        if len(self.seen) == len(self.scores.truth):
            notes.append(
                "All of these files were also in training, so the score is no guide to new images."
            )
        elif self.seen:
            rest = self.scores.without(self.seen).mean_class_accuracy
            notes.append(
                f"Files that were also in training: {len(self.seen):,}. "
                f"Without them, mean class accuracy is {rest:.1%}."
            )
        if blank := np.count_nonzero(self.scores.predicted < 0):
            notes.append(f"Images with no features, which count as mistakes: {blank:,}.")
        return notes
