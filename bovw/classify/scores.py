"""How well probabilities match the truth."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy from sklearn import metrics

from bovw._core.schema import Array

_CALIBRATION_BINS = 15
_Z_95 = 1.96


@dataclass(frozen=True, eq=False)
class Scores:
    """Predictions for some images, and what follows from them. Shares run from 0 to 1.

    Attributes:
        classes: The name of every class that the model or the truth has.
        positions: Which images these are.
        truth: Each image's class, as an index into ``classes``.
        probabilities: (images, classes). A row of zeros is an image with no features.
    """

    classes: list[str]
    positions: Array
    truth: Array
    probabilities: Array

    @classmethod
    def of(cls, labels: Array, positions: Array, known: Array, probabilities: Array) -> Scores:
        """From all the images' labels, and some images' probabilities for the ``known`` classes."""
        names, known = labels.astype(str), known.astype(str)
        classes = np.union1d(names, known)
        spread = np.zeros((len(positions), len(classes)))
        spread[:, classes.searchsorted(known)] = probabilities
        return cls(classes.tolist(), positions, classes.searchsorted(names[positions]), spread)

    @classmethod
    def pooled(cls, folds: list[Scores]) -> Scores:
        columns = zip(*((f.positions, f.truth, f.probabilities) for f in folds), strict=True)
        return cls(folds[0].classes, *map(np.concatenate, columns))

    def without(self, positions: Iterable[int]) -> Scores:
        rest = ~np.isin(self.positions, list(positions))
        return Scores(
            self.classes, self.positions[rest], self.truth[rest], self.probabilities[rest]
        )

    @cached_property
    def confidence(self) -> Array:
        return self.probabilities.max(axis=1)

    @cached_property
    def predicted(self) -> Array:
        """Each image's most likely class, or -1 for one with no features."""
        return np.where(self.confidence > 0, self.probabilities.argmax(axis=1), -1)

    @cached_property
    def confusion(self) -> Array:
        """Counts by true class, in rows, and by predicted class."""
        counts = np.zeros((len(self.classes), len(self.classes) + 1), int)
        np.add.at(counts, (self.truth, self.predicted), 1)
        return counts[:, :-1]

    @cached_property
    def support(self) -> Array:
        return np.bincount(self.truth, minlength=len(self.classes))

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.predicted == self.truth))

    @property
    def mean_class_accuracy(self) -> float:
        """The mean recall of the classes that have images."""
        is_present = self.support > 0
        return float(np.mean(self.confusion.diagonal()[is_present] / self.support[is_present]))

    @property
    def accuracy_interval(self) -> tuple[float, float]:
        """Wilson's 95% interval."""
        share, spare = self.accuracy, _Z_95**2 / len(self.truth)
        reach = (spare * share * (1 - share) + spare**2 / 4) ** 0.5
        middle = share + spare / 2
        return max(0.0, (middle - reach) / (1 + spare)), min(1.0, (middle + reach) / (1 + spare))

    @property
    def calibration_error(self) -> float:
        """The expected gap between confidence and accuracy, over 15 bins of confidence."""
        bins = np.ceil(self.confidence * _CALIBRATION_BINS).astype(int)
        gaps = np.bincount(bins, self.confidence - (self.predicted == self.truth))
        return float(np.abs(gaps).sum() / len(bins))

    @property
    def ranking(self) -> tuple[Array, Array] | None:
        """With two classes, both present: whether each image is of the second, and its odds."""
        if len(self.classes) != 2 or not self.support.all():
            return None
        return self.truth == 1, np.where(self.confidence > 0, self.probabilities[:, 1], 0.5)

    def per_class(self) -> dict[str, dict[str, Any]]:
        """Precision is None for a class never predicted, and recall for one with no images."""
        columns = self.confusion.diagonal(), self.confusion.sum(axis=0), self.support
        return {
            name: {
                "images": int(actual),
                "precision": float(right / named) if named else None,
                "recall": float(right / actual) if actual else None,
            }
            for name, right, named, actual in zip(self.classes, *columns, strict=True)
        }

    def summary(self) -> dict[str, Any]:
        """Every figure, as plain data."""
        figures = {
            "accuracy": self.accuracy,
            "mean_class_accuracy": self.mean_class_accuracy,
            "accuracy_interval": self.accuracy_interval,
            "calibration_error": self.calibration_error,
            "images": len(self.truth),
            "classes": self.per_class(),
            "confusion": self.confusion.tolist(),
        }
        if self.ranking:
            figures["roc_auc"] = float(metrics.roc_auc_score(*self.ranking))
            figures["average_precision"] = float(metrics.average_precision_score(*self.ranking))
        return figures


def spread_of(folds: list[Scores]) -> float:
    """The standard deviation of the folds' mean class accuracies; 0 for a single one."""
    each = [fold.mean_class_accuracy for fold in folds]
    return float(np.std(each, ddof=1)) if len(each) > 1 else 0.0
