"""Classify images."""

from pathlib import Path
from typing import Any

lazy import numpy as np

from bovw._core.errors import require
from bovw.app.base import LongTask, Outcome, Paths, Table, counted
from bovw.app.options import argument, option
from bovw.io.output import FileKind, check_outputs
lazy from bovw._core.schema import Count
lazy from bovw.app.models import load_classifier
lazy from bovw.io.folders import list_images
lazy from bovw.io.tables import write_rows
lazy from bovw.report.page import REPORT_FILE
lazy from bovw.report.prediction import write_prediction_report

_PREDICTIONS = FileKind("table of predictions", rb"path,label,probability[,\r]")


class Predict(LongTask):
    """Name the most likely classes of images."""

    model: Path = argument("MODEL", "A model file.")
    images: Paths = argument("IMAGES...", "Images or folders.")
    output: Path | None = option("-o --output --csv FILE.csv", "Write a table.")
    top: Count = option("--top N", "How many classes to list for each image.", 3)
    report: Path | None = option(
        "--report FILE.html", "Write a page with a heat map of each image."
    )

    def run(self) -> Outcome:
        is_json = self.output and self.output.suffix.lower() == ".json"
        require(not is_json, f"-o writes CSV; for JSON, use --json > {self.output}")
        check_outputs((self.output, _PREDICTIONS), (self.report, REPORT_FILE))
        model = load_classifier(self.model, self.jobs)
        images, classes = self.image_set(list_images(self.images)), model.classes_.tolist()
        probabilities, is_blank = model.apply("predict_proba", images)
        answers: list[dict[str, Any]] = []
        for position, shares, blank in zip(images.kept, probabilities, is_blank, strict=True):
            ranking = np.argsort(-shares, kind="stable")[: 0 if blank else self.top]
            top = [{"label": classes[i], "probability": float(shares[i])} for i in ranking]
            best = top[0] if top else {"label": None, "probability": None}
            answers.append({"path": images.name(position), **best, "top": top})

        header = ("image", "class", "probability", "runners-up" if self.top > 1 else "")
        text: list[str | Table] = [Table(header, list(map(_as_text, answers)))]
        if self.output:
            _write_csv(self.output, answers, min(self.top, len(classes)))
            text = [f"Wrote {counted(len(answers), 'prediction')} to {self.output}"]
        if self.report:
            write_prediction_report(self.report, model, images, answers)
            text.append(f"Wrote {self.report}")
        return Outcome(answers, text)


def _as_text(answer: dict[str, Any]) -> tuple[str, ...]:
    if not answer["top"]:
        return answer["path"], "(no features to go on)", "", ""
    others = ", ".join(f"{each['label']} {each['probability']:.1%}" for each in answer["top"][1:])
    return answer["path"], str(answer["label"]), f"{answer['probability']:.1%}", others


def _write_csv(path: Path, answers: list[dict[str, Any]], top: int) -> None:
    suffixes = ["", *(f"_{rank}" for rank in range(2, top + 1))]
    header = ["path", *(name + suffix for suffix in suffixes for name in ("label", "probability"))]

    def row(answer: dict[str, Any]) -> list[object]:
        cells = [cell for t in answer["top"] for cell in (t["label"], round(t["probability"], 6))]
        return [answer["path"], *(cells or [""] * 2 * top)]

    write_rows(path, _PREDICTIONS, header, map(row, answers))
