"""Score a classifier on labelled images."""

import warnings
from collections.abc import Iterable
from pathlib import Path

lazy import numpy as np

from bovw._core.errors import BovwWarning, require
from bovw.app.base import LongTask, Outcome, Table
from bovw.app.options import argument, option
lazy from bovw._core.schema import Array
lazy from bovw.app.models import load_classifier
lazy from bovw.classify.assessment import Assessment
lazy from bovw.io.labels import list_labeled_images
lazy from bovw.io.output import check_outputs
lazy from bovw.report.classification import write_classification_report
lazy from bovw.report.page import REPORT_FILE, percent

_SEEN_LISTED = 20


class Evaluate(LongTask):
    """Score a classifier on labelled images."""

    model: Path = argument("MODEL", "A model file.")
    images: Path = argument("IMAGES", "A folder with a sub-folder for each class.")
    labels: Path | None = option(
        "--labels FILE.csv", "File names and classes, in place of sub-folders."
    )
    report: Path | None = option("--report FILE.html", "Write a page with pictures.")

    def run(self) -> Outcome:
        check_outputs((self.report, REPORT_FILE))
        model = load_classifier(self.model, self.jobs)
        paths, truth = list_labeled_images(self.images, self.labels)
        labels = match_classes(truth, model.classes_, self.labels or self.images)
        assessment = Assessment.by_test(model, self.image_set(paths), labels)
        text = assessment_text(assessment)
        if self.report:
            write_classification_report(self.report, model, assessment)
            text.append(f"Wrote {self.report}")
        return Outcome(assessment.summary(), text)


def match_classes(truth: list[str], classes: Iterable[object], source: Path) -> Array:
    """Test labels spelled as the model spells them. A class that it never saw is reported."""
    known = set(map(str, classes))
    by_case = {name.casefold(): name for name in sorted(known)}
    truth = [name if name in known else by_case.get(name.casefold(), name) for name in truth]
    unknown = sorted(set(truth) - known)
    require(known & set(truth), f"{source} has none of the model's classes, such as '{min(known)}'")
    if unknown:
        message = f"the model has no class {', '.join(unknown)}; those images count as mistakes"
        warnings.warn(message, BovwWarning, stacklevel=1)
    return np.array(truth)


def assessment_text(assessment: Assessment) -> list[str | Table]:
    scores, seen = assessment.scores, assessment.seen
    rows = [
        (name, f"{each['images']:,}", percent(each["precision"]), percent(each["recall"]))
        for name, each in scores.per_class().items()
    ]
    low, high = scores.accuracy_interval
    text: list[str | Table] = [
        Table(("class", "images", "precision", "recall"), rows),
        f"Mean class accuracy {scores.mean_class_accuracy:.1%}; "
        f"accuracy {scores.accuracy:.1%} (95% interval {low:.1%} to {high:.1%}).",
        *assessment.notes(),
    ]
    if len(seen) < len(scores.truth):
        text += [f"  also in training: {assessment.images.name(i)}" for i in seen[:_SEEN_LISTED]]
        if len(seen) > _SEEN_LISTED:
            text.append(f"  and {len(seen) - _SEEN_LISTED:,} more, which --json lists")
    return text
