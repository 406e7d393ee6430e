"""The page that shows which parts of each photo spoke for its class."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bovw._core.schema import Array
from bovw.classify.classifier import ImageClassifier
from bovw.classify.prediction import Predictions
from bovw.io.image_set import ImageSet
from bovw.io.images import read_image
from bovw.io.pictures import embedded
from bovw.report.page import MAX_PHOTOS_SHOWN, shortener, write_page

_SIDE = 480
_FOR, _AGAINST = np.array([235, 60, 10]), np.array([10, 100, 235])


def write_prediction_report(
    path: Path, model: ImageClassifier, images: ImageSet, answers: Predictions
) -> None:
    answer_at = dict(zip(images.kept, answers[:MAX_PHOTOS_SHOWN], strict=False))

    def illustrated(position: int) -> dict[str, Any]:
        answer, photo = answer_at[position], read_image(images.items[position], _SIDE)
        shown = vars(answer) | {"label": answer.label, "photo": embedded(photo)}
        if not answer.top:
            return shown
        why = model.explain(images.items[position], answer.label)
        return shown | {
            "heat": embedded(_overlaid(photo, why.heat_map())),
            "score": why.score,
            "baseline": why.baseline,
        }

    shown = [
        each for _, each in images.only(answer_at).map(illustrated, "Explaining", model.n_jobs)
    ]
    short = shortener(each["path"] for each in shown)
    write_page(path, "prediction.html", answers=shown, total=len(answers), short=short)


def _overlaid(photo: Array, heat: Array) -> Array:
    """The photo in pale grey, tinted red where it spoke for the class and blue where against."""
    strength = cv2.resize(heat, photo.shape[1::-1])[..., None] / (np.abs(heat).max() or 1)
    grey = 60 + 0.7 * cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)[..., None]
    opacity = 0.75 * np.abs(strength)
    return (grey + opacity * (np.where(strength > 0, _FOR, _AGAINST) - grey)).astype(np.uint8)
