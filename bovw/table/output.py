"""The tables that `bovw cluster` writes."""

from pathlib import Path

import numpy as np

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw.io.output import FileKind, remove
from bovw.io.tables import write_rows
from bovw.table.clustering import Clustering
from bovw.table.source import Table

_SUMMARY = FileKind("summary of clusters", rb"cluster,rows,share[,\r]")
LABELS = FileKind("table of labels", rb'(?:[^"\r]|"[^"]*")*(,cluster\r|("[^"]*)?$)')
_SHARES = FileKind("table of memberships", rb"log_density,cluster_0[,\r]")


def tables_in(folder: Path, source: Path, method: object) -> list[tuple[Path, FileKind]]:
    """The tables that will be written, once it is clear that none is the user's."""
    labels, summary = folder / "labels.csv", folder / "clusters.csv"
    is_input = labels.exists() and source.exists() and labels.samefile(source)
    require(not is_input, f"{labels} is the input; choose another -o")
    # Any table can end in a column named "cluster", so the summary beside it has to vouch.
    is_ours = summary.exists() or not labels.exists()
    require(is_ours, f"{labels} exists and is not a bovw {LABELS.name}; choose another -o")
    shares = [(folder / "memberships.csv", _SHARES)] if hasattr(method, "predict_proba") else []
    return [(labels, LABELS), (summary, _SUMMARY), *shares]


def write_tables(folder: Path, found: Clustering) -> None:
    _write_summary(folder / "clusters.csv", found)
    write_labels(folder / "labels.csv", found.table, found.labels)
    path, method, rows = folder / "memberships.csv", found.method, found.rows
    if hasattr(method, "predict_proba"):
        order = np.argsort(found.numbers)
        header = ["log_density", *(f"cluster_{number}" for number in range(len(order)))]
        columns = method.score_samples(rows), method.predict_proba(rows)[:, order]
        write_rows(path, _SHARES, header, map(np.ndarray.tolist, np.column_stack(columns).round(6)))
    elif path.is_file() and _SHARES.describes(path):  # it would not match these labels
        remove(path)


def _write_summary(path: Path, found: Clustering) -> None:
    header = ["cluster", "rows", "share", *(trait.name for trait in found.traits)]
    shares = np.round(np.divide(found.sizes, len(found.labels)), 6).tolist()
    columns = range(len(shares)), found.sizes, shares, *(trait.typical for trait in found.traits)
    write_rows(path, _SUMMARY, header, zip(*columns, strict=True))


def write_labels(path: Path, table: Table, labels: Array) -> None:
    """The rows as they were, each with its cluster."""
    (header, rows), earlier = table.as_written(), "earlier_cluster"
    while earlier in header:
        earlier = f"earlier_{earlier}"
    names = [earlier if name.strip().lower() == "cluster" else name for name in header]
    pairs = zip(rows, labels.tolist(), strict=True)
    write_rows(path, LABELS, [*names, "cluster"], ([*cells, label] for cells, label in pairs))
