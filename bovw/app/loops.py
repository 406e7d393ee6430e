"""Find the loops of a route."""

from pathlib import Path
from typing import Annotated

lazy from pydantic import Field

from bovw.app.base import NetworkTask, Outcome, Paths, Table, counted
from bovw.app.options import argument, option, setting
lazy from bovw._core.schema import Count, Positive
lazy from bovw.app.models import load_vectorizer
lazy from bovw.io.output import check_outputs
lazy from bovw.places.detector import LoopDetector
lazy from bovw.places.loops import find_loops
lazy from bovw.report.loops import write_loops_report
lazy from bovw.report.page import REPORT_FILE


class Loops(NetworkTask):
    """Find the frames of a route that show a place seen before."""

    frames: Paths = argument("FRAMES...", "A folder of frames, or a video.")
    frame_rate: Positive | None = option(
        "--frame-rate X", "Frames to take from each second of a video; all by default."
    )
    vocabulary: Path | None = option("--vocabulary MODEL", "Also use this model's words.")
    report: Path | None = option("--report FILE.html", "Write a page with each closure's frames.")
    recent: Count = setting(
        "How many of the latest keyframes are left out.", lambda: LoopDetector.recent
    )
    threshold: Annotated[float, Field(ge=0.5, lt=1)] = setting(
        "The least probability of a closure.", lambda: LoopDetector.threshold
    )

    def run(self) -> Outcome:
        check_outputs((self.report, REPORT_FILE))
        words = self.vocabulary and load_vectorizer(self.vocabulary, self.jobs)
        detector = LoopDetector(
            words, network=self.network, recent=self.recent, threshold=self.threshold
        )
        found = find_loops(
            self.image_set(self.frames), detector, frame_rate=self.frame_rate, n_jobs=self.jobs
        )
        data = [
            each._asdict()
            | {"path": found.frames[each.frame], "match_path": found.frames[each.match]}
            for each in found
        ]
        rows = [
            (
                str(frame),
                str(match),
                f"{probability:.1%}",
                str(inliers),
                found.frames[frame].name,
                found.frames[match].name,
            )
            for frame, match, probability, inliers in found
        ]
        text: list[str | Table] = (
            [Table(("frame", "match", "probability", "inliers", "now", "before"), rows)]
            if rows
            else []
        )
        text.append(
            f"Found {counted(len(found), 'closure')} in {counted(len(found.frames), 'frame')}."
        )
        if self.report:
            write_loops_report(self.report, found, self.jobs)
            text.append(f"Wrote {self.report}")
        return Outcome(data, text)
