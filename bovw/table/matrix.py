"""Putting a table's columns on one footing."""

from typing import Literal, NamedTuple

import numpy as np
lazy from sklearn.impute import KNNImputer

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw._runtime.mapped import blocks_of, converted
from bovw.cluster.points import check_finite
from bovw.table.dataset import Dataset

type Scaling = Literal["auto", "standard", "none"]

_UNEVEN = 10  # the ratio of standard deviations from which columns are standardised
_SAMPLED_CELLS = 1 << 23
_DONORS, _NEIGHBOURS, _FILLED_ROWS = 2000, 5, 2000
_MAX_CELLS = 1 << 29


class Matrix(NamedTuple):
    rows: Array
    is_standardised: bool
    n_missing: int  # cells
    n_empty: int  # rows that have no value at all


def as_matrix(dataset: Dataset, metric: str, scaling: Scaling) -> Matrix:
    """Rows for a metric. Gower's and Hamming's distances take categories and gaps as they are.

    For the others, each category gets a column, and a gap the mean of the most similar rows.
    """
    values, n_missing, n_empty = dataset.values, 0, 0
    for block in blocks_of(values) if values.dtype.kind == "f" else ():
        gaps = np.isnan(block)
        n_missing, n_empty = n_missing + int(gaps.sum()), n_empty + int(gaps.all(axis=1).sum())
    if metric in ("gower", "hamming", "precomputed"):
        return Matrix(values, False, n_missing, n_empty)

    is_number = np.array([column.categories is None for column in dataset.used])
    sample = values if n_missing else values[:: values.size // _SAMPLED_CELLS + 1]
    sample = sample[:, is_number].astype(np.float64)
    require(not np.isnan(sample).all(axis=0).any(), "a column holds only NaN; --ignore it")
    if np.isinf(sample).any():
        check_finite(np.where(np.isnan(values), 0, values))
    means, spreads = np.nanmean(sample, axis=0), np.nanstd(sample, axis=0)
    varying = spreads[spreads > 1e-12 * np.abs(means)]
    is_uneven = len(varying) and varying.max() >= _UNEVEN * varying.min() and not dataset.is_encoded
    is_standardised = bool(
        is_uneven if scaling == "auto" else scaling == "standard" and len(varying)
    )
    rows = values if is_number.all() else values[:, is_number]
    if is_standardised:  # directions, for the cosine, are measured from zero
        origin = 0 if metric == "cosine" else means
        units = np.where(np.isin(spreads, varying), spreads, 1)
        rows = converted(rows, lambda block: (block - origin) / units)
    if not is_number.all():
        # A category weighs about as much as a number does.
        weight = 1.0 if is_standardised or not len(varying) else float(np.median(varying))
        counts = [len(column.categories) for column in dataset.used if column.categories]
        too_many = f"{sum(counts):,} categories are too many; --ignore some, or use --metric gower"
        require(len(rows) * sum(counts) <= _MAX_CELLS, too_many)
        indicators = map(_one_hot, values.T[~is_number], counts, strict=True)
        rows = np.hstack([rows, *(weight * each for each in indicators)])
    return Matrix(_filled(rows) if n_missing else rows, is_standardised, n_missing, n_empty)


def _one_hot(codes: Array, count: int) -> Array:
    return np.where(np.isnan(codes[:, None]), np.nan, codes[:, None] == np.arange(count))


def _filled(rows: Array) -> Array:
    has_value = ~np.isnan(rows)
    donors = np.union1d(np.arange(0, len(rows), len(rows) // _DONORS + 1), has_value.argmax(axis=0))
    origin, filled = np.nanmean(rows[donors], axis=0), rows.astype(np.float64)
    imputer = KNNImputer(n_neighbors=_NEIGHBOURS).fit(rows[donors] - origin)
    gappy = np.flatnonzero(~has_value.all(axis=1))
    for part in parallel.spans(len(gappy), _FILLED_ROWS):
        guesses = imputer.transform(rows[gappy[part]] - origin) + origin
        filled[gappy[part]] = np.where(has_value[gappy[part]], rows[gappy[part]], guesses)
    return filled
