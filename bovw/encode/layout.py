"""Spatial pyramids: grids laid over the image, whose cells are pooled apart."""

from typing import Annotated

import numpy as np
from pydantic import Field

from bovw.features.base import Features
from bovw.schema import Array

Side = Annotated[int, Field(ge=1, le=32)]
# A level is the side of a square grid, or its rows and columns.
Pyramid = Annotated[tuple[Side | tuple[Side, Side], ...], Field(min_length=1, max_length=8)]


def grids(pyramid: Pyramid) -> list[tuple[int, int]]:
    """The rows and columns of each level."""
    return [(int(rows), int(columns)) for rows, columns in (np.broadcast_to(g, 2) for g in pyramid)]


def cell_count(pyramid: Pyramid) -> int:
    return sum(rows * columns for rows, columns in grids(pyramid))


def cells_of(features: Features, pyramid: Pyramid) -> Array:
    """Each feature's cell in each level: (levels, features). Cells count by level, then by row."""
    levels = grids(pyramid)
    cells = np.zeros((len(levels), len(features)), np.intp)
    is_spatial = any(level != (1, 1) for level in levels)
    x, y = features.positions().T.clip(0, 1 - 1e-6) if is_spatial else (0, 0)
    first = 0
    for level, (rows, columns) in enumerate(levels):
        cells[level] = first + np.intp(y * rows) * columns + np.intp(x * columns)
        first += rows * columns
    return cells
