"""A tree of clusters while it grows, a round of splits at a time."""

import copy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from bovw._core import progress
from bovw._core.errors import require
from bovw._core.progress import Advance
from bovw._core.schema import Array
from bovw._native.jit import read_only
from bovw._runtime import parallel
from bovw.cluster.base import accepting_fewer, set_count
from bovw.cluster.hierarchy.majority import split_all
from bovw.cluster.kmeans import KMeans
from bovw.cluster.kmeans.sums import ClusterSums
from bovw.cluster.points import Points
from bovw.neighbors.tree import Tree


class Parts(NamedTuple):
    """Each row's part, and what there is to know of each part."""

    labels: Array
    centres: Array
    errors: Array
    sizes: Array
    masses: Array

    @classmethod
    def of(cls, points: Points, labels: Array, centres: Array, errors: Array) -> Self:
        labels, count = labels.astype(np.intp), len(centres)
        masses = np.bincount(labels, points.weights, count)
        weighty = labels if points.weights.all() else labels[points.weights > 0]
        return cls(labels, centres, errors, np.bincount(weighty, minlength=count), masses)


class Growth:
    """Nodes are numbered as they appear, so that siblings follow each other."""

    def __init__(self, points: Points) -> None:
        self._points = points
        self._labels = np.zeros(len(points), np.int32)
        self._centres = [points.centres_at(points.coordinates(points.rows[:1]))]
        self._errors = np.ones(1)  # the root's centre and error follow from its children's
        self._sizes = np.array([np.count_nonzero(points.weights)])  # in rows that have any weight
        self._masses = np.array([points.weights.sum()])
        self._is_open = np.ones(1, bool)  # a leaf that no one has tried to split
        self._branches: list[int] = []
        self._starts = [0]

    @property
    def n_leaves(self) -> int:
        return len(self._errors) - len(self._branches)

    def share_out(self, wanted: int, most_parts: int | None) -> dict[int, int]:
        """Into how many parts to split which leaves, for ``wanted`` in all: by their error."""
        if (extra := wanted - self.n_leaves) <= 0:
            return {}
        room = np.clip(self._sizes - 1, 0, min(extra, (most_parts or wanted) - 1)) * (
            self._is_open & (self._errors > 0)
        )
        bidders = np.repeat(np.arange(len(room)), room)
        bids = self._errors[bidders] / (
            1 + np.arange(len(bidders)) - (room.cumsum() - room)[bidders]
        )
        if extra < len(bids):
            is_high = bids > (last := np.partition(bids, -extra)[-extra])
            is_high[np.flatnonzero(bids == last)[: extra - is_high.sum()]] = True
            bidders = bidders[is_high]
        nodes, won = np.unique(bidders, return_counts=True)
        return dict(zip(nodes.tolist(), (won + 1).tolist(), strict=True))

    def split(
        self, plan: dict[int, int], method: Any, rng: np.random.Generator, advance: Advance
    ) -> None:
        """Carry out a plan with a flat method."""
        members = _members(self._labels, list(plan))
        seeds = rng.integers(2**32, size=len(plan)).tolist()

        def divide(job: tuple[Array, int, int]) -> Parts:
            rows, count, seed = job
            is_all = len(rows) == len(self._points)
            return _parts(self._points if is_all else self._points.take(rows), method, count, seed)

        jobs = zip(members, plan.values(), seeds, strict=True)
        found = parallel.imap(divide, jobs, self._points.n_jobs if len(plan) > 1 else 1)
        self._is_open[list(plan)] = False
        splits = []
        for node, rows, parts in zip(plan, members, found, strict=True):
            splits += [(node, rows, parts)] if len(parts.centres) > 1 else []
            advance()
        if splits:
            nodes, moved, each = zip(*splits, strict=True)
            counts = np.array([len(parts.centres) for parts in each])
            joined = Parts(*map(np.concatenate, zip(*each, strict=True)))
            joined.labels[:] += np.repeat(counts.cumsum() - counts, list(map(len, moved)))
            self._adopt(list(nodes), counts, np.concatenate(moved), joined)

    def split_bits(self, plan: dict[int, int], rng: np.random.Generator) -> None:
        """Carry out a plan by k-majority, for unweighted bits."""
        points, nodes, counts = self._points, np.array([*plan]), np.array([*plan.values()])
        members = _members(self._labels, list(plan))
        ends, firsts = (np.append(0, np.cumsum(each)) for each in (list(map(len, members)), counts))
        bits, rows = points.rows.view(np.uint8), np.concatenate(members)
        words = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 32))) if bits.shape[1] % 32 else bits
        centres = np.empty((firsts[-1], words.shape[1] // 8), np.uint64)
        labels, gaps = np.empty((2, len(rows)), np.intp)
        seeds = rng.integers(1 << 20, 2**31 - 1, len(plan))

        def divide(part: slice) -> None:
            bounds = ends[part.start : part.stop + 1], firsts[part.start : part.stop + 1]
            split_all(
                read_only(words.view(np.uint64)), rows, *bounds, seeds[part], centres, labels, gaps
            )

        parallel.map_all(divide, parallel.spans(len(plan), len(plan) // 32 + 1), points.n_jobs)
        self._is_open[nodes] = False
        sizes = np.bincount(labels, minlength=len(centres))
        owners = np.repeat(np.arange(len(plan)), counts)
        counts = np.bincount(owners[sizes > 0], minlength=len(plan))
        is_kept = (sizes > 0) & (counts[owners] > 1)
        found = (
            centres.view(np.uint8)[is_kept, : points.n_coordinates // 8],
            np.bincount(labels, gaps, len(centres))[is_kept],
        )
        is_moved = is_kept[labels]
        parts = Parts(
            (is_kept.cumsum() - 1)[labels[is_moved]], *found, sizes[is_kept], 1.0 * sizes[is_kept]
        )
        self._adopt(nodes[counts > 1].tolist(), counts[counts > 1], rows[is_moved], parts)

    def finish(self) -> tuple[Tree, Array, Array, float]:
        """The tree, the height of each branch, each row's leaf, and the leaves' error."""
        points = self._points
        if not self._branches:  # a root is a branch, even over one leaf
            self._adopt(
                [0], np.ones(1, int), np.arange(len(points)), _at_means(points, self._labels)
            )
        centres, errors = np.concatenate(self._centres), self._errors
        is_leaf = np.ones(len(errors), bool)
        is_leaf[self._branches] = False
        order = np.concatenate([np.flatnonzero(is_leaf), self._branches])
        numbers = np.empty(len(order), np.int32)
        numbers[order] = np.arange(len(order))

        families = list(
            map(slice, np.add(self._starts, 1), np.add(self._starts[1:], 1), strict=False)
        )
        top = replace(points, rows=centres[families[0]], weights=self._masses[families[0]])
        coordinates = top.coordinates(top.rows)  # a search among floats would have to be compiled
        centres[:1] = top.centres_at(np.average(coordinates, 0, top.weights, keepdims=True))
        gaps = np.square(coordinates - top.coordinates(centres[:1])).sum(axis=1)
        errors[0] = top.total(gaps) + errors[families[0]].sum()
        heights = np.sqrt(errors)
        for branch, family in zip(self._branches, families, strict=True):
            heights[family] = np.minimum(heights[family], heights[branch])
        tree = Tree(centres[order], np.array(self._starts, np.int32), numbers[1:], points.metric)
        return (
            tree,
            heights[self._branches],
            numbers.take(self._labels),
            float(errors[is_leaf].sum()),
        )

    def _adopt(self, nodes: list[int], counts: Array, rows: Array, parts: Parts) -> None:
        """Give each node its count of the parts, into which these rows fall."""
        labels, centres, errors, sizes, masses = parts
        self._sizes, self._masses = np.append(self._sizes, sizes), np.append(self._masses, masses)
        self._labels[rows] = len(self._errors) + labels
        self._centres.append(centres)
        self._errors = np.concatenate([self._errors, errors])
        self._is_open = np.concatenate([self._is_open, np.ones(len(errors), bool)])
        self._branches += nodes
        self._starts += (self._starts[-1] + counts.cumsum()).tolist()


def _parts(points: Points, method: Any, count: int, seed: int) -> Parts:
    if not isinstance(method, KMeans):
        method = set_count(clone(method), count)
        if "random_state" in method.get_params(deep=False):
            method.set_params(random_state=seed)
        weights = {"sample_weight": points.weights} if np.ptp(points.weights) else {}
        with progress.silenced(), accepting_fewer():
            return _at_means(points, method.fit_predict(points.rows, **weights))
    require(not method.trim, "a tree has no place for trimmed rows; leave out trim")
    method = copy.copy(method)  # a clone would take longer than many a split
    method.n_clusters, method.random_state = count, seed
    method.sample_size = method.sample_size and max(method.sample_size, 8 * count)
    found = method.solve(points)
    errors = points.totals(found.distances, found.labels, count)
    parts = Parts.of(points, found.labels, found.centres, errors)
    return parts if parts.masses.all() else _around(points, found.centres)


def _at_means(points: Points, labels: Array) -> Parts:
    """A centre at the mean of each label that has any weight."""
    used = np.unique(labels[points.weights > 0])
    labels = np.searchsorted(used, labels).clip(max=len(used) - 1).astype(np.int32)
    sums = ClusterSums.of(points, labels, len(used))
    means = sums.means(np.zeros((len(used), points.n_coordinates)))
    return _around(points, points.as_given(points.centres_at(means)))


def _around(points: Points, centres: Array) -> Parts:
    """Each row goes to its nearest centre, as it will in the tree. A centre that gets none goes."""
    labels, distances = points.nearest(centres)
    parts = Parts.of(points, labels, centres, points.totals(distances, labels, len(centres)))
    return parts if parts.masses.all() else _around(points, centres[parts.masses > 0])


def _members(labels: Array, wanted: list[int]) -> list[Array]:
    """The rows of each of the wanted labels."""
    if len(wanted) == 1:
        return [np.flatnonzero(labels == wanted[0])]
    order = np.argsort(labels.astype(np.min_scalar_type(labels.max())), kind="stable")
    ends = np.concatenate([[0], np.bincount(labels).cumsum()])
    return [order[ends[label] : ends[label + 1]] for label in wanted]
