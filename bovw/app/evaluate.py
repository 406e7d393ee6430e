"""Score a classifier on labelled images."""

from pathlib import Path

from bovw.app.base import LongTask, Outcome, Table
from bovw.app.options import argument, option
lazy from bovw.app.models import load_classifier
lazy from bovw.classify.assessment import Assessment, evaluate
lazy from bovw.io.output import check_outputs
lazy from bovw.report.classification import write_classification_report
lazy from bovw.report.page import REPORT_FILE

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
        assessment = evaluate(model, self.images, self.labels, image_set=self.image_set)
        text = assessment_text(assessment)
        if self.report:
            write_classification_report(self.report, model, assessment)
            text.append(f"Wrote {self.report}")
        return Outcome(assessment.summary(), text)


def assessment_text(assessment: Assessment) -> list[str | Table]:
    scores, seen = assessment.scores, assessment.seen
    text: list[str | Table] = [
        Table(*assessment.table()),
        assessment.headline(),
        *assessment.notes(),
    ]
    if len(seen) < len(scores.truth):
        text += [
            f"  also in training: {assessment.data.images.name(i)}" for i in seen[:_SEEN_LISTED]
        ]
        if len(seen) > _SEEN_LISTED:
            text.append(f"  and {len(seen) - _SEEN_LISTED:,} more, which --json lists")
    return text
