"""Greedy merging of neighbouring nodes, cheapest border first."""

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import allocating_kernel, helper

_f32, _u64 = np.float32, np.uint64

SIZE, LIGHT, A, B, GRADIENT, WORDS = range(6)  # the columns of a node
N_NODE_CUES = 5
N_EXPONENTS = 3

_SLIVER = _f32(60)  # pixels; merging anything smaller comes at a discount


@helper
def _describe(nodes: Array, node: int, traits: Array) -> None:
    """Means in place of sums, and histograms as roots, whose product measures their overlap."""
    share = _f32(1) / nodes[node, SIZE]
    for column in range(WORDS):
        traits[node, column] = nodes[node, column] * share
    for column in range(_u64(WORDS), _u64(nodes.shape[1])):
        traits[node, column] = np.sqrt(nodes[node, column] * share)
    traits[node, SIZE] = nodes[node, SIZE]


@helper
def _cost(traits: Array, a: int, b: int, borders: Array, border: int, formula: Array) -> float:
    """The logarithm of: a weighted sum of cues, times powers of size, contact and clutter.

    ``formula`` holds the exponents, the weights of the nodes' cues, then those of the border's.
    """
    n_words = (traits.shape[1] - WORDS) // 2
    color = texture = _f32(1)
    for word in range(n_words):
        one, two = _u64(WORDS + word), _u64(WORDS + n_words + word)
        color -= traits[a, one] * traits[b, one]
        texture -= traits[a, two] * traits[b, two]
    chroma = np.sqrt((traits[a, A] - traits[b, A]) ** 2 + (traits[a, B] - traits[b, B]) ** 2)
    light, clutter = abs(traits[a, LIGHT] - traits[b, LIGHT]), traits[a, GRADIENT]
    cues = color, texture, light, chroma, abs(clutter - traits[b, GRADIENT])

    length, total = borders[border, 0], _f32(1e-6)
    for cue in range(N_NODE_CUES):
        total += formula[N_EXPONENTS + cue] * max(cues[cue], _f32(0))
    for column in range(1, borders.shape[1]):
        total += formula[N_EXPONENTS + N_NODE_CUES + column - 1] * borders[border, column] / length
    size = traits[a, SIZE] * traits[b, SIZE] / (traits[a, SIZE] + traits[b, SIZE])
    total *= min(np.sqrt(size / _SLIVER), _f32(1))
    cost = np.log(total) + formula[0] * np.log(size) - formula[1] * np.log(length / np.sqrt(size))
    return cost - formula[2] * min(clutter, traits[b, GRADIENT])


@allocating_kernel
def _set_cost(costs: Array, winners: Array, border: int, cost: float) -> None:
    """Update a tournament tree, whose root, ``winners[1]``, is the cheapest border."""
    costs[border] = cost
    match = _u64(len(winners) // 2 + border) >> _u64(1)
    while match:
        left, right = winners[_u64(2) * match], winners[_u64(2) * match + _u64(1)]
        winner = right if costs[right] < costs[left] else left
        if winner == winners[match] and winner != border:
            break
        winners[match], match = winner, match >> _u64(1)


@allocating_kernel
def merge_all(
    nodes: Array, ends: Array, borders: Array, formula: Array, levels: Array, merges: Array
) -> int:
    """Merge until no border is left, changing the graph in place, and count the merges.

    ``merges`` gets the borders in the order in which they fell. ``levels`` gets, for every
    border, the highest cost paid by the time it fell.
    """
    n_borders = len(ends)
    traits = np.empty_like(nodes)
    for node in range(len(nodes)):
        _describe(nodes, node, traits)
    costs = np.full(n_borders + 1, np.inf, _f32)
    winners = np.full(2 * n_borders + 2, n_borders, np.uint32)
    # Each node has a linked list of its borders' ends; end e belongs to border e // 2.
    first, following = np.full(len(nodes), -1, np.int64), np.empty(2 * n_borders, np.int64)
    heir, known = np.full(n_borders, -1, np.int64), np.full(len(nodes), -1, np.int64)
    for border in range(n_borders):
        a, b = ends[border, 0], ends[border, 1]
        following[2 * border], following[2 * border + 1] = first[a], first[b]
        first[a], first[b] = 2 * border, 2 * border + 1
        winners[n_borders + 1 + border] = border
        _set_cost(costs, winners, border, _cost(traits, a, b, borders, border, formula))

    count, level = 0, _f32(-np.inf)
    while costs[winners[1]] < np.inf:
        fallen = int(winners[1])
        level = max(level, costs[fallen])
        levels[fallen], merges[count], count = level, fallen, count + 1
        _set_cost(costs, winners, fallen, np.inf)
        kept, gone = ends[fallen, 0], ends[fallen, 1]
        for column in range(nodes.shape[1]):
            nodes[kept, column] += nodes[gone, column]
        _describe(nodes, kept, traits)

        joined = -1
        for end in (first[kept], first[gone]):
            while end >= 0:
                border, side, after = end >> 1, end & 1, following[end]
                neighbour = ends[border, 1 - side]
                if costs[border] < np.inf and known[neighbour] >= 0:  # both touched it
                    heir[border] = known[neighbour]
                    for column in range(borders.shape[1]):
                        borders[heir[border], column] += borders[border, column]
                    _set_cost(costs, winners, border, np.inf)
                elif costs[border] < np.inf:
                    known[neighbour], ends[border, side] = border, kept
                    following[end], joined = joined, end
                end = after
        first[kept] = joined
        while joined >= 0:
            border = joined >> 1
            neighbour = ends[border, 1 - (joined & 1)]
            cost = _cost(traits, kept, neighbour, borders, border, formula)
            _set_cost(costs, winners, border, cost)
            known[neighbour], joined = -1, following[joined]

    for border in range(n_borders):
        last = border
        while heir[last] >= 0:
            last = heir[last]
        levels[border] = levels[last]
    return count
