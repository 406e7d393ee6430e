"""All that there is to say about a table's clusters."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bovw._core.display import html_table
from bovw._core.schema import Array
from bovw.cluster.hierarchy.dendrogram import Dendrogram
from bovw.cluster.validation.scores import Scores
from bovw.cluster.validation.selection import Choice
from bovw.table.columns import Column
from bovw.table.profile import Trait
from bovw.table.source import Table

_TRAITS_SHOWN = 16


@dataclass(frozen=True, eq=False)
class Clustering:
    """What `TableClusterer.cluster` found.

    Attributes:
        labels: The cluster of each row: 0 for the largest, and -1 for an outlier.
        columns: How each column was treated.
        weights: How much each column in use counts, from 0 to 1.
        n_missing: The number of gaps in those columns.
        traits: Each of those columns across the clusters.
        choice: The evidence for the number of clusters, if that was chosen.
        method: The fitted clusterer; ``numbers`` has ours for each of its clusters.
        values: The columns in use, as numbers; ``rows`` is what the clusterer saw of them.
    """

    labels: Array
    columns: list[Column] = field(repr=False)
    weights: dict[str, float] = field(repr=False)
    is_standardised: bool
    n_missing: int
    traits: list[Trait] = field(repr=False)
    scores: Scores
    choice: Choice | None = field(repr=False)
    method: Any
    numbers: Array = field(repr=False)
    table: Table = field(repr=False)
    values: Array = field(repr=False)
    rows: Array = field(repr=False)

    @property
    def sizes(self) -> list[int]:
        return np.bincount(self.labels + 1)[1:].tolist()

    @property
    def n_outliers(self) -> int:
        return int((self.labels < 0).sum())

    @property
    def dendrogram(self) -> Dendrogram | None:
        return getattr(self.method, "dendrogram_", None)

    @property
    def telling_traits(self) -> list[Trait]:
        """The few that most set the clusters apart, in that order."""
        return sorted(self.traits, key=lambda trait: -trait.strength)[:_TRAITS_SHOWN]

    def _repr_html_(self) -> str:
        traits, sizes = self.telling_traits, self.sizes
        cells = (
            [
                f"{value:,.5g}" if isinstance(value, float) else value or ""
                for value in trait.typical
            ]
            for trait in traits
        )
        return html_table(
            ["cluster", "rows", *(trait.name for trait in traits)],
            zip(range(len(sizes)), sizes, *cells, strict=True),
            "Each cluster's mean or commonest value",
        )
