"""Group a collection of photos, and find its near-duplicates."""

from pathlib import Path
from typing import Literal

from bovw.app.base import LearningTask, LongTask, NetworkTask, Outcome, Paths, counted
from bovw.app.options import argument, option, required
lazy from bovw._core.schema import Count
lazy from bovw.groups.organization import PHOTOS_FILE, organize
lazy from bovw.io.folders import listed_in
lazy from bovw.io.output import check_outputs, together
lazy from bovw.report.organization import write_organization_report
lazy from bovw.report.page import REPORT_FILE


class Organize(NetworkTask, LearningTask, LongTask):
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
        report, folders = self.report or self.output / "report.html", self.output / "groups"
        check_outputs((self.output / "photos.csv", PHOTOS_FILE), (report, REPORT_FILE))
        is_sorted, n_before = self.links or self.copies, len(listed_in(folders))
        self.claim()
        with together():
            found = organize(
                self.image_set(self.images),
                self.output,
                n_groups=self.k,
                links=self.links,
                copies=self.copies,
                network=self.network,
                random_state=self.seed,
                n_jobs=self.jobs,
            )
            write_organization_report(report, found, self.jobs)

        photos, groups = counted(len(found.paths), "photo"), counted(len(found.groups), "group")
        written = f"Wrote {self.output / 'photos.csv'} and {report}"
        text = [
            f"Sorted {photos} into {groups}.",
            f"Found {counted(len(found.duplicate_of), 'near-duplicate')}.",
            written + (f", and filled {folders}" if is_sorted else ""),
        ]
        if not is_sorted:
            text.append("For a folder of each group, add --links or --copies.")
            if n_removed := n_before - len(listed_in(folders)):
                text.append(f"Removed {n_removed:,} earlier links or copies from {folders}")
        data = {"groups": found.groups, "duplicates": found.duplicates}
        return Outcome({"n_groups": len(found.groups)} | data, text)
