"""What sets each cluster apart, in the table's own terms."""

from typing import NamedTuple

import numpy as np

from bovw.schema import Array
from bovw.table.dataset import Dataset

_SAMPLED_CELLS = 1 << 24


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


def traits_of(dataset: Dataset, labels: Array) -> list[Trait]:
    """A trait for each column in use. Outliers, labelled -1, count in none."""
    count, step = int(labels.max()) + 1, dataset.values.size // _SAMPLED_CELLS + 1
    traits = []
    for column, values in zip(dataset.used, dataset.values[::step].T, strict=True):
        is_known = ~np.isnan(values) & (labels[::step] >= 0)
        known, owners = values[is_known].astype(np.float64), labels[::step][is_known]
        sizes = np.bincount(owners, minlength=count)
        if column.categories is None:
            means = np.bincount(owners, known, count) / np.maximum(sizes, 1)
            spread = known.std() if len(known) else 0
            contrasts = (means - known.mean()) / spread if spread else np.zeros(count)
            typical, strength = means.tolist(), sizes @ contrasts**2 / max(1, len(known))
        else:
            table = np.zeros((count, len(column.categories)))
            np.add.at(table, (owners, known.astype(int)), 1)
            shares, overall = (
                table / np.maximum(sizes, 1)[:, None],
                table.sum(0) / max(1, len(known)),
            )
            typical, contrasts = [column.categories[i] for i in table.argmax(1)], shares.max(axis=1)
            between = sizes @ np.square(shares - overall).sum(axis=1) / max(1, len(known))
            strength = between / max(1 - overall @ overall, 1e-12)
        typical = [each if size else None for each, size in zip(typical, sizes, strict=True)]
        is_number = column.categories is None
        traits.append(
            Trait(column.name, is_number, typical, contrasts * (sizes > 0), float(strength))
        )
    return traits
