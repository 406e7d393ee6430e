"""The tree of regions: several slightly different mergings, and then their consensus.

One greedy merging hangs on near ties, so a resized copy of a photo would get other regions.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from bovw.schema import Array
from bovw.segment._merge import N_EXPONENTS, N_NODE_CUES, merge_all
from bovw.segment.graph import Graph

# Chosen by benchmarks/tune_regions.py, on training photos of BSDS500.
RECIPE = {
    # Exponents.
    "size": 0.185,
    "contact": 0.15,
    "clutter": -0.06,
    # Weights of the differences between two regions.
    "color words": 4.5,
    "texture words": 1.35,
    "mean lightness": 0.005,
    "mean chroma": 0.012,
    "mean gradient": 0.82,
    # Weights of the strengths of their border.
    "fine lightness edge": 0.33,
    "fine chroma edge": 0.165,
    "coarse lightness edge": 0.37,
    "coarse chroma edge": 0.11,
    "salient edge": 0.2,
    "color words across": 1.65,
    "texture words across": 2.2,
}
USUAL_LEVEL = 2.95  # the height at which the tree is cut for scale=1

_RUNS = 12
_WEIGHT_JITTER = 0.4
_EXPONENT_JITTER = np.array([0.04, 0.08, 0.08])
_USUAL_SIZE = 3000  # pixels; jitter in the size exponent leaves the cost of this size alone
_SLIVER_EXPONENT = 0.1  # where runs disagree a sliver is left, which should merge early


class Tree(NamedTuple):
    """The pairs of nodes that were joined, in order, and the height of each join."""

    n_nodes: int
    joins: Array
    heights: Array

    def joins_below(self, height: float) -> int:
        return int(np.searchsorted(self.heights, height))

    def cut(self, n_joins: int) -> Array:
        """Each node's region after that many joins."""
        a, b = self.joins[:n_joins].T
        links = sparse.csr_array((np.ones(len(a)), (a, b)), shape=(self.n_nodes,) * 2)
        return csgraph.connected_components(links, directed=False)[1]


def grow_tree(graph: Graph, rng: np.random.Generator, recipe: dict[str, float] = RECIPE) -> Tree:
    usual = np.array(list(recipe.values()))
    jitters = rng.normal(size=(_RUNS // 2, len(usual)))
    mean_level = np.zeros(len(graph.ends))
    for jitter in np.vstack([jitters, -jitters]):
        varied = usual * np.exp(_WEIGHT_JITTER * jitter - _WEIGHT_JITTER**2 / 2)
        varied[:N_EXPONENTS] = usual[:N_EXPONENTS] + _EXPONENT_JITTER * jitter[:N_EXPONENTS]
        levels, _ = _merge(graph, varied)
        mean_level += (levels - (varied[0] - usual[0]) * np.log(_USUAL_SIZE)) / _RUNS

    lengths, strength = graph.borders[:, 0], np.exp(mean_level) / _USUAL_SIZE**_SLIVER_EXPONENT
    agreed = graph._replace(borders=np.column_stack([lengths, lengths * strength]))
    by_border_alone = np.zeros(N_EXPONENTS + N_NODE_CUES + 1)
    by_border_alone[[0, -1]] = _SLIVER_EXPONENT, 1
    levels, fallen = _merge(agreed, by_border_alone)
    return Tree(len(graph.nodes), graph.ends[fallen], levels[fallen])


def _merge(graph: Graph, recipe: Array) -> tuple[Array, Array]:
    """The level at which each border falls, and the borders that made joins, in order."""
    levels, fallen = np.empty(len(graph.ends), np.float32), np.empty(len(graph.nodes), np.int64)
    nodes, borders, recipe = (a.astype(np.float32) for a in (graph.nodes, graph.borders, recipe))
    count = merge_all(nodes, graph.ends.copy(), borders, recipe, levels, fallen)
    return levels, fallen[:count]
