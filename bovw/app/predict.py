"""Classify images, or place the rows of a table in clusters."""

import warnings
from pathlib import Path

from bovw._core.errors import BovwWarning, require
from bovw.app.base import LongTask, Outcome, Paths, Table, counted, load_model
from bovw.app.options import argument, option
lazy from bovw._core import registry
lazy from bovw._core.schema import Count
lazy from bovw.app.placement import place_rows
lazy from bovw.classify.classifier import CANNOT_TELL
lazy from bovw.classify.prediction import PREDICTIONS_FILE, predict
lazy from bovw.io.folders import list_images
lazy from bovw.io.output import check_outputs, together
lazy from bovw.report.page import REPORT_FILE
lazy from bovw.report.prediction import write_prediction_report


class Predict(LongTask):
    """Name the most likely classes of images, or the clusters of a table's rows."""

    model: Path = argument("MODEL", "A model file.")
    images: Paths = argument("IMAGES...", "Images or folders; for a model from `cluster`, a table.")
    output: Path | None = option("-o --output --csv FILE.csv", "Write a table.")
    top: Count = option("--top N", "How many classes to list for each image.", 3)
    report: Path | None = option(
        "--report FILE.html", "Write a page with a heat map of each image."
    )

    def run(self) -> Outcome:
        is_json = self.output and self.output.suffix.lower() == ".json"
        require(not is_json, f"-o writes CSV; for JSON, use --json > {self.output}")
        remedy = "it knows no classes, so make a model with 'bovw train' or 'bovw cluster'"
        model = load_model(
            self.model, self.jobs, "image_classifier", "table_clusterer", remedy=remedy
        )
        if registry.name_of(model) == "table_clusterer":
            require(not self.report, "--report is for images; for a table, use -o or --json")
            return place_rows(model, self.model, self.images, self.output)
        check_outputs((self.output, PREDICTIONS_FILE), (self.report, REPORT_FILE))
        images = self.image_set(list_images(self.images))
        found = predict(model, images, self.top)
        header = *found.header[:-1], found.header[-1] * (self.top > 1)
        text: list[str | Table] = [Table(header, list(found.rows()))]
        with together():
            if self.output:
                found.to_csv(self.output)
                text = [f"Wrote {counted(len(found), 'prediction')} to {self.output}"]
            if self.report:
                write_prediction_report(self.report, model, images, found)
                text.append(f"Wrote {self.report}")
        if n_unfamiliar := sum(each.unfamiliar for each in found):
            text.append(f"Unlike the training images: {n_unfamiliar:,} of {len(found):,}.")
        if model.familiarity_ is None:
            warnings.warn(f"{self.model}: {CANNOT_TELL}", BovwWarning, stacklevel=1)
        data = [
            {"path": each.path, "label": each.label, "probability": each.probability}
            | {
                "unfamiliar": each.unfamiliar,
                "top": [candidate._asdict() for candidate in each.top],
            }
            for each in found
        ]
        return Outcome(data, text)
