"""The page that shows how well a classifier does, where it fails, and what it goes by."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from bovw._core import registry
from bovw.classify.assessment import Assessment
from bovw.classify.classifier import ImageClassifier
from bovw.classify.evidence import telling_words
from bovw.classify.sweep import Sweep
from bovw.io.pictures import embedded
from bovw.report import charts
from bovw.report.page import contact_sheet, shortener, write_page

_MISTAKES = 24
_TABLE_CLASSES = 30  # past this, the confusion matrix is a picture
_WORDS, _ROWS, _COLUMNS, _SIDE = 6, 2, 4, 40


def write_classification_report(
    path: Path, model: ImageClassifier, assessment: Assessment, sweep: Sweep | None = None
) -> None:
    scores = assessment.scores
    shares = scores.confusion / np.maximum(scores.support, 1)[:, None]
    described = assessment.data.images.only(scores.positions[scores.predicted >= 0].tolist())
    words = telling_words(model, described, assessment.data.labels, _WORDS, _ROWS * _COLUMNS, _SIDE)
    is_large, ranking = len(scores.classes) > _TABLE_CLASSES, scores.ranking
    parts = {"vectorizer": model.new_vectorizer(), "classifier": model.classifier_}
    write_page(
        path,
        "classification.html",
        figures=assessment.summary(),
        notes=assessment.notes(),
        short=shortener(map(assessment.data.images.name, scores.positions.tolist())),
        classes=scores.classes,
        shares=shares,
        confusion_picture=charts.confusion_matrix(shares) if is_large else None,
        curves=ranking and (charts.roc_curve(*ranking), charts.precision_recall_curve(*ranking)),
        mistakes=_mistakes(model, assessment),
        words={
            name: [
                (word, embedded(contact_sheet(word.patches, _ROWS, _COLUMNS, _SIDE)))
                for word in top
            ]
            for name, top in words.items()
        },
        sweep=sweep,
        sweep_plot=sweep and charts.sweep(*sweep.lines()),
        settings=json.dumps(
            {k: registry.describe(v) for k, v in parts.items()}, default=lambda _: "reused"
        ),
    )


def _mistakes(model: ImageClassifier, assessment: Assessment) -> list[dict[str, Any]]:
    scores, images = assessment.scores, assessment.data.images
    wrong = np.flatnonzero((scores.predicted != scores.truth) & (scores.predicted >= 0))
    return [
        {
            "picture": embedded(
                model.vectorizer_.reader_.read(images.items[scores.positions[row]], 240).rgb
            ),
            "path": Path(images.name(scores.positions[row])),
            "truth": scores.classes[scores.truth[row]],
            "predicted": scores.classes[scores.predicted[row]],
            "confidence": scores.confidence[row],
        }
        for row in wrong[np.argsort(-scores.confidence[wrong], kind="stable")[:_MISTAKES]]
    ]
