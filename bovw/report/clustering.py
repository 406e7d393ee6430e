"""The page that shows a table's clusters."""

from pathlib import Path

import numpy as np
lazy from sklearn.decomposition import PCA

from bovw._core.schema import Array
from bovw.cluster.base import metric_of
from bovw.cluster.validation.selection import distance_of
from bovw.report import charts
from bovw.report.page import write_page
from bovw.table.clustering import Clustering

_POINTS_SHOWN, _CELLS_SHOWN, _CLUSTERS_SHOWN = 10_000, 1 << 23, 200


def write_clustering_report(path: Path, name: str, found: Clustering, notes: list[str]) -> None:
    rows, labels, tree, choice = found.rows, found.labels, found.dendrogram, found.choice
    count = min(_POINTS_SHOWN, max(500, _CELLS_SHOWN // rows.shape[1]))
    shown = np.sort(np.random.default_rng(0).permutation(len(rows))[:count])
    clusters = [
        {"size": size, "color": charts.cluster_color(number)}
        for number, size in enumerate(found.sizes[:_CLUSTERS_SHOWN])
    ]
    write_page(
        path,
        "clustering.html",
        name=name,
        n_rows=len(labels),
        n_clusters=len(found.sizes),
        n_outliers=found.n_outliers,
        n_shown=len(shown),
        notes=notes,
        scores=found.scores,
        clusters=clusters,
        traits=found.telling_traits,
        n_traits=len(found.traits),
        scatter=charts.scatter(*_plane(found, shown), labels[shown]),
        dendrogram=charts.dendrogram(tree, labels) if tree and len(tree.linkage) else None,
        evidence=choice and charts.evidence(choice.evidence, choice.n_clusters),
    )


def _plane(found: Clustering, shown: Array) -> tuple[Array, list[str]]:
    """Two coordinates for some rows, and their names: the table's own, or principal components."""
    rows, method = found.rows, found.method
    used = [column for column in found.columns if column.is_used]
    counted = {i: column for i, column in enumerate(used) if found.weights[column.name]}
    if len(counted) <= 2 and all(column.kind == "numbers" for column in counted.values()):
        points = np.column_stack([found.values[shown][:, list(counted)], shown + 1])[:, :2]
        return points, [*(column.name for column in counted.values()), "Row"][:2]
    points = rows[shown].astype(np.float64)
    if metric_of(method) in ("gower", "hamming"):  # a row is placed by its distances to some others
        distance = distance_of(method, rows)
        prepared = distance.prepare(rows[shown])
        points = distance.between(prepared, prepared[:: len(shown) // 100 + 1])
    points = np.pad(points, ((0, 0), (0, max(0, 2 - points.shape[1]))))
    if len(points) < 2 or not np.ptp(points, axis=0).any():
        return np.zeros((len(points), 2)), ["", ""]
    analysis = PCA(2, random_state=0).fit(points)
    shares = enumerate(analysis.explained_variance_ratio_, 1)
    return analysis.transform(points), [
        f"Component {n} ({s:.0%} of the variance)" for n, s in shares
    ]
