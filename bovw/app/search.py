"""Search an index."""

import os
import warnings
from pathlib import Path
from typing import Annotated, Any

lazy from pydantic import Field

from bovw._core.errors import BovwWarning, require
from bovw.app.base import Outcome, Paths, Table, Task, counted, load_model
from bovw.app.options import argument, option, setting
lazy from bovw._core.schema import Count, Positive
lazy from bovw.io.identity import way_to
lazy from bovw.io.inputs import frames_in
lazy from bovw.io.output import check_outputs
lazy from bovw.io.regions import Region, region_of
lazy from bovw.io.video import FRAME_RATE
lazy from bovw.places.routes import follow_route
lazy from bovw.report.page import REPORT_FILE
lazy from bovw.report.search import write_search_report
lazy from bovw.search.index import ImageIndex
lazy from bovw.search.results import Hit, SearchResult


class Search(Task):
    """Find the indexed photos that show what a query shows."""

    index: Path = argument("INDEX", "An index file.")
    query: Paths = argument("QUERY...", "Images, videos or folders to search for.")
    top: Count = option("--top N", "How many hits to list for each query.", 10)
    region: Region | str | None = option(
        "--region X,Y,W,H", "Search for this part of each query, in its pixels."
    )
    sequence: bool = option(
        "--sequence", "The queries and the index are both routes, in order.", False
    )
    frame_rate: Positive = option(
        "--frame-rate X", "Frames to take from each second of a video.", lambda: FRAME_RATE
    )
    report: Path | None = option(
        "--report FILE.html", "Write a page with each query beside its hits."
    )
    n_candidates: Annotated[int, Field(ge=0)] | None = setting(
        "How many of the best images to verify, if not as the index has it."
    )
    min_inliers: Annotated[int, Field(ge=4)] | None = setting(
        "Verify a hit by this many matching points alone, and not by its probability."
    )
    mirrors: bool | None = setting("Also find mirror images, if not as the index has it.")
    diffusion: Annotated[float, Field(ge=0, lt=1)] | None = setting(
        "How far verified hits vouch for other views, if not as the index has it."
    )

    def run(self) -> Outcome:
        check_outputs((self.report, REPORT_FILE))
        region, remedy = region_of(self.region), "make an index with 'bovw index'"
        index: ImageIndex = load_model(self.index, self.jobs, "image_index", remedy=remedy)
        given: dict[str, Any] = {"n_candidates": self.n_candidates, "min_inliers": self.min_inliers}
        given |= {"mirrors": self.mirrors, "diffusion": self.diffusion}
        index.set_params(**{name: value for name, value in given.items() if value is not None})
        queries = frames_in(self.image_set(self.query), self.frame_rate)
        if self.sequence:
            require(region is None, "a route is followed by whole frames; leave out --region")
            results = list(follow_route(index, queries, self.top).items())
        else:
            found = queries.map(
                lambda i: index.search(queries.items[i], self.top, region), "Searching", self.jobs
            )
            results = [(queries.items[position], result) for position, result in found]

        data = [
            {
                "query": str(query),
                "matched": result.matched,
                "hits": [_listed(h, query) for h in result],
            }
            for query, result in results
        ]
        if gone := {
            h.path for _, result in results for h in result if h.path and not h.path.exists()
        }:
            message = f"{counted(len(gone), 'hit')} no longer on disk, such as {min(gone)}"
            warnings.warn(f"{message}; run 'bovw index' again", BovwWarning, stacklevel=1)
        text = [block for query, result in results for block in _as_text(query, result, index)][:-1]
        if self.report:
            write_search_report(self.report, results, region, self.jobs)
            text.append(f"Wrote {self.report}")
        return Outcome(data, text)


def _spelled(hit: Hit, query: Path) -> str | None:
    """A hit's path in the query's manner: from the working folder, or from the root."""
    if hit.path is None or query.is_absolute():
        return str(hit.path) if hit.path else None
    return way_to(hit.path, os.curdir)


def _listed(hit: Hit, query: Path) -> dict[str, Any]:
    outlines = {"outline": hit.outline, "hit_outline": hit.hit_outline}
    return {
        "path": _spelled(hit, query),
        "score": hit.score,
        "inliers": hit.inliers,
        "verified": hit.verified,
        "probability": hit.probability,
        "mirrored": hit.mirrored,
        "key": hit.key,
        "time": hit.time,
    } | {name: None if each is None else each.round(1).tolist() for name, each in outlines.items()}


def _as_text(query: Path, result: SearchResult, index: ImageIndex) -> list[str | Table]:
    if not result.n_features:
        return [f"{query}: no match; it has no features, so there was nothing to go on", ""]
    n_verified = sum(hit.verified for hit in result)
    verdict = counted(n_verified, "verified hit") if n_verified else "no match; the nearest are"
    verdict = "by the order of the route" if result.is_on_route and not n_verified else verdict
    verdict = verdict if index.n_candidates else "the nearest, with none checked"
    rows = [
        (
            f"{h.score:.3f}",
            str(h.inliers),
            f"{h.probability:.1%}",
            h.verdict,
            (_spelled(h, query) or h.name) + ("" if h.time is None else f" at {h.time:.1f} s"),
        )
        for h in result
    ]
    return [
        f"{query}: {verdict}",
        Table(("score", "inliers", "probability", "verified", "image"), rows),
        "",
    ]
