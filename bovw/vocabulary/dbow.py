"""DBoW's tree (Gálvez-López and Tardós 2012): numbered nodes, each with its parent, and back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bovw._core.errors import BovwError, require
from bovw._core.schema import Array
from bovw.neighbors.codebook import Metric
from bovw.neighbors.tree import Tree

MAX_LEVELS = 64


class Nodes(NamedTuple):
    """All but the root, which is number 0. Siblings are in the order that settles their ties."""

    numbers: Array
    parents: Array
    descriptors: Array
    weights: Array
    words: Array  # the number of each word's node


class Fault(BovwError):
    """What is wrong with the ``place``-th node of a file."""

    def __init__(self, place: int | np.integer, problem: str) -> None:
        super().__init__(problem)
        self.place = int(place)


def tree_of(nodes: Nodes, metric: Metric) -> tuple[Tree, Array]:
    """The tree, and each word's weight."""
    numbers, parents, descriptors, weights, words = nodes
    count = len(numbers)

    def refuse(is_faulty: Array, problem: Callable[[int], str]) -> None:
        if is_faulty.any():
            raise Fault(place := is_faulty.argmax(), problem(int(place)))

    refuse(
        (parents < 0) | (parents > count),
        lambda i: f"there is no parent {parents[i]}; it may be cut short",
    )
    refuse(
        (numbers < 1) | (numbers > count),
        lambda i: f"node {numbers[i]} is out of range; nodes are missing",
    )
    refuse(np.bincount(numbers)[numbers] > 1, lambda i: f"node {numbers[i]} is there twice")
    refuse(~np.isfinite(weights) | ~np.isfinite(descriptors).all(axis=1), lambda _: "it holds NaN")
    parent_of, depths = np.zeros(count + 1, np.int32), np.zeros(count + 1, np.int32)
    parent_of[numbers] = parents
    ancestors = np.arange(count + 1, dtype=np.int32)
    while ancestors.any() and depths.max() < MAX_LEVELS:
        depths, ancestors = depths + (ancestors > 0), parent_of[ancestors]
    refuse(ancestors[numbers] > 0, lambda i: f"node {numbers[i]} is in a cycle, or too deep")
    sizes = np.bincount(parents, minlength=count + 1)
    times = np.bincount(words[(words > 0) & (words <= count)], minlength=count + 1)
    refuse(
        (times[numbers] == 0) & (sizes[numbers] == 0),
        lambda i: f"node {numbers[i]} is no word, and has no children; it may be cut short",
    )
    refuse(
        times[numbers] > (sizes[numbers] == 0), lambda i: f"node {numbers[i]} cannot be that word"
    )
    if times.sum() != len(words):
        raise Fault(count - 1, "its words refer to nodes that it lacks")

    branches = np.flatnonzero(sizes)
    branches = branches[np.argsort(depths[branches], kind="stable")]
    ours, rows = np.empty(count + 1, np.int32), np.zeros(count + 1, np.intp)
    ours[order := np.concatenate([words, branches])], rows[numbers] = (
        np.arange(count + 1),
        np.arange(count),
    )
    children = ours[numbers[np.argsort(ours[parents], kind="stable")]]
    starts = np.append(0, sizes[branches].cumsum()).astype(np.int32)
    return Tree(descriptors[rows[order]], starts, children, metric), weights[rows[words]]


def nodes_of(tree: Tree, weights: Array) -> tuple[Nodes, int]:
    """The nodes, numbered so that parents come first and words stay in order; and the depth."""
    n_leaves, total = tree.n_leaves, len(tree.centres)
    parent_of, depths = np.full(total, n_leaves), np.zeros(total, int)
    parent_of[tree.children] = np.repeat(np.arange(n_leaves, total), np.diff(tree.starts))
    ranks, is_child = np.zeros(total, int), np.arange(total) != n_leaves
    ranks[tree.children] = np.arange(total - 1)
    while not np.array_equal(depths, deeper := (depths[parent_of] + 1) * is_child):
        depths = deeper
    # A node is due by the first word that has to follow it: its own, or a later sibling's.
    due = np.where(np.arange(total) < n_leaves, np.arange(total), total)
    for depth in range(depths.max(), 0, -1):
        level = tree.children[depths[tree.children] == depth][::-1]
        apart = parent_of[level] * (total + 1)
        due[level] = np.minimum.accumulate(due[level] + apart) - apart
        np.minimum.at(due, parent_of[level], due[level])
    order = np.lexsort((ranks, depths, due))
    numbers, rest = np.argsort(order), order[1:]
    require(order[0] == n_leaves, "the tree is malformed")
    all_weights = np.append(weights, np.zeros(total - n_leaves))
    found = np.arange(1, total), numbers[parent_of[rest]], tree.centres[rest], all_weights[rest]
    return Nodes(*found, numbers[:n_leaves]), int(depths.max())
