"""Centres in groups of neighbours, so that a search can pass over whole groups."""

import numpy as np

from bovw import parallel
from bovw.cluster.codebook import Codebook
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
        self._terms = np.column_stack([-2 * means, (means**2).sum(axis=1)]).astype(np.float32)

    def __reduce__(self) -> tuple[type, tuple[Array, float]]:  # type: ignore[override]
        return type(self), (self.centres, self.probe)

    def _bounds_for(self, rows: Array, block: int) -> tuple[Array, int]:
        offsets = np.ones((-(-len(rows) // block), block, rows.shape[1] + 1), np.float32)
        np.subtract(
            rows, self._middle, out=offsets.reshape(-1, rows.shape[1] + 1)[: len(rows), :-1]
        )
        scores = self._terms @ offsets.mT  # squared distances, less the row's squared length
        least = scores.min(axis=1)
        squares = np.maximum(least + np.vecdot(offsets[..., :-1], offsets[..., :-1]), 0)
        scores -= (least + np.float32(self.probe - 1) * squares)[:, None]
        if len(self.centres) % GROUP_SIZE:  # on its own, a short group might hold too few
            scores[:, -2:] = scores[:, -2:].min(axis=1, keepdims=True)
        return scores, GROUP_SIZE // self.panel_width(rows)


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
