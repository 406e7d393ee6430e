"""How much each column of categories should count.

Any column of categories parts the rows cleanly, so left alone it decides the clusters, whether or
not it has anything to do with the rest. Here it counts as far as another column predicts it, by
Goodman and Kruskal's tau, beyond what chance gives under Light and Margolin's test.
"""

import numpy as np
lazy from scipy.special import chdtri

from bovw._core.schema import Array
from bovw.cluster.validation.selection import choose_n_clusters

_SAMPLED_ROWS, _SCORED_ROWS, _PREDICTORS, _MOST_BINS = 5000, 1000, 64, 8
_SIGNIFICANCE = 0.01
_FULL_TAU = 0.15  # from here on, a category weighs as much as a number
_CLEAR_SILHOUETTE, _CLEAR_ON_A_LINE = 0.6, 0.7  # noise on a line already scores 0.6


def relevance_of(values: Array, is_category: Array) -> Array:
    """A weight from 0 to 1 for each column; 1 for all but categories."""
    rows = values[np.random.default_rng(0).permutation(len(values))[:_SAMPLED_ROWS]]
    categories, numbers = rows[:, is_category].T, _some(rows[:, ~is_category].T)
    bins = list(map(_binned, numbers))
    by_numbers = np.array([_predictability(codes, bins) for codes in categories])
    by_any = by_numbers.copy()
    for i in np.flatnonzero(by_numbers < 1):
        others = [categories[j] for j in _some(np.delete(np.arange(len(categories)), i))]
        by_any[i] = max(by_any[i], _predictability(categories[i], others))
    # Town and country predict each other. That must not outvote numbers that form clusters.
    shares = by_numbers if (by_any > by_numbers).any() and _form_clusters(numbers.T) else by_any
    weights = np.ones(len(is_category))
    weights[is_category] = np.sqrt(shares) if shares.any() or len(numbers) else 1
    return weights


def _predictability(codes: Array, predictors: list[Array]) -> float:
    """From 0, for no more than chance, to 1."""
    best = 0.0
    for other in predictors:
        pairs = np.column_stack([codes, other])
        own, given = pairs[~np.isnan(pairs).any(axis=1)].astype(int).T
        table = np.zeros((own.max(initial=0) + 1, given.max(initial=0) + 1))
        np.add.at(table, (own, given), 1)
        if min((table := table[table.any(axis=1)][:, table.any(axis=0)]).shape) < 2:
            continue
        guessed = np.square(table.sum(axis=1) / len(own)).sum()
        tau = ((table**2 / table.sum(axis=0)).sum() / len(own) - guessed) / (1 - guessed)
        n_rows, n_columns = np.subtract(table.shape, 1)
        chance = chdtri(n_rows * n_columns, _SIGNIFICANCE / len(predictors)) / n_rows / len(own)
        best = max(best, (tau - chance) / _FULL_TAU / (1 - chance) if chance < 1 else 0)
    return min(best, 1)


def _binned(values: Array) -> Array:
    """The number of each value's quantile, or its rank if there are few values."""
    known = values[~np.isnan(values)]
    count = int(np.clip(np.sqrt(len(known) / 3), 2, _MOST_BINS))
    if len(edges := np.unique(known)) > count:
        edges = np.quantile(known, np.arange(1, count) / count)
    return np.where(np.isnan(values), np.nan, np.searchsorted(edges, values))


def _form_clusters(rows: Array) -> bool:
    rows = rows[~np.isnan(rows).any(axis=1)][:_SCORED_ROWS]
    if not rows.shape[1] or len(rows) < 2 * _MOST_BINS:
        return False
    rows = rows / np.where(rows.std(axis=0) > 0, rows.std(axis=0), 1)
    choice = choose_n_clusters(rows, max_clusters=_MOST_BINS)
    least = _CLEAR_SILHOUETTE if rows.shape[1] > 1 else _CLEAR_ON_A_LINE
    return choice.evidence[choice.n_clusters]["Silhouette"] >= least


def _some(items: Array) -> Array:
    return items[:: len(items) // (_PREDICTORS + 1) + 1]
