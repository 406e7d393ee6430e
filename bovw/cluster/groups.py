"""Centres in groups of neighbours, so that a search can pass over whole groups."""

import numpy as np

from bovw import parallel
from bovw.cluster import panels
from bovw.cluster.codebook import Codebook
from bovw.cluster.panels import TILE, Tile, score_panels
from bovw.jit import kernel
from bovw.schema import Array

GROUP_SIZE = 32  # a whole number of panels on every processor, so that all give one answer


class GroupedCodebook(Codebook):
    """A codebook that searches only the groups near each row, and so may miss a nearest centre.

    A group is searched if its mean's squared distance is within ``probe`` times the least.
    """

    def __init__(self, centres: Array, probe: float) -> None:
        super().__init__(centres)
        self.probe, self.order = probe, order_by_proximity(self.centres, GROUP_SIZE)
        groups = parallel.spans(len(self.centres), GROUP_SIZE)
        means = np.array([self.centres[self.order[group]].mean(axis=0) for group in groups])
        self._middle = means.mean(axis=0).astype(np.float32)
        means -= self._middle
        terms, squares = (-2 * means).astype(np.float32), np.einsum("ij,ij->i", means, means)
        self._layout = panels.lay_out(terms, squares, panels.width_for("float32"))

    def __reduce__(self) -> tuple[type, tuple[Array, float]]:  # type: ignore[override]
        return type(self), (self.centres, self.probe)

    def _bounds_for(self, rows: Array, count: int, block: int) -> tuple[Array, int]:
        if count > GROUP_SIZE:
            return super()._bounds_for(rows, count, block)
        n_groups, tile = (
            -(-len(self.centres) // GROUP_SIZE),
            panels.tile_for(self._layout[0], np.float32),
        )
        scores = np.zeros((-(-len(rows) // block), n_groups, block), np.float32)
        _score_groups(rows, self._middle, *self._layout, np.float32(self.probe), tile, scores)
        if len(self.centres) % GROUP_SIZE:  # on its own, a short group might hold too few
            scores[:, -2:] = scores[:, -2:].min(axis=1, keepdims=True)
        return scores, GROUP_SIZE // self.panel_width(rows)


@kernel
def _score_groups(
    rows: Array,
    middle: Array,
    means: Array,
    bias: Array,
    probe: np.float32,
    tile: Tile,
    scores: Array,
) -> None:
    """By how much each group's squared distance passes ``probe`` times the row's least."""
    _, n_groups, block = scores.shape
    for start in range(0, len(rows), TILE):
        count = min(TILE, len(rows) - start)
        for i in range(count):
            for column in range(rows.shape[1]):
                tile.words[i, column] = rows[np.uint64(start + i), column] - middle[column]
        score_panels(means, bias, tile)
        for i in range(count):
            square, least = np.float32(0), tile.minima[0, i]
            for column in range(rows.shape[1]):
                square += tile.words[i, column] * tile.words[i, column]
            for panel in range(len(means)):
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
