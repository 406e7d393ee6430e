"""Greedy agglomeration on a region adjacency graph, cheapest border first."""

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import allocating_kernel, helper

_f32, _u64 = np.float32, np.uint64

SIZE, LIGHT, A, B, GRADIENT, WORDS = range(6)  # the columns of a node
N_NODE_CUES = 5
N_EXPONENTS = 3

_SMALL_REGION = _f32(60)  # pixels; merging anything smaller comes at a discount


@helper
def _normalize(nodes: Array, node: int, features: Array) -> None:
    """Means in place of sums, and histograms as roots, for the Bhattacharyya coefficient."""
    share = _f32(1) / nodes[node, SIZE]
    for column in range(WORDS):
        features[node, column] = nodes[node, column] * share
    for column in range(_u64(WORDS), _u64(nodes.shape[1])):
        features[node, column] = np.sqrt(nodes[node, column] * share)
    features[node, SIZE] = nodes[node, SIZE]


@helper
def _cost(features: Array, a: int, b: int, borders: Array, border: int, parameters: Array) -> float:
    """The logarithm of: a weighted sum of cues, times powers of size, contact and clutter.

    ``parameters`` holds the exponents, the weights of the nodes' cues, then those of the border's.
    """
    n_words = (features.shape[1] - WORDS) // 2
    color = texture = _f32(1)
    for word in range(n_words):
        one, two = _u64(WORDS + word), _u64(WORDS + n_words + word)
        color -= features[a, one] * features[b, one]
        texture -= features[a, two] * features[b, two]
    chroma = np.sqrt(
        (features[a, A] - features[b, A]) ** 2 + (features[a, B] - features[b, B]) ** 2
    )
    light, clutter = abs(features[a, LIGHT] - features[b, LIGHT]), features[a, GRADIENT]
    cues = color, texture, light, chroma, abs(clutter - features[b, GRADIENT])

    length, total = borders[border, 0], _f32(1e-6)
    for cue in range(N_NODE_CUES):
        total += parameters[N_EXPONENTS + cue] * max(cues[cue], _f32(0))
    for column in range(1, borders.shape[1]):
        total += (
            parameters[N_EXPONENTS + N_NODE_CUES + column - 1] * borders[border, column] / length
        )
    size = features[a, SIZE] * features[b, SIZE] / (features[a, SIZE] + features[b, SIZE])
    total *= min(np.sqrt(size / _SMALL_REGION), _f32(1))
    cost = (
        np.log(total)
        + parameters[0] * np.log(size)
        - parameters[1] * np.log(length / np.sqrt(size))
    )
    return cost - parameters[2] * min(clutter, features[b, GRADIENT])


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
    nodes: Array, ends: Array, borders: Array, parameters: Array, levels: Array, merges: Array
) -> int:
    """Merge until no border is left, changing the graph in place, and count the merges.

    ``merges`` gets the borders in the order in which they fell. ``levels`` gets, for every
    border, the highest cost paid by the time it fell.
    """
    n_borders = len(ends)
    features = np.empty_like(nodes)
    for node in range(len(nodes)):
        _normalize(nodes, node, features)
    costs = np.full(n_borders + 1, np.inf, _f32)
    winners = np.full(2 * n_borders + 2, n_borders, np.uint32)
    # Each node has a linked list of its borders' ends; end e belongs to border e // 2.
    first, following = np.full(len(nodes), -1, np.int64), np.empty(2 * n_borders, np.int64)
    successor, known = np.full(n_borders, -1, np.int64), np.full(len(nodes), -1, np.int64)
    for border in range(n_borders):
        a, b = ends[border, 0], ends[border, 1]
        following[2 * border], following[2 * border + 1] = first[a], first[b]
        first[a], first[b] = 2 * border, 2 * border + 1
        winners[n_borders + 1 + border] = border
        _set_cost(costs, winners, border, _cost(features, a, b, borders, border, parameters))

    count, level = 0, _f32(-np.inf)
    while costs[winners[1]] < np.inf:
        merged = int(winners[1])
        level = max(level, costs[merged])
        levels[merged], merges[count], count = level, merged, count + 1
        _set_cost(costs, winners, merged, np.inf)
        kept, gone = ends[merged, 0], ends[merged, 1]
        for column in range(nodes.shape[1]):
            nodes[kept, column] += nodes[gone, column]
        _normalize(nodes, kept, features)

        joined = -1
        for end in (first[kept], first[gone]):
            while end >= 0:
                border, side, after = end >> 1, end & 1, following[end]
                neighbour = ends[border, 1 - side]
                if costs[border] < np.inf and known[neighbour] >= 0:  # both touched it
                    successor[border] = known[neighbour]
                    for column in range(borders.shape[1]):
                        borders[successor[border], column] += borders[border, column]
                    _set_cost(costs, winners, border, np.inf)
                elif costs[border] < np.inf:
                    known[neighbour], ends[border, side] = border, kept
                    following[end], joined = joined, end
                end = after
        first[kept] = joined
        while joined >= 0:
            border = joined >> 1
            neighbour = ends[border, 1 - (joined & 1)]
            cost = _cost(features, kept, neighbour, borders, border, parameters)
            _set_cost(costs, winners, border, cost)
            known[neighbour], joined = -1, following[joined]

    for border in range(n_borders):
        last = border
        while successor[last] >= 0:
            last = successor[last]
        levels[border] = levels[last]
    return count
