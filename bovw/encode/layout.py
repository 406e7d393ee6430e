"""Spatial pyramids (Lazebnik, Schmid and Ponce 2006): grids whose cells are pooled apart."""

from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import sparse

from bovw._core.estimator import as_tuple
from bovw._core.schema import Array
from bovw.features.base import Features

type Side = Annotated[int, Field(ge=1, le=32)]
# A level is the side of a square grid, or its rows and columns.
type Pyramid = Annotated[tuple[Side | tuple[Side, Side], ...], Field(min_length=1, max_length=8)]


def grids(pyramid: Pyramid) -> list[tuple[int, int]]:
    """The rows and columns of each level."""
    return [(int(sides[0]), int(sides[-1])) for sides in map(as_tuple, pyramid)]


def pieces_of(features: Features, pyramid: Pyramid) -> tuple[Array, Array]:
    """Cut the image along all the levels' lines, so that each feature is pooled only once.

    Returns each feature's piece, and a (cells, pieces) matrix of which cells hold which pieces.
    Cells count by level, then by row.
    """
    ys, xs, holdings = _overlay(tuple(grids(pyramid)))
    if not len(ys) and not len(xs):
        return np.zeros(len(features), np.intp), holdings
    x, y = features.positions().T
    return ys.searchsorted(y, "right") * (len(xs) + 1) + xs.searchsorted(x, "right"), holdings


@lru_cache(16)
def _overlay(levels: tuple[tuple[int, int], ...]) -> tuple[Array, Array, Array]:
    ys, xs = (
        np.unique([i / n for n in sides for i in range(n)]) for sides in zip(*levels, strict=True)
    )
    # A piece lies in the cell that holds its top left corner.
    holdings = [np.kron(_holding(ys, rows), _holding(xs, columns)) for rows, columns in levels]
    return ys[1:], xs[1:], sparse.csr_array(np.vstack(holdings), dtype=np.float32)


def _holding(starts: Array, count: int) -> Array:
    return np.arange(count)[:, None] == (starts * count + 1e-9).astype(int)
