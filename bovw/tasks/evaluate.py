"""Score a classifier on labelled images."""

import warnings
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from bovw.classify.classifier import ImageClassifier
from bovw.classify.scores import score
from bovw.errors import BovwWarning, require
from bovw.io.image_set import ImageSet
from bovw.io.labels import list_labeled_images
from bovw.tasks.base import Outcome, Table, Task, counted, required
from bovw.tasks.models import load_classifier


@dataclass(kw_only=True)
class Evaluate(Task):
    """``bovw evaluate``.

    Args:
        model: The model file.
        images: A folder with a sub-folder for each class.
        labels: A CSV of file names and classes, in place of sub-folders.
    """

    model: Path = required("give a model file")
    images: Path = required("give a folder with a sub-folder for each class")
    labels: Path | None = None

    def run(self) -> Outcome:
        model = load_classifier(self.model, self.jobs)
        paths, truth = list_labeled_images(self.images, self.labels)
        truth = match_classes(truth, model.classes_, self.labels or self.images)
        return evaluate(model, self.image_set(paths), truth)


def match_classes(truth: list[str], classes: Iterable[object], source: Path) -> list[str]:
    """Test labels spelled as the model spells them. A class that it never saw is reported."""
    known = set(map(str, classes))
    by_case = {name.casefold(): name for name in sorted(known)}
    truth = [name if name in known else by_case.get(name.casefold(), name) for name in truth]
    unknown = sorted(set(truth) - known)
    require(known & set(truth), f"{source} has none of the model's classes, such as '{min(known)}'")
    if unknown:
        message = f"the model has no class {', '.join(unknown)}; those images count as mistakes"
        warnings.warn(message, BovwWarning, stacklevel=1)
    return truth


def evaluate(model: ImageClassifier, images: ImageSet, truth: list[str]) -> Outcome:
    predicted = model.predict(images)
    scores = score([truth[position] for position in images.kept], predicted)
    rows = [
        (name, f"{each.images:,}", f"{each.recall:.1%}") for name, each in scores.classes.items()
    ]
    summary = (
        f"Accuracy {scores.accuracy:.1%}, mean class accuracy {scores.mean_class_accuracy:.1%}, "
        f"on {counted(scores.images, 'image')}."
    )
    return Outcome(asdict(scores), [Table(("class", "images", "recall"), rows), summary])
