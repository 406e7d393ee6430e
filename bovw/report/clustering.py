"""The page that shows a table's clusters."""

from pathlib import Path
from typing import Any

import numpy as np

from bovw.cluster.scores import Scores
from bovw.cluster.selection import Choice, ruler_of
from bovw.report import charts
from bovw.report.page import write_page
from bovw.schema import Array
from bovw.table.dataset import Dataset
from bovw.table.profile import Trait

_POINTS_SHOWN, _CELLS_SHOWN, _TRAITS_SHOWN, _CLUSTERS_SHOWN = 10_000, 1 << 23, 16, 200


def write_clustering_report(
    path: Path,
    table: Path,
    dataset: Dataset,
    rows: Array,
    method: Any,
    labels: Array,
    scores: Scores,
    traits: list[Trait],
    choice: Choice | None,
    notes: list[str],
) -> None:
    sizes = np.bincount(labels + 1)
    count = min(_POINTS_SHOWN, max(500, _CELLS_SHOWN // rows.shape[1]))
    shown = np.sort(np.random.default_rng(0).permutation(len(rows))[:count])
    telling = sorted(traits, key=lambda trait: -trait.strength)[:_TRAITS_SHOWN]
    merges = method.dendrogram_.linkage if hasattr(type(method), "dendrogram_") else ()
    clusters = [
        {"size": size, "color": charts.cluster_color(number)}
        for number, size in enumerate(sizes[1:][:_CLUSTERS_SHOWN].tolist())
    ]
    write_page(
        path,
        "clustering.html",
        name=table.name,
        n_rows=len(labels),
        n_clusters=len(sizes) - 1,
        n_outliers=int(sizes[0]),
        n_shown=len(shown),
        notes=notes,
        scores=scores,
        clusters=clusters,
        traits=telling,
        n_traits=len(traits),
        scatter=charts.scatter(*_plane(dataset, rows, shown, method), labels[shown]),
        dendrogram=charts.dendrogram(method.dendrogram_, labels) if len(merges) else None,
        evidence=choice and charts.evidence(choice.evidence, choice.n_clusters),
    )


def _plane(dataset: Dataset, rows: Array, shown: Array, method: Any) -> tuple[Array, list[str]]:
    """Two coordinates for some rows, and their names: the table's own, or principal components."""
    from sklearn.decomposition import PCA

    names = [column.name for column in dataset.used]
    if len(names) <= 2 and not any(column.categories for column in dataset.used):
        points = np.column_stack([dataset.values[shown], shown + 1])[:, :2]
        return points, [*names, "Row"][:2]
    points, metric = rows[shown].astype(np.float64), getattr(method, "metric", None)
    if metric in ("gower", "hamming"):  # a row is placed by its distances to some others
        ruler = ruler_of(method, rows)
        prepared = ruler.prepare(rows[shown])
        points = ruler.between(prepared, prepared[:: len(shown) // 100 + 1])
    points = np.pad(points, ((0, 0), (0, max(0, 2 - points.shape[1]))))
    if len(points) < 2 or not np.ptp(points, axis=0).any():
        return np.zeros((len(points), 2)), ["", ""]
    analysis = PCA(2, random_state=0).fit(points)
    shares = enumerate(analysis.explained_variance_ratio_, 1)
    return analysis.transform(points), [
        f"Component {n} ({s:.0%} of the variance)" for n, s in shares
    ]
