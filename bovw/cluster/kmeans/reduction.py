"""Fewer points that stand for many rows."""

from dataclasses import replace

import numpy as np

from bovw._runtime import parallel
from bovw.cluster.kmeans.seeding import kmeans_plus_plus
from bovw.cluster.kmeans.sums import ClusterSums
from bovw.cluster.points import Points

_POINTS_PER_GROUP = 512


def sample(points: Points, size: int, rng: np.random.Generator) -> Points:
    """Random rows, in their order, from those that have any weight."""
    weighty = np.flatnonzero(points.weights > 0)  # booleans are searched ten times as fast
    return points.take(np.sort(rng.choice(weighty, min(size, len(weighty)), replace=False)))


def condense(points: Points, size: int, rng: np.random.Generator) -> Points:
    """``size`` weighted means, from one run of rows at a time. Rare rows keep a point."""
    centres, masses = [], []
    for share in parallel.spans(size, _POINTS_PER_GROUP):
        first, stop = (end * len(points) // size for end in (share.start, share.stop))
        group = points.take(slice(first, stop))
        if group.weights.any():
            seeds = kmeans_plus_plus(group, share.stop - share.start, rng)
            tally = ClusterSums.of(group, group.nearest(seeds)[0], len(seeds))
            centres.append(group.centres_at(tally.means(group.coordinates(seeds))))
            masses.append(tally.masses)
    return replace(points, rows=np.concatenate(centres), weights=np.concatenate(masses))
