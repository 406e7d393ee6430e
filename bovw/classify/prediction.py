"""The most likely classes of images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bovw._core.display import html_table
from bovw._core.errors import require
from bovw.classify.classifier import ImageClassifier
from bovw.io.images import PathLike
from bovw.io.inputs import images_in
from bovw.io.output import FileKind
from bovw.io.tables import write_rows

PREDICTIONS_FILE = FileKind("table of predictions", rb"path,label,probability[,\r]")


class Candidate(NamedTuple):
    label: Any
    probability: float


@dataclass(frozen=True)
class Prediction:
    """An image's classes, the most likely first. One with no features has none.

    Attributes:
        path: Its file as it was given, or ``image N`` if it has none.
        unfamiliar: Whether it is unlike the training set, so that its classes mean little.
    """

    path: str
    top: tuple[Candidate, ...]
    unfamiliar: bool = False

    @property
    def label(self) -> Any:
        return self.top[0].label if self.top else None

    @property
    def probability(self) -> float | None:
        return self.top[0].probability if self.top else None

    def _repr_html_(self) -> str:
        return Predictions([self])._repr_html_()


class Predictions(list[Prediction]):
    """A list with the prediction of each image."""

    header = "image", "class", "probability", "runners-up"

    def rows(self) -> Iterator[Sequence[str]]:
        """As people read them."""
        for each in self:
            others = ", ".join(f"{label} {share:.1%}" for label, share in each.top[1:])
            label = f"{each.label}{' (unfamiliar)' * each.unfamiliar}"
            best = (label, f"{each.probability:.1%}") if each.top else ()
            yield each.path, *(best or ("(no features to go on)", "")), others

    def to_csv(self, path: PathLike) -> None:
        """Write ``path``, ``label``, ``probability``, ``label_2``, …, and ``unfamiliar``."""
        depth = max((len(each.top) for each in self), default=1)
        suffixes = ["", *(f"_{rank}" for rank in range(2, depth + 1))]
        header = [name + suffix for suffix in suffixes for name in Candidate._fields]

        def row(each: Prediction) -> list[object]:
            cells = [cell for label, share in each.top for cell in (label, round(share, 6))]
            return [each.path, *(cells or [""] * len(header)), str(each.unfamiliar).lower()]

        write_rows(Path(path), PREDICTIONS_FILE, ["path", *header, "unfamiliar"], map(row, self))

    def _repr_html_(self) -> str:
        return html_table(self.header, self.rows())


def predict(model: ImageClassifier, images: Any, top: int = 3) -> Predictions:
    """The ``top`` most likely classes of each image, as ``bovw predict`` gives them.

    Args:
        model: A fitted classifier.
        images: A folder, a file, or a list of folders and images.
        top: How many classes to list for each image.
    """
    require(isinstance(model, ImageClassifier), "give a classifier first, as bovw.load reads it")
    require(isinstance(top, int | np.integer) and top >= 1, f"top must be 1 or more, not {top}")
    images = images_in(images)
    answers = model.judge(images)
    classes, found = model.classes_.tolist(), Predictions()
    for position, shares, unfamiliar, blank in zip(images.kept, *answers, strict=True):
        ranking = np.argsort(-shares, kind="stable")[: 0 if blank else top]
        candidates = tuple(Candidate(classes[i], float(shares[i])) for i in ranking)
        found.append(Prediction(images.name(position), candidates, bool(unfamiliar)))
    return found
