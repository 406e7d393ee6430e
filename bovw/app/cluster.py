"""Cluster the rows of a table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

lazy from pydantic import Field
lazy from sklearn.base import BaseEstimator

from bovw.app.base import LearningTask, LongTask, Outcome, counted
from bovw.app.options import argument, option, required, setting
lazy from bovw._core import registry
lazy from bovw._core.schema import Count, NonNegative
lazy from bovw.app.methods import implied_cut, with_short_forms
lazy from bovw.cluster.base import metric_of
lazy from bovw.cluster.points import Distance
lazy from bovw.config.settings import Settings
lazy from bovw.io.output import FileKind, check_outputs, together
lazy from bovw.io.provenance import Provenance
lazy from bovw.persistence import store
lazy from bovw.report.clustering import write_clustering_report
lazy from bovw.report.page import REPORT_FILE, figure
lazy from bovw.table.clusterer import TableClusterer
lazy from bovw.table.clustering import Clustering
lazy from bovw.table.matrix import Scaling
lazy from bovw.table.output import tables_in, write_tables

_GAPS = {"gower": "passed over", "hamming": "taken as a value of their own"}
_LISTED, _TELLING = 12, 6


class Cluster(LearningTask, LongTask):
    """Cluster the rows of a table."""

    writes_folder = True
    unused = ("strict",)

    table: Path = argument("TABLE", "A CSV file, a workbook, or a .npy or .npz file.")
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
        "--keep COLUMN...", "Count a column in full that would be left out.", ()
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
    sheet: str | int | None = option(
        "--sheet NAME", "The sheet of a workbook; the largest by default."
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
        report, model_file = self.report or self.output / "report.html", self.output / "model.bovw"
        tables = tables_in(self.output, self.table, self.clusterer)
        kind = FileKind("model of a table", store.MODEL_FILE.signature + rb".*table_clusterer")
        outputs = [*tables, (model_file, kind), (report, REPORT_FILE)]
        check_outputs(*outputs)
        self.claim()
        provenance = Provenance(self.output / "labels.csv", [self.table])
        model = TableClusterer(self.k, random_state=self.seed, n_jobs=self.jobs)
        namesakes = model.get_params().keys() & vars(self).keys()
        model.set_params(**{name: getattr(self, name) for name in namesakes})
        found = model.cluster(self.table)

        notes = list(_notes(found))
        with together():
            provenance.save()
            write_tables(self.output, found)
            store.save(model, model_file)
            write_clustering_report(report, self.table.name, found, notes)
        written = f"Wrote {', '.join(str(path) for path, _ in outputs[:-1])} and {report}"
        return Outcome(_as_data(found), [*notes, *_findings(found), written])


def _as_data(found: Clustering) -> dict[str, Any]:
    return {
        "n_clusters": len(found.sizes),
        "rows": len(found.labels),
        "sizes": found.sizes,
        "outliers": found.n_outliers,
        "method": registry.name_of(found.method),
        "columns": {c.name: c.kind for c in found.columns if c.is_used},
        "weights": {name: weight for name, weight in found.weights.items() if weight < 1},
        "left_out": {c.name: c.kind for c in found.columns if not c.is_used},
        "standardised": found.is_standardised,
        "missing_cells": found.n_missing,
        "scores": found.scores._asdict(),
        "evidence": found.choice and found.choice.evidence,
    }


def _notes(found: Clustering) -> Iterator[str]:
    """Which columns were used, and how."""
    method, metric = found.method, metric_of(found.method)
    scaled = "standardised" if found.is_standardised else "as they are"
    scaled = "scaled by range" if metric == "gower" else scaled
    titles = {
        "numbers": f"Numbers, {scaled}",
        "times": "Times, as seconds",
        "categories": "Categories",
    }
    for kind, title in titles.items():
        weights = {c.name: found.weights[c.name] for c in found.columns if c.kind == kind}
        if names := [n if w == 1 else f"{n} (weight {w:.1f})" for n, w in weights.items() if w]:
            yield f"{title}: {_listed(names)}"
    if unrelated := [name for name, weight in found.weights.items() if not weight]:
        yield f"Unrelated to the rest, so counted only with --keep: {_listed(unrelated)}"
    if left_out := [f"{c.name} ({c.kind})" for c in found.columns if not c.is_used]:
        yield f"Left out: {_listed(left_out)}"
    if found.n_missing:
        how = _GAPS.get(metric, "filled in from similar rows")
        yield f"Missing cells: {found.n_missing:,}, {how}"

    facts = [registry.name_of(method), f"{metric} distance"]
    if hasattr(method, "linkage"):
        facts.append(f"{method.linkage} linkage")
    sampled = getattr(method, "n_sampled_", None) or getattr(method, "sample_size", None)
    for size, what in (
        (sampled, "of the rows"),
        (getattr(method, "condense", 0), "condensed points"),
    ):
        if size and size < len(found.rows):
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
    telling = found.telling_traits[:_TELLING]
    if len(found.sizes) > 1 and len(found.traits) > 1 and not found.table.is_encoded:
        shares = (f"{trait.name} {trait.strength:.0%}" for trait in telling)
        yield f"Variation that lies between the clusters: {', '.join(shares)}"
    scores = zip(
        ("cohesion", "separation", "silhouette", "Calinski-Harabasz"), found.scores, strict=False
    )
    yield "Scores: " + "; ".join(f"{name} {figure(v)}" for name, v in scores if v is not None)


def _listed(items: list[str], separator: str = ", ") -> str:
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED + 4 else ""
    return separator.join(items[:_LISTED] if more else items) + more
