"""Cluster the rows of a table."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator

from bovw import catalog
from bovw.cluster.base import set_count
from bovw.cluster.kmeans import KMeans
from bovw.cluster.points import Distance
from bovw.cluster.scores import Judge
from bovw.cluster.selection import Choice, choose_n_clusters, ruler_of
from bovw.config.settings import Settings
from bovw.errors import BovwError, BovwWarning, require
from bovw.io.output import FileKind, check_outputs
from bovw.io.tables import write_rows
from bovw.report.clustering import write_clustering_report
from bovw.report.page import REPORT_FILE
from bovw.schema import Array, Count, NonNegative
from bovw.table.dataset import Choices, Dataset, read_dataset
from bovw.table.matrix import Matrix, Scaling, as_matrix
from bovw.table.profile import Trait, traits_of
from bovw.tasks.base import LearningTask, LongTask, Outcome, Table, counted, required
from bovw.tasks.methods import clusterer_settings

_SUMMARY = FileKind("summary of clusters", rb"cluster,rows,share[,\r]")
_LABELS = FileKind("table of labels", rb'(?:[^"\r]|"[^"]*")*(,cluster\r|("[^"]*)?$)')
_SHARES = FileKind("table of memberships", rb"log_density,cluster_0[,\r]")
_LEAVES_FOR_A_HEIGHT = 512
_LISTED = 12


@dataclass(kw_only=True)
class Cluster(LearningTask, LongTask):
    """``bovw cluster``.

    Args:
        table: A CSV, ``.npy`` or ``.npz`` file.
        output: The folder to write to.
        k: The number of clusters, or ``auto``.
        height: Cut the dendrogram here instead.
        method: Short for a clusterer: its type, the name of a linkage, ``hartigan``, ``divisive``
            or ``gmm``.
        metric: Short for the clusterer's. One that has no mean makes k-medoids the default.
        clusterer: What clusters the rows; ``kmeans`` by default.
        ignore: Columns to leave out.
        keep: Columns to use though they look like identifiers.
        categorical: Columns whose numbers are only codes.
        scale: Whether to standardise the numbers. ``auto`` does if their spreads differ tenfold.
        header_line: The line of the file that names the columns, or 0 if none does.
        report: Where to write the page; ``report.html`` in the output folder by default.
    """

    writes_folder = True

    table: Path = required("give a CSV, .npy or .npz file")
    output: Path = required("give -o DIR")
    k: Count | Literal["auto"] = "auto"
    height: NonNegative | None = None
    method: str | None = None
    metric: Distance | None = None
    clusterer: BaseEstimator | None = None
    ignore: tuple[str | int, ...] = ()
    keep: tuple[str | int, ...] = ()
    categorical: tuple[str | int, ...] = ()
    scale: Scaling = "auto"
    header_line: Annotated[int, Field(ge=0)] | None = None
    report: Path | None = None

    @classmethod
    def implied_settings(cls, given: Settings) -> Settings:
        return clusterer_settings(given)

    def run(self) -> Outcome:
        report = self.report or self.output / "report.html"
        self._check_outputs(report)
        method: Any = self.clusterer or KMeans()
        takes = method.get_params(deep=False)
        run = {"random_state": self.seed, "n_jobs": self.jobs}
        method.set_params(**{name: value for name, value in run.items() if name in takes})
        names = (list(map(str, each)) for each in (self.ignore, self.keep, self.categorical))
        ignore, keep, categorical = names
        is_square = takes.get("metric") == "precomputed"
        dataset = read_dataset(
            self.table, Choices(ignore, keep, categorical, self.header_line, is_square)
        )
        if takes.get("metric") == "gower":
            coded = tuple(i for i, column in enumerate(dataset.used) if column.categories)
            method.set_params(categorical=coded + tuple(takes["categorical"] or ()))
        try:
            matrix = as_matrix(dataset, takes.get("metric", "euclidean"), self.scale)
            found, choice = self._fit(method, matrix.rows)
        except BovwError as error:
            raise BovwError(f"{self.table}: {error}") from error
        if matrix.n_empty:
            message = (
                f"{counted(matrix.n_empty, 'row')} had no value in use, and got a cluster by guess"
            )
            warnings.warn(message, BovwWarning, stacklevel=1)

        sizes = np.bincount(found + 1)[1:]
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        numbers = np.full(len(sizes) + 1, -1)
        numbers[order] = np.arange(len(order))
        labels, sizes = numbers[found], sizes[order]
        scores = Judge(ruler_of(method, matrix.rows), matrix.rows).score(labels)
        traits, notes = traits_of(dataset, labels), _notes(dataset, matrix, method, choice)
        self._write_tables(dataset, labels, sizes, traits)
        self._write_shares(method, matrix.rows, order)
        write_clustering_report(
            report, self.table, dataset, matrix.rows, method, labels, scores, traits, choice, notes
        )

        n_outliers = int((labels < 0).sum())
        data = {
            "n_clusters": len(sizes),
            "rows": len(labels),
            "sizes": sizes.tolist(),
            "outliers": n_outliers,
            "method": catalog.name_of(method),
            "columns": {c.name: "categories" if c.categories else "numbers" for c in dataset.used},
            "left_out": {c.name: c.left_out for c in dataset.columns if c.left_out},
            "standardised": matrix.is_standardised,
            "missing_cells": matrix.n_missing,
            "scores": scores._asdict(),
            "evidence": choice and choice.evidence,
        }
        outliers = f", and {counted(n_outliers, 'outlier')} labelled -1" if n_outliers else ""
        shown = [
            (name.replace("_", "-"), v) for name, v in scores._asdict().items() if v is not None
        ]
        text: list[str | Table] = [
            *notes,
            f"Found {counted(len(sizes), 'cluster')} in {counted(len(labels), 'row')}{outliers}.",
            f"Sizes: {_listed([f'{size:,}' for size in sizes], '; ')}",
            "Scores: " + ", ".join(f"{name} {value:.4g}" for name, value in shown[:-1]),
            f"Wrote {self.output / 'labels.csv'}, {self.output / 'clusters.csv'} and {report}",
        ]
        return Outcome(data, text)

    def _fit(self, method: Any, rows: Array) -> tuple[Array, Choice | None]:
        if self.height is not None:
            has_tree = hasattr(type(method), "dendrogram_")
            require(
                has_tree, "only a dendrogram has heights; add --method ward, or another linkage"
            )
            require(self.k == "auto", "give a number of clusters or a height, not both")
            if "branching" in method.get_params():
                method.set_params(n_clusters=min(len(rows), _LEAVES_FOR_A_HEIGHT), branching=2)
            else:
                method.set_params(distance_threshold=self.height)
            with warnings.catch_warnings(action="ignore", category=BovwWarning):
                tree = method.fit(rows).dendrogram_
            labels = tree.cut(height=self.height)
            is_deep = (
                "branching" not in method.get_params() or labels.max() + 1 < _LEAVES_FOR_A_HEIGHT
            )
            require(is_deep, f"that height gives over {_LEAVES_FOR_A_HEIGHT} clusters; raise it")
            return labels, None
        choice = choose_n_clusters(rows, method) if self.k == "auto" else None
        count = _at_most_distinct(rows, choice.n_clusters if choice else int(self.k))
        return set_count(method, count).fit_predict(rows), choice

    def _check_outputs(self, report: Path) -> None:
        labels, summary = self.output / "labels.csv", self.output / "clusters.csv"
        require(
            labels.resolve() != self.table.resolve(), f"{labels} is the input; choose another -o"
        )
        # Any table can end in a column named "cluster", so the summary beside it has to vouch.
        is_ours = summary.exists() or not labels.exists()
        require(is_ours, f"{labels} exists and is not a bovw {_LABELS.name}; choose another -o")
        check_outputs((summary, _SUMMARY), (labels, _LABELS), (report, REPORT_FILE))

    def _write_tables(
        self, dataset: Dataset, labels: Array, sizes: Array, traits: list[Trait]
    ) -> None:
        header = ["cluster", "rows", "share", *(trait.name for trait in traits)]
        summary = (
            [
                number,
                size,
                round(size / len(labels), 6),
                *(trait.typical[number] for trait in traits),
            ]
            for number, size in enumerate(sizes.tolist())
        )
        write_rows(self.output / "clusters.csv", _SUMMARY, header, summary)
        earlier = "earlier_cluster"
        while earlier in dataset.header:
            earlier = f"earlier_{earlier}"
        names = [earlier if name.strip().lower() == "cluster" else name for name in dataset.header]
        rows = (
            [*cells, label] for cells, label in zip(dataset.cells, labels.tolist(), strict=True)
        )
        write_rows(self.output / "labels.csv", _LABELS, [*names, "cluster"], rows)

    def _write_shares(self, method: Any, rows: Array, order: Array) -> None:
        path = self.output / "memberships.csv"
        if hasattr(method, "predict_proba"):
            header = ["log_density", *(f"cluster_{number}" for number in range(len(order)))]
            table = np.column_stack(
                [method.score_samples(rows), method.predict_proba(rows)[:, order]]
            )
            write_rows(path, _SHARES, header, map(np.ndarray.tolist, table.round(6)))
        elif path.is_file() and _SHARES.describes(path):  # it would not match these labels
            path.unlink()


def _at_most_distinct(rows: Array, count: int) -> int:
    """Some methods would rather part equal rows than give fewer clusters."""
    seen = set()
    for row in rows:
        seen.add(row.tobytes())
        if len(seen) >= count:
            return count
    if count <= len(rows):
        warnings.warn(f"there are only {len(seen)} distinct rows", BovwWarning, stacklevel=1)
    return len(seen) if count <= len(rows) else count


def _notes(dataset: Dataset, matrix: Matrix, method: Any, choice: Choice | None) -> list[str]:
    """Which columns were used, and how."""
    numbers = [column.name for column in dataset.used if not column.categories]
    categories = [column.name for column in dataset.used if column.categories]
    left_out = [
        f"{column.name} ({column.left_out})" for column in dataset.columns if column.left_out
    ]
    metric = getattr(method, "metric", "euclidean")
    how = "standardised" if matrix.is_standardised else "as they are"
    how = "as shares of their ranges" if metric == "gower" else how
    gaps = {"gower": "passed over", "hamming": "taken as a value of their own"}.get(metric)
    sampled = getattr(method, "n_sampled_", None) or getattr(method, "sample_size", None)
    notes = [
        numbers and f"Numbers, {how}: {_listed(numbers)}",
        categories and f"Categories: {_listed(categories)}",
        left_out and f"Left out: {_listed(left_out)}",
        matrix.n_missing
        and f"Missing cells: {matrix.n_missing:,}, {gaps or 'filled in from similar rows'}",
        f"Method: {catalog.name_of(method)}, {metric} distance"
        + (f", {method.linkage} linkage" if hasattr(method, "linkage") else "")
        + (f", on {method.condense:,} condensed points" if getattr(method, "condense", 0) else "")
        + (f", on a sample of {sampled:,} rows" if sampled and sampled < len(matrix.rows) else ""),
        choice
        and f"Chose {choice.n_clusters} of {min(choice.evidence)} to {max(choice.evidence)} "
        f"clusters, on {counted(choice.n_sampled, 'row')}, by: {choice.criterion}",
    ]
    return [note for note in notes if isinstance(note, str)]


def _listed(items: list[str], separator: str = ", ") -> str:
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED + 4 else ""
    return separator.join(items[:_LISTED] if more else items) + more
