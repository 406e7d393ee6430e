"""Cluster the rows of a table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

lazy from pydantic import Field
lazy from sklearn.base import BaseEstimator

from bovw._core.errors import BovwError
from bovw.app.base import LearningTask, LongTask, Outcome, counted
from bovw.app.options import argument, option, required, setting
lazy from bovw._core import registry
lazy from bovw._core.schema import Count, NonNegative
lazy from bovw.app.methods import implied_cut, with_short_forms
lazy from bovw.cluster.base import metric_of
lazy from bovw.cluster.kmeans import KMeans
lazy from bovw.cluster.points import Distance
lazy from bovw.config.settings import Settings
lazy from bovw.io.output import check_outputs
lazy from bovw.report.clustering import write_clustering_report
lazy from bovw.report.page import REPORT_FILE, figure
lazy from bovw.table.clustering import Clustering, cluster_table
lazy from bovw.table.dataset import ReadingOptions, read_dataset
lazy from bovw.table.matrix import Scaling
lazy from bovw.table.output import tables_in, write_tables

_GAPS = {"gower": "passed over", "hamming": "taken as a value of their own"}
_LISTED, _TELLING = 12, 6


class Cluster(LearningTask, LongTask):
    """Cluster the rows of a table."""

    writes_folder = True
    unused = ("strict",)

    table: Path = argument("TABLE", "A CSV, .npy or .npz file.")
    output: Path = required("-o --output DIR", "The folder to write to.")
    k: Count | Literal["auto"] = option("-k N|auto", "The number of clusters.", "auto")
    height: NonNegative | None = option("--height X", "Cut the dendrogram here instead.")
    method: str | None = option(
        "--method NAME",
        "kmeans (the default), hartigan, minibatch_kmeans, kmedoids, gmm, spectral, divisive, "
        "or a linkage: ward, single, complete, average, centroid.",
    )
    metric: Distance | None = option(
        "--metric NAME",
        "euclidean, manhattan, chebyshev, minkowski, hamming, cosine, gower or precomputed. "
        "One that has no mean makes kmedoids the default.",
    )
    ignore: tuple[str | int, ...] = option(
        "--ignore COLUMN...", "Leave a column out; repeat it, or use commas.", ()
    )
    keep: tuple[str | int, ...] = option(
        "--keep COLUMN...", "Use a column that would be left out.", ()
    )
    categorical: tuple[str | int, ...] = option(
        "--categorical COLUMN...", "Take a column's numbers as codes.", ()
    )
    scale: Scaling = option(
        "--scale auto|standard|none",
        "Whether to standardise the numbers. `auto` does if their spreads differ tenfold.",
        "auto",
    )
    header_line: Annotated[int, Field(ge=0)] | None = option(
        "--header-line N", "The line that names the columns; 0 if none does."
    )
    report: Path | None = option(
        "--report FILE.html", "Where the page goes; `DIR/report.html` by default."
    )
    clusterer: BaseEstimator | None = setting(
        "What clusters the rows, in full. `method` and `metric` are short for it."
    )

    @classmethod
    def implied_settings(cls, given: Settings) -> Settings:
        return implied_cut(given)

    @classmethod
    def spelled_out(cls, given: Settings) -> Settings:
        return with_short_forms(given)

    def run(self) -> Outcome:
        report = self.report or self.output / "report.html"
        tables = tables_in(self.output, self.table, self.clusterer)
        check_outputs(*tables, (report, REPORT_FILE))
        self.claim()
        method: Any = self.clusterer or KMeans()
        method.set_params(n_jobs=self.jobs)
        if hasattr(method, "random_state"):
            method.set_params(random_state=self.seed)
        ignore, keep, coded = (
            list(map(str, c)) for c in (self.ignore, self.keep, self.categorical)
        )
        is_square = metric_of(method) == "precomputed"
        dataset = read_dataset(
            self.table, ReadingOptions(ignore, keep, coded, self.header_line, is_square)
        )
        try:
            count = None if isinstance(self.k, str) else self.k
            found = cluster_table(dataset, method, self.scale, count, self.height)
        except BovwError as error:
            raise type(error)(f"{self.table}: {error}") from error

        notes = list(_notes(found))
        write_tables(self.output, found)
        write_clustering_report(report, self.table.name, found, notes)
        written = f"Wrote {', '.join(str(path) for path, _ in tables)} and {report}"
        return Outcome(_as_data(found), [*notes, *_findings(found), written])


def _as_data(found: Clustering) -> dict[str, Any]:
    dataset = found.dataset
    return {
        "n_clusters": len(found.sizes),
        "rows": len(found.labels),
        "sizes": found.sizes,
        "outliers": found.n_outliers,
        "method": registry.name_of(found.method),
        "columns": {c.name: "categories" if c.categories else "numbers" for c in dataset.used},
        "left_out": {c.name: c.left_out for c in dataset.columns if c.left_out},
        "standardised": found.matrix.is_standardised,
        "missing_cells": found.matrix.n_missing,
        "scores": found.scores._asdict(),
        "evidence": found.choice and found.choice.evidence,
    }


def _notes(found: Clustering) -> Iterator[str]:
    """Which columns were used, and how."""
    dataset, matrix, method = found.dataset, found.matrix, found.method
    metric = metric_of(method)
    if numbers := [column.name for column in dataset.used if not column.categories]:
        how = "standardised" if matrix.is_standardised else "as they are"
        yield f"Numbers, {'scaled by range' if metric == 'gower' else how}: {_listed(numbers)}"
    if categories := [column.name for column in dataset.used if column.categories]:
        yield f"Categories: {_listed(categories)}"
    if left_out := [f"{c.name} ({c.left_out})" for c in dataset.columns if c.left_out]:
        yield f"Left out: {_listed(left_out)}"
    if matrix.n_missing:
        how = _GAPS.get(metric, "filled in from similar rows")
        yield f"Missing cells: {matrix.n_missing:,}, {how}"

    facts = [registry.name_of(method), f"{metric} distance"]
    if hasattr(method, "linkage"):
        facts.append(f"{method.linkage} linkage")
    sampled = getattr(method, "n_sampled_", None) or getattr(method, "sample_size", None)
    for size, what in (
        (sampled, "of the rows"),
        (getattr(method, "condense", 0), "condensed points"),
    ):
        if size and size < len(matrix.rows):
            facts.append(f"on {size:,} {what}")
    yield f"Method: {', '.join(map(str, facts))}"
    if choice := found.choice:
        tried = f"{min(choice.evidence)} to {max(choice.evidence)} clusters"
        rows = counted(choice.n_sampled, "row")
        yield f"Chose {choice.n_clusters} of {tried}, on {rows}, by: {choice.criterion}"


def _findings(found: Clustering) -> Iterator[str]:
    outliers = f", and {counted(found.n_outliers, 'outlier')}" if found.n_outliers else ""
    clusters, rows = counted(len(found.sizes), "cluster"), counted(len(found.labels), "row")
    yield f"Found {clusters} in {rows}{outliers}."
    yield f"Sizes: {_listed([f'{size:,}' for size in found.sizes], '; ')}"
    telling = sorted(found.traits, key=lambda trait: -trait.strength)[:_TELLING]
    if len(found.sizes) > 1 and len(found.traits) > 1 and not found.dataset.is_encoded:
        shares = (f"{trait.name} {trait.strength:.0%}" for trait in telling)
        yield f"Variation that lies between the clusters: {', '.join(shares)}"
    scores = zip(
        ("cohesion", "separation", "silhouette", "Calinski-Harabasz"), found.scores, strict=False
    )
    yield "Scores: " + "; ".join(f"{name} {figure(v)}" for name, v in scores if v is not None)


def _listed(items: list[str], separator: str = ", ") -> str:
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED + 4 else ""
    return separator.join(items[:_LISTED] if more else items) + more
