"""Find the copies in a collection of photos."""

import shlex
from pathlib import Path
from typing import Any

from bovw.app.base import Outcome, Paths, Task, counted
from bovw.app.options import argument, option, required
lazy from bovw._runtime.lock import locked
lazy from bovw.duplicates.finder import find_duplicates
lazy from bovw.duplicates.results import Match
lazy from bovw.io.output import check_outputs, together
lazy from bovw.report.duplicates import write_duplicates_report
lazy from bovw.report.page import REPORT_FILE, file_size


class Duplicates(Task):
    """Find copies of one photo, and the best of each; with a page to review them on."""

    images: Paths = argument("IMAGES...", "Images or folders.")
    output: Path = required("-o --output DIR", "The folder to write to.")
    against: Paths | None = option(
        "--against IMAGES...", "Find only the copies of these images, which all stay."
    )
    report: Path | None = option(
        "--report FILE.html", "Where the page goes; `DIR/report.html` by default."
    )

    def run(self) -> Outcome:
        check_outputs((report := self.report or self.output / "report.html", REPORT_FILE))
        with locked(self.output, is_folder=True), together():
            images = self.image_set(self.images)
            found = find_duplicates(images, self.output, against=self.against, n_jobs=self.jobs)
            write_duplicates_report(report, self.output, found, self.jobs)
        n_copies, spare = sum(len(each.copies) for each in found), found.duplicate_of
        text = [
            f"Found {n_copies:,} {'copy' if n_copies == 1 else 'copies'} of "
            f"{counted(len(found), 'photo')} among {counted(found.n_files, 'file')}, and "
            f"{counted(len(found.similar), 'pair')} of similar ones. Review them in {report}"
        ]
        if spare:
            space = file_size(sum(each.spare_bytes for each in found))
            text.append(f"To set {counted(len(spare), 'spare file')} of {space} aside:")
            text.append(f"  bovw move {shlex.quote(str(self.output))} --to FOLDER")
        data = [{"keep": each.keep, "copies": list(map(_listed, each.copies))} for each in found]
        return Outcome(data, text)


def _listed(copy: Match) -> dict[str, Any]:
    why = copy.reason or "it has something that the kept file lacks"
    return {"path": copy.path, "relation": copy.relation, "spare": copy.is_spare, "reason": why}
