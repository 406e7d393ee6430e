"""Centres in groups of neighbours, so that a search can pass over whole groups."""

from typing import NamedTuple, Self

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import kernel
from bovw._runtime import parallel
from bovw.neighbors import panels
from bovw.neighbors.codebook import Codebook
from bovw.neighbors.panels import TILE, Tile, score_panels

GROUP_SIZE = 32  # a whole number of panels on every processor, so that all give one answer


class _Means(NamedTuple):
    """The groups' means, laid out to score offsets from ``middle``, in its type."""

    middle: Array
    panels: Array
    bias: Array
    factor: float

    @classmethod
    def of(cls, means: Array, middle: Array) -> Self:
        offsets = means - middle
        vectors, unit = offsets.astype(np.float32), 1.0
        if middle.dtype == np.int16:
            vectors, unit = panels.rounded_for_bytes(offsets, np.int16)
        squares = np.einsum("ij,ij->i", offsets, offsets)
        width = panels.width_for(middle.dtype.name)
        return cls(middle, *panels.lay_out(vectors, squares, width), -2 * unit)


class GroupedCodebook(Codebook):
    """A codebook that searches only the groups near each row, and so may miss a nearest centre.

    A group is searched if its mean's squared distance is within ``probe`` times the least.
    """

    def __init__(self, centres: Array, probe: float) -> None:
        super().__init__(centres)
        self.probe, self.order = probe, order_by_proximity(self.centres, GROUP_SIZE)
        groups = parallel.spans(len(self.centres), GROUP_SIZE)
        means = np.array([self.centres[self.order[group]].mean(axis=0) for group in groups])
        middle = means.mean(axis=0)
        self._for_floats = _Means.of(means, middle.astype(np.float32))
        self._for_bytes = _Means.of(means, np.rint(middle.clip(0, 255)).astype(np.int16))

    def __reduce__(self) -> tuple[type, tuple[Array, float]]:  # type: ignore[override]
        return type(self), (self.centres, self.probe)

    def _bounds_for(self, rows: Array, count: int, block: int) -> tuple[Array, int]:
        if count > GROUP_SIZE:
            return super()._bounds_for(rows, count, block)
        means = self._for_bytes if rows.dtype == np.uint8 else self._for_floats
        tile = panels.tile_for(means.panels, means.middle.dtype, means.factor)
        n_groups = -(-len(self.centres) // GROUP_SIZE)
        scores = np.zeros((-(-len(rows) // block), n_groups, block), np.float32)
        _score_groups(rows, means, np.float32(self.probe), tile, scores)
        if len(self.centres) % GROUP_SIZE:  # on its own, a short group might hold too few
            scores[:, -2:] = scores[:, -2:].min(axis=1, keepdims=True)
        return scores, GROUP_SIZE // self.panel_width(rows)


@kernel
def _score_groups(rows: Array, means: _Means, probe: np.float32, tile: Tile, scores: Array) -> None:
    """By how much each group's squared distance passes ``probe`` times the row's least."""
    _, n_groups, block = scores.shape
    for start in range(0, len(rows), TILE):
        count = min(TILE, len(rows) - start)
        for i in range(count):
            for column in range(rows.shape[1]):
                tile.words[i, column] = rows[np.uint64(start + i), column] - means.middle[column]
        score_panels(means.panels, means.bias, tile)
        for i in range(count):
            square, least = np.float32(0), tile.minima[0, i]
            for column in range(rows.shape[1]):
                square += np.float32(tile.words[i, column]) * np.float32(tile.words[i, column])
            for panel in range(len(means.panels)):
                least = tile.minima[panel, i] if tile.minima[panel, i] < least else least
            limit = least + (probe - np.float32(1)) * max(least + square, np.float32(0))
            own = scores[(start + i) // block, :, (start + i) % block]
            for group in range(n_groups):
                own[group] = tile.scores[i, group] - limit


def order_by_proximity(centres: Array, width: int) -> Array:
    """Order centres so that each run of ``width`` lies close together, by balanced 2-means."""
    order = np.arange(len(centres), dtype=np.int32)
    pending = [order]
    while pending:
        members = pending.pop()
        if len(members) <= width:
            continue
        half = -(-len(members) // (2 * width)) * width
        spread = centres[members] - centres[members].mean(axis=0)
        direction = spread[np.einsum("ij,ij->i", spread, spread).argmax()]
        for _ in range(4):
            ranking = np.einsum("ij,j->i", spread, direction).argsort()
            direction = spread[ranking[half:]].sum(axis=0)
        members[:] = members[ranking]
        pending += [members[:half], members[half:]]
    return order
