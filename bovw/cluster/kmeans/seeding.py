"""Where k-means starts."""

from typing import Any, Literal

import numpy as np
from sklearn.utils import check_array

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw.cluster.base import check_count
from bovw.cluster.points import Points
from bovw.neighbors.codebook import Codebook, as_packed_bits

type Start = Literal["k-means++", "random"] | np.ndarray | tuple[Any, ...]

_FEWEST_PROPOSALS, _MOST_PROPOSALS = 32, 512


def start(init: Start, points: Points, n_clusters: int, rng: np.random.Generator) -> Array:
    """The centres that ``init`` names, or is."""
    check_count(len(points), n_clusters)
    if isinstance(init, str):
        return (random_rows if init == "random" else kmeans_plus_plus)(points, n_clusters, rng)
    centres, shape = check_array(init), (n_clusters, points.rows.shape[1])
    require(centres.shape == shape, f"init has shape {centres.shape}, but {shape} is needed")
    return as_packed_bits(centres) if points.is_bits else points.centres_at(centres)


def random_rows(points: Points, n_clusters: int, rng: np.random.Generator) -> Array:
    """Rows drawn without replacement, in proportion to their weights."""
    if not np.ptp(points.weights):
        return points.rows[np.sort(rng.choice(len(points), n_clusters, replace=False))]
    with np.errstate(divide="ignore"):
        arrivals = rng.exponential(size=len(points)) / points.weights
    return points.rows[np.sort(np.argpartition(arrivals, n_clusters - 1)[:n_clusters])]


def kmeans_plus_plus(points: Points, n_clusters: int, rng: np.random.Generator) -> Array:
    """Rows drawn in proportion to weight times squared distance from those drawn before.

    A batch is proposed from distances that ignore the batch itself, and each proposal is then
    accepted with the share of its distance that is left. That is the distribution of drawing
    one at a time, in one pass over the rows a batch rather than one a centre.
    """
    chosen = fresh = list(_draw(points.weights, 1, rng))
    distances = np.full(len(points), np.inf)
    while len(chosen) < n_clusters:
        np.minimum(distances, points.nearest(points.rows[fresh])[1], out=distances)
        odds = points.weights * distances
        if not odds.any():  # fewer distinct rows than clusters
            break
        proposals = _draw(odds, np.clip(2 * len(chosen), _FEWEST_PROPOSALS, _MOST_PROPOSALS), rng)
        rows = points.rows[proposals]
        between = Codebook(rows, points.metric).distances(rows)
        left = distances[proposals]
        needed = left * rng.random(len(proposals))
        fresh = []
        for number, row in enumerate(proposals):
            if left[number] > needed[number]:
                fresh.append(row)
                np.minimum(left, between[number], out=left)
        chosen += fresh
    return points.rows[np.resize(chosen, n_clusters)]


def _draw(odds: Array, count: int, rng: np.random.Generator) -> Array:
    cumulative = np.cumsum(odds)
    return np.searchsorted(cumulative, (1 - rng.random(count)) * cumulative[-1])
