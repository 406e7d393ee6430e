"""Lift objects out of photos."""

from pathlib import Path
from typing import Any, ClassVar

from bovw.app.base import LongTask, NetworkTask, Outcome, Paths, Table, counted
from bovw.app.options import argument, option, required
lazy from bovw.cutout.batch import cut_out_images
lazy from bovw.io.output import check_outputs, together
lazy from bovw.io.regions import Region, region_of
lazy from bovw.report.cutout import write_cutout_report
lazy from bovw.report.page import REPORT_FILE


class Cutout(NetworkTask, LongTask):
    """Cut the object out of each photo.

    With no box and no strokes, the object is what differs from the border.
    """

    writes_folder = True
    own_presets: ClassVar[dict[str, dict[str, Any]]] = {"learned": {"network": {"side": 448}}}

    images: Paths = argument("IMAGES...", "Images or folders.")
    output: Path = required("-o --output DIR", "The folder to write to.")
    box: Region | str | None = option("--box X,Y,W,H", "A box around the object, in pixels.")
    boxes: Path | None = option("--boxes TABLE", "A box for each: image, x, y, width, height.")
    strokes: Path | None = option(
        "--strokes IMAGE|DIR", "A copy with green strokes on the object, and red ones beside it."
    )
    report: Path | None = option("--report FILE.html", "Write a page, the least certain first.")

    def run(self) -> Outcome:
        check_outputs((self.report, REPORT_FILE))
        self.claim()
        with together():
            done = cut_out_images(
                self.image_set(self.images),
                self.output,
                box=region_of(self.box, "box"),
                boxes=self.boxes,
                strokes=self.strokes,
                network=self.network,
                n_jobs=self.jobs,
            )
        rows = [(str(each.path), f"{each.share:.1%}", f"{each.certainty:.2f}") for each in done]
        text: list[str | Table] = [
            Table(("photo", "share", "certainty"), rows),
            f"Wrote {counted(len(done), 'cut-out')}, each with its mask, to {self.output}",
        ]
        if self.report:
            write_cutout_report(self.report, done, self.jobs)
            text.append(f"Wrote {self.report}")
        return Outcome(list(map(vars, done)), text)
