"""Escape a local minimum: merge clusters that share a centre cheaply, and split loose ones."""

from typing import NamedTuple

import numpy as np

from bovw._core.progress import Advance
from bovw._core.schema import Array
from bovw._native.jit import allocating_kernel
from bovw.cluster.kmeans.lloyd import converge
from bovw.cluster.kmeans.sums import load_point
from bovw.cluster.kmeans.yinyang import Assignment
from bovw.neighbors.codebook import Codebook

_SPLIT_PASSES = 3
_MERGE_PARTNERS = 3
_SETTLING_ITERATIONS = 20
_SETTLED = 1e-4  # an iteration that saves less than this share of the error ends a trial
_WORTHWHILE = 1e-3  # the share of the error that a round must save to earn another
_NOISE = 1e-8  # two workings of one error can differ by this share
_TRIALS = 3  # failed rounds in a row that end the search
# Neighbours take up some of a merged cluster's rows, so a merge costs less than it first seems.
_OPTIMISM = 3.0


class _Swap(NamedTuple):
    split: int
    kept: int
    freed: int


def refine(assignment: Assignment, tol: float, rng: np.random.Generator, advance: Advance) -> bool:
    """Swap centres while that lowers the error, and say whether it did. It never raises it."""
    if len(assignment.centres) < 3:
        return False
    start, failures = assignment.error, 0
    tried: set[int] = set()
    while failures < _TRIALS and (error := assignment.error) > 0:
        centres, means, masses = assignment.centres, assignment.means(), assignment.tally.masses
        gains, halves = _splits(assignment, means, rng)
        swaps = _pair_up(gains, means, masses, tried)
        if not swaps:
            break
        trial = means.copy()
        for split, kept, freed in swaps:
            trial[kept] = np.average(means[[kept, freed]], axis=0, weights=masses[[kept, freed]])
            trial[[split, freed]] = halves[:, split]
        assignment.move_to(assignment.points.centres_at(trial))
        converge(assignment, _SETTLING_ITERATIONS, max(tol, _SETTLED), advance)

        if assignment.error >= error * (1 - _NOISE):
            assignment.move_to(centres)
        if assignment.error < error * (1 - _WORTHWHILE):
            failures, tried = 0, set()
        else:
            failures += 1
            tried.update(swap.split for swap in swaps)
    return assignment.error < start * (1 - _NOISE)


def _splits(assignment: Assignment, means: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Run 2-means inside every cluster at once: the error saved, and the two halves' means."""
    points, labels, masses = assignment.counted, assignment.labels, assignment.tally.masses
    # Each plane first faces a member, most likely a far one.
    keys = assignment.distances * points.weights / rng.exponential(size=len(points))
    best = np.zeros(len(means))
    np.maximum.at(best, labels, keys)
    winners = np.flatnonzero(keys == best[labels])
    normals, offsets = np.zeros_like(means), np.zeros(len(means))
    normals[labels[winners]] = points.coordinates(points.rows[winners]) - means[labels[winners]]

    for _ in range(_SPLIT_PASSES):
        sums, far_mass = np.zeros_like(means), np.zeros(len(means))
        planes = means, normals, offsets
        _sum_far_sides(points.rows, points.is_bits, points.weights, labels, *planes, sums, far_mass)
        near_mass = masses - far_mass
        is_split = (far_mass > 0) & (near_mass > 1e-9 * masses)
        far = sums / np.where(is_split, far_mass, np.inf)[:, None]
        near = -sums / np.where(is_split, near_mass, np.inf)[:, None]
        normals = far - near
        offsets = np.einsum("ij,ij->i", normals, (far + near) / 2)
    gains = far_mass * (far**2).sum(axis=1) + near_mass * (near**2).sum(axis=1)
    return gains, means + np.stack([far, near])


def _pair_up(gains: Array, means: Array, masses: Array, tried: set[int]) -> list[_Swap]:
    """Match the best splits with the cheapest merges, using no cluster twice.

    These are all the swaps that are sure to save error or, failing those, the most promising one.
    """
    partners, gaps = Codebook(means).nearest(means, min(_MERGE_PARTNERS + 1, len(means)))
    own_mass, partner_mass = masses[:, None], masses[partners]
    costs = gaps * own_mass * partner_mass / np.maximum(own_mass + partner_mass, 1e-300)
    costs[(partners == np.arange(len(means))[:, None]) | (own_mass == 0)] = np.inf

    swaps: list[_Swap] = []
    used: set[int] = set()
    splits = (int(cluster) for cluster in np.argsort(-gains, kind="stable") if cluster not in tried)
    split = next(splits, None)
    for pair in np.argsort(costs, axis=None, kind="stable"):
        kept, freed, cost = int(pair // costs.shape[1]), int(partners.flat[pair]), costs.flat[pair]
        while split in used:
            split = next(splits, None)
        if split is None or cost >= gains[split] * (1 if swaps else _OPTIMISM):
            break
        if used.isdisjoint((kept, freed)) and split not in (kept, freed):
            swaps.append(_Swap(split, kept, freed))
            used.update((split, kept, freed))
    return swaps


@allocating_kernel
def _sum_far_sides(
    rows: Array,
    is_bits: bool,
    weights: Array,
    labels: Array,
    means: Array,
    normals: Array,
    offsets: Array,
    sums: Array,
    masses: Array,
) -> None:
    """Add up, relative to its cluster's mean, each row that lies beyond its cluster's plane."""
    point = np.empty(means.shape[1])
    for row in range(len(rows)):
        load_point(rows, row, is_bits, point)
        cluster, height = labels[row], 0.0
        for column in range(len(point)):
            point[column] -= means[cluster, column]
            height += point[column] * normals[cluster, column]
        if height > offsets[cluster]:
            weight = weights[row]
            masses[cluster] += weight
            for column in range(len(point)):
                sums[cluster, column] += weight * point[column]
