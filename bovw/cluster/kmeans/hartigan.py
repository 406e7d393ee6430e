"""Hartigan's online updates: move a row whenever that, with the centres following, saves error."""

import numpy as np

from bovw._core.progress import Advance
from bovw._core.schema import Array
from bovw._native.jit import kernel
from bovw.cluster.kmeans.sums import ClusterSums
from bovw.cluster.kmeans.trimming import farthest
from bovw.cluster.points import Points
from bovw.neighbors.codebook import Codebook

_CANDIDATES = 4  # the nearest centres, as a sweep starts, that a row may be moved among


def converge(
    points: Points, centres: Array, trim: float, max_iter: int, tol: float, advance: Advance
) -> tuple[Array, list[float]]:
    """Assign the rows and sweep over them, until little changes.

    Returns the centres, and the error after each sweep but the last.
    """
    errors: list[float] = []
    for _ in range(max_iter):
        count = min(_CANDIDATES, len(centres))
        candidates, distances = Codebook(centres).nearest(points.rows, count, points.n_jobs)
        labels, distances = candidates[:, 0].copy(), distances[:, 0]
        labels[farthest(points, distances, trim)] = -1
        errors.append(points.total(distances * (labels >= 0)))
        if len(errors) > 1 and errors[-1] >= errors[-2] * (1 - tol):
            break
        tally = ClusterSums.of(points, labels, len(centres))
        centres = tally.means(centres.astype(np.float64))
        _sweep(points.rows, points.weights, candidates, labels, centres, tally.masses)
        advance()
    return centres, errors[1:]


@kernel
def _sweep(
    rows: Array, weights: Array, candidates: Array, labels: Array, means: Array, masses: Array
) -> None:
    for row in range(len(rows)):
        own, weight = labels[row], weights[row]
        if own < 0 or not 0 < weight < masses[own] * (1 - 1e-9):
            continue
        best, lowest = own, np.inf
        for rank in range(-1, candidates.shape[1]):
            cluster = own if rank < 0 else candidates[row, rank]
            square = 0.0
            for column in range(rows.shape[1]):
                square += (rows[row, column] - means[cluster, column]) ** 2
            if rank < 0:  # what leaving saves, less a margin that keeps ties from cycling
                lowest = square * masses[own] / (masses[own] - weight) * (1 - 1e-9)
            elif cluster != own:
                cost = square * masses[cluster] / (masses[cluster] + weight)
                if cost < lowest:
                    best, lowest = cluster, cost
        if best != own:
            for cluster, change in ((own, -weight), (best, weight)):
                masses[cluster] += change
                rate = change / masses[cluster]
                for column in range(rows.shape[1]):
                    means[cluster, column] += rate * (rows[row, column] - means[cluster, column])
