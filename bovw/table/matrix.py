"""Putting a table's columns on one footing."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
lazy from sklearn.impute import KNNImputer

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw._runtime.mapped import blocks_of, converted
from bovw.cluster.points import check_finite
from bovw.table.columns import Column

type Scaling = Literal["auto", "standard", "none"]

MIXED_METRICS = "gower", "hamming", "precomputed"  # these take categories and gaps as they are

_UNEVEN = 10  # the ratio of standard deviations from which columns are standardised
_SAMPLED_CELLS, _DONOR_CELLS = 1 << 23, 1 << 18
_DONORS, _NEIGHBOURS, _FILLED_ROWS = 2000, 5, 1000
_MAX_CELLS = 1 << 29


class Scaler(NamedTuple):
    """Turns a table's values into rows that a distance can compare.

    Attributes:
        counts: The number of categories in each column, which each get a column; 0 for numbers.
        origins: What is taken from each column of numbers.
        factors: What each column is then multiplied by. One with 0 is dropped.
        donors: Some finished rows. A gap gets the mean of the most similar ones.
    """

    counts: Array
    origins: Array
    factors: Array
    donors: Array

    @classmethod
    def fit(
        cls, values: Array, columns: Sequence[Column], weights: Array, metric: str, scaling: Scaling
    ) -> tuple[Self, bool]:
        """The scaler, and whether it standardises."""
        counts, origins = np.array([len(c.categories) for c in columns]), np.zeros(len(columns))
        if metric in MIXED_METRICS:
            return cls(counts * 0, origins, (weights > 0) * 1.0, np.empty((0, 0))), False
        too_many = f"{counts.sum():,} categories are too many; --ignore some, or use --metric gower"
        require(len(values) * counts.sum() <= _MAX_CELLS, too_many)

        sample = values[:: values.size // _SAMPLED_CELLS + 1]
        if np.isnan(sample).all(axis=0).any():
            sample = values
        require(not np.isnan(sample).all(axis=0).any(), "a column holds only NaN; --ignore it")
        if np.isinf(sample).any():
            check_finite(np.where(np.isnan(values), 0, values))
        means, spreads = (f(sample, axis=0, dtype=np.float64) for f in (np.nanmean, np.nanstd))
        varies = (counts == 0) & (weights > 0) & (spreads > 1e-12 * np.abs(means))
        is_uneven = varies.any() and spreads[varies].max() >= _UNEVEN * spreads[varies].min()
        is_standard = bool(
            is_uneven if scaling == "auto" else scaling == "standard" and varies.any()
        )
        if is_standard:  # directions, for the cosine, are measured from zero
            origins = origins if metric == "cosine" else np.where(counts, 0, means)
            factors = weights / np.where(varies, spreads, 1)
        else:  # a category weighs about as much as a number does
            factors = weights * np.where(
                counts, np.median(spreads[varies]) if varies.any() else 1, 1
            )

        scaler = cls(counts, origins, factors, np.empty((0, 0)))
        count = np.clip(_DONOR_CELLS // np.maximum(counts, 1).sum(), _NEIGHBOURS, _DONORS)
        chosen = np.arange(0, len(sample), len(sample) // count + 1)
        donors = scaler._scaled(sample[np.union1d(chosen, np.isnan(sample).argmin(axis=0))])
        if np.isnan(donors).any():
            middle = np.nanmean(donors, axis=0)
            donors = KNNImputer(n_neighbors=_NEIGHBOURS).fit_transform(donors - middle) + middle
        return scaler._replace(donors=donors), is_standard

    def transform(self, values: Array, *, has_gaps: bool) -> Array:
        is_plain = not (self.counts.any() or self.origins.any() or (self.factors != 1).any())
        if has_gaps and self.donors.size:
            return converted(values, lambda block: self._filled(self._scaled(block)))
        return values if is_plain else converted(values, self._scaled)

    def _scaled(self, values: Array) -> Array:
        is_kept, is_number = self.factors > 0, self.counts == 0
        parts = [((values - self.origins) * self.factors)[:, is_kept & is_number]]
        for i in np.flatnonzero(is_kept & ~is_number):
            one_hot = (values[:, [i]] == np.arange(self.counts[i])) * self.factors[i]
            parts.append(np.where(np.isnan(values[:, [i]]), np.nan, one_hot))
        return np.hstack(parts)

    def _filled(self, rows: Array) -> Array:
        """Unlike scikit-learn's imputer, this breaks ties the same way in any batch of rows."""
        middle, count = self.donors.mean(axis=0), min(_NEIGHBOURS, len(self.donors))
        donors, gappy = self.donors - middle, np.flatnonzero(np.isnan(rows).any(axis=1))
        for part in parallel.spans(len(gappy), _FILLED_ROWS):
            is_known = ~np.isnan(given := rows[gappy[part]])
            distances = is_known @ (donors**2).T - 2 * np.nan_to_num(given - middle) @ donors.T
            distances = np.round(distances / (donors.var() or 1), 6)
            nearest = np.sort(np.argpartition(distances, count - 1)[:, :count])
            guesses = np.where(
                is_known.any(axis=1)[:, None], self.donors[nearest].mean(axis=1), middle
            )
            rows[gappy[part]] = np.where(is_known, given, guesses)
        return rows


def count_gaps(values: Array) -> tuple[int, int]:
    """How many cells are missing, and how many rows have no value at all."""
    n_cells = n_rows = 0
    for block in blocks_of(values) if values.dtype.kind == "f" else ():
        gaps = np.isnan(block)
        n_cells, n_rows = n_cells + int(gaps.sum()), n_rows + int(gaps.all(axis=1).sum())
    return n_cells, n_rows
