"""How well predictions match the truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bovw.schema import Array


@dataclass(frozen=True)
class ClassScore:
    images: int
    recall: float


@dataclass(frozen=True)
class Scores:
    """Shares from 0 to 1. The mean is over the classes that have images."""

    accuracy: float
    mean_class_accuracy: float
    images: int
    classes: dict[str, ClassScore]


def score(truth: Sequence[str], predicted: Array) -> Scores:
    """Score predictions, of which None is always wrong."""
    is_right = np.array(
        [p is not None and str(p) == t for t, p in zip(truth, predicted, strict=True)]
    )
    names, targets, counts = np.unique(truth, return_inverse=True, return_counts=True)
    recalls = np.bincount(targets, is_right) / counts
    classes = {
        str(name): ClassScore(int(count), float(recall))
        for name, count, recall in zip(names, counts, recalls, strict=True)
    }
    return Scores(float(is_right.mean()), float(recalls.mean()), len(truth), classes)
