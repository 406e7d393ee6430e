"""Clustering a table, with all that there is to say about the result."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from bovw._core.errors import BovwWarning, require
from bovw._core.schema import Array
from bovw.cluster.base import by_size, metric_of, set_count
from bovw.cluster.hierarchy.dendrogram import Dendrogram
from bovw.cluster.validation.scores import ClusterScorer, Scores
from bovw.cluster.validation.selection import Choice, choose_n_clusters, distance_of
from bovw.table.dataset import Dataset
from bovw.table.matrix import Matrix, Scaling, as_matrix
from bovw.table.profile import Trait, traits_of

_LEAVES_FOR_A_HEIGHT = 512


@dataclass(frozen=True)
class Clustering:
    dataset: Dataset
    matrix: Matrix
    method: Any
    choice: Choice | None
    labels: Array  # 0 for the largest cluster, and -1 for an outlier
    order: Array  # the method's own number for each cluster
    scores: Scores
    traits: list[Trait]

    @property
    def sizes(self) -> list[int]:
        return np.bincount(self.labels + 1)[1:].tolist()

    @property
    def n_outliers(self) -> int:
        return int((self.labels < 0).sum())

    @property
    def dendrogram(self) -> Dendrogram | None:
        return getattr(self.method, "dendrogram_", None)


def cluster_table(
    dataset: Dataset, method: Any, scaling: Scaling, count: int | None, height: float | None
) -> Clustering:
    """Into ``count`` clusters, or at a ``height``; with neither, the count is chosen."""
    if metric_of(method) == "gower":
        coded = tuple(i for i, column in enumerate(dataset.used) if column.categories)
        method.set_params(categorical=coded + tuple(method.categorical or ()))
    matrix, choice = as_matrix(dataset, metric_of(method), scaling), None
    if matrix.n_empty:
        message = f"{matrix.n_empty:,} row(s) had no value in use, and got a cluster by guess"
        warnings.warn(message, BovwWarning, stacklevel=2)
    if height is not None:
        require(count is None, "give a number of clusters or a height, not both")
        found = _cut(method, matrix.rows, height)
    else:
        if count is None:
            count = (choice := choose_n_clusters(matrix.rows, method)).n_clusters
        found = set_count(method, _at_most_distinct(matrix.rows, count)).fit_predict(matrix.rows)

    labels, order = by_size(found)
    scores = ClusterScorer(distance_of(method, matrix.rows), matrix.rows).score(labels)
    traits = traits_of(dataset, labels)
    return Clustering(dataset, matrix, method, choice, labels, order, scores, traits)


def _cut(method: Any, rows: Array, height: float) -> Array:
    has_tree = hasattr(type(method), "dendrogram_")
    require(has_tree, "only a dendrogram has heights; add --method ward, or another linkage")
    if hasattr(method, "distance_threshold"):
        return method.set_params(distance_threshold=height).fit_predict(rows)
    method.set_params(n_clusters=min(len(rows), _LEAVES_FOR_A_HEIGHT), branching=2)
    with warnings.catch_warnings(action="ignore", category=BovwWarning):
        labels = method.fit(rows).dendrogram_.cut(height=height)
    problem = f"that height gives {_LEAVES_FOR_A_HEIGHT} clusters or more; raise it"
    require(labels.max() + 1 < _LEAVES_FOR_A_HEIGHT, problem)
    return labels


def _at_most_distinct(rows: Array, count: int) -> int:
    """Some methods would rather part equal rows than give fewer clusters."""
    seen = set()
    for row in rows:
        seen.add(row.tobytes())
        if len(seen) >= count or count > len(rows):
            return count
    warnings.warn(f"there are only {len(seen)} distinct rows", BovwWarning, stacklevel=3)
    return len(seen)
