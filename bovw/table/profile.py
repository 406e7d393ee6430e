"""What sets each cluster apart, in the table's own terms."""

from typing import NamedTuple

import numpy as np

from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw.cluster.points import group_sums
from bovw.table import times
from bovw.table.columns import Column

_BLOCK_CELLS = 1 << 22


class Trait(NamedTuple):
    """One column across the clusters.

    Attributes:
        typical: Each cluster's mean or commonest category; None if it has no value.
        contrasts: A mean's standard score among all rows, or that category's share.
        strength: The share of the column's variation that lies between clusters.
    """

    name: str
    is_number: bool
    typical: list[float | str | None]
    contrasts: Array
    strength: float


def traits_of(values: Array, used: list[Column], labels: Array) -> list[Trait]:
    """A trait for each column in use. Outliers, labelled -1, count in none."""
    count = int(labels.max()) + 1
    sizes, sums, squares = np.zeros((3, count + 1, len(used)))  # the outliers' come last
    origin = np.nan_to_num(values[:1].astype(np.float64))
    for part in parallel.spans(len(labels), max(1, _BLOCK_CELLS // len(used))):
        offsets, owners = values[part] - origin, labels[part] % (count + 1)
        sizes += group_sums(np.isfinite(offsets) * 1.0, owners, count + 1)
        sums += group_sums(np.nan_to_num(offsets, copy=False), owners, count + 1)
        squares += group_sums(offsets * offsets, owners, count + 1)
    return [
        _of_categories(column, values[:, i], labels, count)
        if column.categories
        else _of_numbers(column, origin[0, i], sizes[:-1, i], sums[:-1, i], squares[:-1, i].sum())
        for i, column in enumerate(used)
    ]


def _of_numbers(column: Column, origin: float, sizes: Array, sums: Array, squares: float) -> Trait:
    total = max(1, sizes.sum())
    means, overall = sums / np.maximum(sizes, 1), sums.sum() / total
    spread = np.sqrt(max(squares / total - overall**2, 0))
    contrasts = (means - overall) / (spread or np.inf) * (sizes > 0)
    typical = np.where(sizes > 0, means + origin, np.array(None)).tolist()
    if column.kind == "times":
        typical = [None if mean is None else times.spelled(mean) for mean in typical]
    return Trait(column.name, True, typical, contrasts, float(sizes @ contrasts**2 / total))


def _of_categories(column: Column, codes: Array, labels: Array, count: int) -> Trait:
    names = [name or "(blank)" for name in column.categories]
    is_known = ~np.isnan(codes) & (labels >= 0)
    table = np.zeros((count, len(names)))
    np.add.at(table, (labels[is_known], codes[is_known].astype(int)), 1)
    sizes, total = table.sum(axis=1), max(1, table.sum())
    shares, overall = table / np.maximum(sizes, 1)[:, None], table.sum(axis=0) / total
    between = sizes @ np.square(shares - overall).sum(axis=1) / total
    typical = np.where(sizes > 0, np.array(names, object)[table.argmax(axis=1)], np.array(None))
    strength = float(between / max(1 - overall @ overall, 1e-12))
    return Trait(column.name, False, typical.tolist(), shares.max(axis=1), strength)
