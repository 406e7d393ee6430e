"""Dividing labelled rows into folds."""

import numpy as np

from bovw.schema import Array


def deal_folds(
    labels: Array, n_folds: int, rng: np.random.Generator, groups: Array | None = None
) -> list[Array]:
    """Masks that deal each class out evenly, keeping the rows of a group together.

    A class's only group is never held out, and a fold that would be empty is left out.
    """
    members = np.arange(len(labels)) if groups is None else groups
    _, firsts, group_of = np.unique(members, return_index=True, return_inverse=True)
    targets = np.unique(labels, return_inverse=True)[1][firsts]
    dealt = np.empty(len(targets), int)
    dealt[np.lexsort((rng.random(len(targets)), targets))] = np.arange(len(targets)) % n_folds
    dealt[np.bincount(targets)[targets] == 1] = -1
    return [dealt[group_of] == fold for fold in np.unique(dealt[dealt >= 0])]
