"""The tree of a hierarchical clustering, and cuts through it."""

from typing import NamedTuple, Self

import numpy as np
lazy from scipy.cluster.hierarchy import fcluster

from bovw._core.errors import require
from bovw._core.schema import Array


class Dendrogram(NamedTuple):
    """Nested clusters.

    Attributes:
        linkage: The merges, in the layout of ``scipy.cluster.hierarchy.linkage``.
        leaves: The leaf that each row belongs to.
    """

    linkage: Array
    leaves: Array

    @classmethod
    def of_splits(cls, starts: Array, children: Array, heights: Array, leaves: Array) -> Self:
        """From the branches of a `tree.Tree`. One with many children becomes several merges."""
        n_leaves = len(children) + 2 - len(starts)
        cluster_at, sizes = list(range(n_leaves)) + [0] * len(heights), [1] * n_leaves
        merges = []
        for branch in np.argsort(-heights, kind="stable")[::-1]:
            merged, *others = (cluster_at[c] for c in children[starts[branch] : starts[branch + 1]])
            for other in others:
                sizes.append(sizes[merged] + sizes[other])
                merges.append((merged, other, heights[branch], sizes[-1]))
                merged = len(sizes) - 1
            cluster_at[n_leaves + branch] = merged
        return cls(np.array(merges, np.float64).reshape(-1, 4), leaves)

    def cut(self, n_clusters: int | None = None, height: float | None = None) -> Array:
        """Each row's label among ``n_clusters`` clusters, or among those formed by ``height``."""
        require((n_clusters is None) != (height is None), "cut by either a count or a height")
        n_leaves = len(self.linkage) + 1
        is_possible = n_clusters is None or 1 <= n_clusters <= n_leaves
        require(is_possible, f"{n_leaves:,} leaves cannot be cut into {n_clusters} clusters")
        if n_leaves == 1:
            return np.zeros_like(self.leaves)
        if n_clusters is None:
            labels = fcluster(self.linkage, height, "distance")
        else:  # by the order of the merges, since heights can tie or even fall
            order = np.arange(1.0, n_leaves)
            labels = fcluster(self.linkage, n_leaves - n_clusters, "monocrit", monocrit=order)
        return labels[self.leaves] - 1
