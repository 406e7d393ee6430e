"""A binary partition tree (Salembier and Garrido, 2000), as the consensus of perturbed mergings.

One greedy merging hangs on near ties, so a resized copy of a photo would get other regions.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from bovw._core.schema import Array
from bovw.cluster.points import group_sums
from bovw.segment._merge import N_EXPONENTS, N_NODE_CUES, merge_all
from bovw.segment.graph import Graph

# Chosen by benchmarks/tune_regions.py, on training photos of BSDS500.
PARAMETERS = {
    # Exponents.
    "size": 0.118,
    "contact": 0.12,
    "clutter": -0.003,
    # Weights of the differences between two regions.
    "color words": 3.745,
    "texture words": 0.844,
    "mean lightness": 0.005,
    "mean chroma": 0.012,
    "mean gradient": 0.604,
    # Weights of the strengths of their border.
    "fine lightness edge": 0.809,
    "fine chroma edge": 0.196,
    "coarse lightness edge": 0.327,
    "coarse chroma edge": 0.059,
    "salient edge": 0.197,
    "color words across": 4.302,
    "texture words across": 3.785,
}
DEFAULT_LEVEL = 2.55  # the height at which the tree is cut for scale=1

_ADAPTATION = 0.25
_ENSEMBLE_NODES = 300
_RUNS = 16
_WEIGHT_JITTER = 0.6
_EXPONENT_JITTER = np.array([0.02, 0.05, 0.05])
_REFERENCE_SIZE = 3000  # pixels; jitter in the size exponent leaves the cost of this size alone


class Tree(NamedTuple):
    """The pairs of nodes that were joined, in order, and the height of each join."""

    n_nodes: int
    joins: Array
    heights: Array

    def joins_below(self, level: float) -> int:
        """The joins under a level adapted towards the photo's own, to divide dull ones too."""
        own = self.heights[-10:][0] if len(self.heights) else level
        return int(np.searchsorted(self.heights, level + _ADAPTATION * (own - level)))

    def cut(self, n_joins: int) -> Array:
        """Each node's region after that many joins."""
        a, b = self.joins[:n_joins].T
        links = sparse.csr_array((np.ones(len(a)), (a, b)), shape=(self.n_nodes,) * 2)
        return csgraph.connected_components(links, directed=False)[1]


def grow_tree(graph: Graph, rng: np.random.Generator) -> Tree:
    usual = np.array(list(PARAMETERS.values()))
    # The first joins are certain, and most of the work: they are made only once.
    lower, n_sure = greedy_tree(graph, usual), max(0, len(graph.nodes) - _ENSEMBLE_NODES)
    lower = Tree(lower.n_nodes, lower.joins[:n_sure], lower.heights[:n_sure])
    regions = lower.cut(n_sure)
    upper = _consensus(_contracted(graph, regions), usual, rng)
    members = np.unique(regions, return_index=True)[1]
    heights = np.concatenate(
        [lower.heights.clip(max=upper.heights.min(initial=np.inf)), upper.heights]
    )
    return Tree(lower.n_nodes, np.concatenate([lower.joins, members[upper.joins]]), heights)


def _contracted(graph: Graph, regions: Array) -> Graph:
    ends = np.sort(regions[graph.ends], axis=1).astype(np.int64)
    is_left = ends[:, 0] != ends[:, 1]
    pairs, groups = np.unique(
        ends[is_left, 0] * len(regions) + ends[is_left, 1], return_inverse=True
    )
    ends = np.column_stack(np.divmod(pairs, len(regions)))
    nodes = group_sums(graph.nodes, regions, regions.max() + 1)
    return Graph(nodes, ends, group_sums(graph.borders[is_left], groups, len(pairs)))


def _consensus(graph: Graph, usual: Array, rng: np.random.Generator) -> Tree:
    jitters = rng.normal(size=(_RUNS // 2, len(usual)))
    mean_level = np.zeros(len(graph.ends))
    for jitter in np.vstack([jitters, -jitters]):
        varied = usual * np.exp(_WEIGHT_JITTER * jitter - _WEIGHT_JITTER**2 / 2)
        varied[:N_EXPONENTS] = usual[:N_EXPONENTS] + _EXPONENT_JITTER * jitter[:N_EXPONENTS]
        levels, _ = _merge(graph, varied)
        mean_level += (levels - (varied[0] - usual[0]) * np.log(_REFERENCE_SIZE)) / _RUNS

    lengths, strength = graph.borders[:, 0], np.exp(mean_level)
    agreed = graph._replace(borders=np.column_stack([lengths, lengths * strength]))
    by_border_alone = np.zeros(N_EXPONENTS + N_NODE_CUES + 1)
    by_border_alone[-1] = 1
    return greedy_tree(agreed, by_border_alone)


def greedy_tree(graph: Graph, parameters: Array) -> Tree:
    """The tree of one merging."""
    levels, merged = _merge(graph, parameters)
    return Tree(len(graph.nodes), graph.ends[merged], levels[merged])


def _merge(graph: Graph, parameters: Array) -> tuple[Array, Array]:
    """The level at which each border falls, and the borders that made joins, in order."""
    levels, merged = np.empty(len(graph.ends), np.float32), np.empty(len(graph.nodes), np.int64)
    nodes, borders, parameters = (
        a.astype(np.float32) for a in (graph.nodes, graph.borders, parameters)
    )
    count = merge_all(nodes, graph.ends.copy(), borders, parameters, levels, merged)
    return levels, merged[:count]
