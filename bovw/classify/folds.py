"""Dividing labelled rows into folds."""

import numpy as np

from bovw._core.schema import Array


def deal_folds(
    labels: Array, n_folds: int, rng: np.random.Generator, groups: Array | None = None
) -> list[Array]:
    """Masks that deal each class out evenly. A fold that would be empty is left out."""
    places, _, can_leave = _shuffled(labels, rng, groups)
    folds = (can_leave & (places % n_folds == fold) for fold in range(n_folds))
    return [fold for fold in folds if fold.any()]


def hold_out(labels: Array, rng: np.random.Generator, groups: Array) -> list[Array]:
    """One mask of a fifth of each class, rounded up; or none, if no class can spare a group."""
    _, ranks, can_leave = _shuffled(labels, rng, groups)
    return [can_leave & (ranks % 5 == 0)] if can_leave.any() else []


def _shuffled(
    labels: Array, rng: np.random.Generator, groups: Array | None
) -> tuple[Array, Array, Array]:
    """Shuffle the groups within each class, and give each row its group's place.

    The places count through all the classes, and again within each. The third array says whether
    the row can be held out: a class's only group cannot.
    """
    members = np.arange(len(labels)) if groups is None else groups
    _, firsts, group_of = np.unique(members, return_index=True, return_inverse=True)
    targets = np.unique(labels, return_inverse=True)[1][firsts]
    places, sizes = np.lexsort((rng.random(len(targets)), targets)).argsort(), np.bincount(targets)
    ranks = places - (np.cumsum(sizes) - sizes)[targets]
    return places[group_of], ranks[group_of], (sizes[targets] > 1)[group_of]
