"""Group a collection of photos, and find its near-duplicates."""

import os
from pathlib import Path
from typing import Literal

lazy import numpy as np

from bovw._core.errors import require
from bovw.app.base import LearningTask, LongTask, Outcome, Paths, counted
from bovw.app.options import argument, option, required
from bovw.io.output import FileKind, check_outputs
lazy from bovw._core.schema import Count
lazy from bovw.io.originals import list_originals
lazy from bovw.io.sorted_folders import fill_folders
lazy from bovw.io.tables import write_rows
lazy from bovw.report.organization import write_organization_report
lazy from bovw.report.page import REPORT_FILE
lazy from bovw.search.organization import organize

_TABLE = FileKind("table of photos", rb"path,group,duplicate_of\r")


class Organize(LearningTask, LongTask):
    """Group photos by content, and find near-duplicates."""

    writes_folder = True

    images: Paths = argument("IMAGES...", "Images or folders.")
    output: Path = required("-o --output DIR", "The folder to write to.")
    k: Count | Literal["auto"] = option("-k N|auto", "The number of groups.", "auto")
    links: bool = option("--links", "Also fill `DIR/groups` with a folder of links a group.", False)
    copies: bool = option("--copies", "The same, with copies.", False)
    report: Path | None = option(
        "--report FILE.html", "Where the page goes; `DIR/report.html` by default."
    )

    def run(self) -> Outcome:
        require(not (self.links and self.copies), "ask for links or for copies, not both")
        table, report = self.output / "photos.csv", self.report or self.output / "report.html"
        check_outputs((table, _TABLE), (report, REPORT_FILE))
        folders, paths = self.output / "groups", _each_file_once(list_originals(self.images))
        count = None if isinstance(self.k, str) else self.k
        found = organize(self.image_set(paths), count, self.seed, self.jobs)

        names, numbers = list(map(str, found.paths)), np.arange(len(found.paths))
        best_copies = ["" if best == i else names[best] for i, best in enumerate(found.best_copies)]
        rows = zip(names, found.labels.tolist(), best_copies, strict=True)
        write_rows(table, _TABLE, ("path", "group", "duplicate_of"), rows)
        write_organization_report(report, found, self.jobs)
        digits, is_sorted = len(str(len(found.groups) - 1)), self.links or self.copies
        places = zip((f"{label:0{digits}}" for label in found.labels), found.paths, strict=True)
        n_removed = fill_folders(folders, places if is_sorted else (), as_copies=self.copies)

        n_copies = int((found.best_copies != numbers).sum())
        data = {
            "n_groups": len(found.groups),
            "groups": [[names[i] for i in members] for members in found.groups],
            "duplicates": [[names[i] for i in members] for members in found.duplicates],
        }
        text = [
            f"Sorted {counted(len(names), 'photo')} into {counted(len(found.groups), 'group')}.",
            f"Found {counted(n_copies, 'near-duplicate')}.",
            f"Wrote {table} and {report}" + (f", and filled {folders}" if is_sorted else ""),
        ]
        if not is_sorted:
            text.append("For a folder of each group, add --links or --copies.")
        if n_removed and not is_sorted:
            text.append(f"Removed {n_removed:,} earlier links or copies from {folders}")
        return Outcome(data, text)


def _each_file_once(paths: list[Path]) -> list[Path]:
    """A link is no duplicate of its file: whoever deleted that file would lose the photo."""
    best: dict[str, Path] = {}
    for path in sorted(paths, key=Path.is_symlink):
        best.setdefault(os.path.realpath(path), path)
    chosen = set(best.values())
    return [path for path in dict.fromkeys(paths) if path in chosen]
