"""How likely it is that two images show one thing, given the points that agree on a view.

Three things count. The inliers must be too many for chance, as in a-contrario matching (Moisan and
Stival 2004), where a point that fits many others, as in a repeated pattern, counts for little.
They must be spread over a fair part of one of the images. And they must not be an *overlay*, such
as a stamp, logo or border, which agrees to the pixel while the rest of the picture does not.
"""

import math
from typing import NamedTuple

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import allocating_kernel

VERIFIED = 0.98

# Log-odds from a logistic regression, on matches in collections of about this many photos.
_SLOPE, _OFFSET, _FITTED_AT = 3.0, -4.3, 1000
_SPREAD_SLOPE, _DOUBTFUL_SPREAD = 4.0, 0.03
_CHANCE = 0.002  # that a false pair suits a view in place, size and angle
_FREE_PAIRS = 2  # a view can be made to suit any few
_EXACT, _EXACT_SHARE = 0.0017, 0.4  # of the longer side; of the inliers
_LEAST_EXTENT, _MOST_FEATURES = 0.45, 0.3
_STRAY = 6.5  # in variances: a rectangle's corner is at 6
_MIDDLE, _CELLS = 0.7, 10
# A fixed camera agrees to the pixel too, but all over a wide part of what the two images share.
_LEAST_EXACT_SPREAD, _LEAST_OF_SHARED, _LEAST_EVENNESS, _FEWEST_CELLS = 0.12, 0.33, 0.35, 3


class Evidence(NamedTuple):
    """What speaks for a match.

    Attributes:
        surprise: Minus the logarithm of the chance of as many inliers among unrelated images.
        spread: The share of an image that the inliers span; of the two images, the larger.
    """

    surprise: float
    spread: float
    is_overlay: bool

    def probability(self, n_images: int) -> float:
        """Among more images, more unrelated ones get a chance."""
        if self.is_overlay or not self.spread:
            return 0.0
        by_count = (
            _SLOPE * math.log1p(self.surprise) + _OFFSET - math.log(max(1, n_images / _FITTED_AT))
        )
        by_spread = _SPREAD_SLOPE * math.log(self.spread / _DOUBTFUL_SPREAD)
        return 1 / (1 + math.exp(-min(by_count, by_spread)))


def weigh(
    source: Array,
    target: Array,
    weights: Array,
    n_pairs: int,
    corner: Array,
    features: Array,
    extent: float,
) -> Evidence:
    """From the inliers' places in a hit and in the query, out of ``n_pairs`` that were tried.

    ``corner`` is the hit's bottom right, and ``features`` the places of all the query's,
    which span ``extent``.
    """
    count, expected = weights.sum() - _FREE_PAIRS, _CHANCE * n_pairs
    if count <= expected:
        return Evidence(0.0, 0.0, False)
    surprise = count * np.log(count / expected) - count + expected  # Chernoff's, for a Poisson
    # A query may be one small thing on a plain ground, if the inliers are much of all that it has.
    extent = extent if len(target) > _MOST_FEATURES * len(features) else max(extent, _LEAST_EXTENT)
    spread = min(1.0, max(_area(source) / corner.prod(), _area(target) / extent))
    ((scale, shift), exact_share), is_overlay = _stretch(source, target), False
    if exact_share > _EXACT_SHARE:
        box = (
            np.maximum(shift, features.min(axis=0)),
            np.minimum(shift + scale * corner, features.max(axis=0)),
        )
        shared = features[((features >= box[0]) & (features <= box[1])).all(axis=1)]
        is_overlay = bool(
            spread < _LEAST_EXACT_SPREAD
            or (len(shared) and extent_of(target) < _LEAST_OF_SHARED * extent_of(shared))
            or _evenness(target, features, *box) < _LEAST_EVENNESS
        )
    return Evidence(float(surprise), spread, is_overlay)


def extent_of(features: Array) -> float:
    """The area in which an image has any features, however they crowd into one part."""
    cells = (features.clip(0, 0.999) * _CELLS).astype(int) @ (1, _CELLS)
    return max(_area(features), np.count_nonzero(np.bincount(cells)) / _CELLS**2)


@allocating_kernel
def _area(points: Array) -> float:
    """That of a rectangle over which points would be spread as widely, leaving out any strays."""
    is_kept, determinant = np.ones(len(points), np.bool_), 0.0
    for _ in range(3):
        n = x = y = xx = xy = yy = 0.0
        for i in range(len(points)):
            if is_kept[i]:
                u, v = points[i, 0], points[i, 1]
                n, x, y, xx, xy, yy = n + 1, x + u, y + v, xx + u * u, xy + u * v, yy + v * v
        x, y = x / n, y / n
        xx, xy, yy = xx / n - x * x + 1e-9, xy / n - x * y, yy / n - y * y + 1e-9
        determinant = xx * yy - xy * xy
        for i in range(len(points)):
            u, v = points[i, 0] - x, points[i, 1] - y
            is_kept[i] = yy * u * u - 2 * xy * u * v + xx * v * v < _STRAY * determinant
    return 12 * np.sqrt(max(determinant, 0.0))


@allocating_kernel
def _stretch(source: Array, target: Array) -> tuple[Array, float]:
    """The scales and shifts along the axes that most points follow; and how many, exactly."""
    stretch, misses, limit = np.empty((2, 2)), np.zeros(len(source)), np.inf
    for _ in range(4):
        for axis in range(2):
            n = u = v = uu = uv = 0.0
            for i in range(len(source)):
                if misses[i] <= limit:
                    x, y = source[i, axis], target[i, axis]
                    n, u, v, uu, uv = n + 1, u + x, v + y, uu + x * x, uv + x * y
            stretch[0, axis] = (uv - u * v / n) / (uu - u * u / n + 1e-12)
            stretch[1, axis] = (v - stretch[0, axis] * u) / n
        total = n_near = n_exact = 0.0
        for i in range(len(source)):
            x = source[i, 0] * stretch[0, 0] + stretch[1, 0]
            y = source[i, 1] * stretch[0, 1] + stretch[1, 1]
            is_near, misses[i] = misses[i] <= limit, np.hypot(x - target[i, 0], y - target[i, 1])
            total, n_near = total + misses[i] * is_near, n_near + is_near
            n_exact += misses[i] < _EXACT
        limit = 1.5 * total / n_near + 1e-9
    return stretch, n_exact / len(source)


def _evenness(inliers: Array, features: Array, low: Array, high: Array) -> float:
    """How many cells in the middle of a box hold inliers, beside as many features drawn by lot."""

    def counts(points: Array) -> tuple[Array, int]:
        shares = (points - low) / np.maximum(high - low, 1e-9) - 0.5
        farthest = np.abs(shares).max(axis=1)
        cells = ((shares[farthest < _MIDDLE / 2] / _MIDDLE + 0.5) * _CELLS).astype(int)
        return np.bincount(cells @ (1, _CELLS)), int(np.count_nonzero(farthest <= 0.5))

    by_cell, total = counts(features)
    # A mark's sharp edges draw features to it, so every cell that has any counts alike.
    n_cells, n_drawn = int(np.count_nonzero(by_cell)), len(inliers) * by_cell.sum() / max(total, 1)
    expected = n_cells * (1 - (1 - 1 / max(n_cells, 1)) ** n_drawn)
    return 1.0 if expected < _FEWEST_CELLS else np.count_nonzero(counts(inliers)[0]) / expected
