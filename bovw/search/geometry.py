"""Whether matched features agree on one view of one object.

A *frame* is a feature's x, y, size and angle, as `postings.frames_of` gives them.
"""

from typing import NamedTuple

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import allocating_kernel, kernel

MOST_PAIRS, _MOST_GUESSES = 2000, 96
_TURN, _STRETCH = 0.5, 0.5  # in radians and in logarithms: how far a pair's frames may disagree
_DRIFT = 0.3  # of the distance from a guess's own pair, which perspective may add
_TOLERANCE = 0.04  # of the spread of the points; real objects are not quite flat
_FEWEST, _ENOUGH_FOR_PERSPECTIVE = 4, 12
_MOST_TRIALS, _SURE, _MOST_ROUNDS = 100, 7, 5  # a better sample is then left with odds of e⁻⁷
_MOST_FORESHORTENING = 4
_SPOT = 1 / 400  # points nearer than this share of the longer side are one point


class Fit(NamedTuple):
    """A homography from the source's frames to the target's, and the pairs that bear it out."""

    homography: Array
    inliers: Array


def fit_view(source: Array, target: Array, fewest: int = _FEWEST) -> Fit | None:
    """The view that most pairs of frames, given best first, agree on. Each point counts once."""
    source, target = source[:MOST_PAIRS], target[:MOST_PAIRS]
    if len(source) < _FEWEST:
        return None
    inliers = _distinct(source, target, _loosely_agreeing(source, target))
    if len(inliers) < fewest:
        return None
    best, spread = None, _spread(target, inliers)
    inliers = _consensus(source, target, inliers, _TOLERANCE * spread)
    for _ in range(_MOST_ROUNDS):
        homography = _least_squares(source, target, inliers)
        inliers = _distinct(source, target, _agreeing(source, target, homography, spread))
        if len(inliers) < (len(best.inliers) + 1 if best else _FEWEST):
            break
        best, spread = Fit(homography, inliers), _spread(target, inliers)
    return best


def project(homography: Array, points: Array) -> Array:
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def overlap(homography: Array, source: tuple[float, ...], target: tuple[float, ...]) -> Array:
    """The corners, in the source, of the part of one box that maps into another.

    A box is left, top, right and bottom. Clipping comes first, as a horizon may cross the source.
    """
    left, top, right, bottom = source
    corners = np.array([[left, top, 1], [right, top, 1], [right, bottom, 1], [left, bottom, 1]])
    left, top, right, bottom = target
    for side in np.array([[1, 0, -left], [-1, 0, right], [0, 1, -top], [0, -1, bottom]]):
        depths, kept = corners @ (side @ homography), []
        for here in range(len(corners)):
            there = (here + 1) % len(corners)
            if depths[here] >= 0:
                kept.append(corners[here])
            if depths[here] * depths[there] < 0:
                share = depths[here] / (depths[here] - depths[there])
                kept.append(corners[here] + share * (corners[there] - corners[here]))
        corners = np.reshape(kept, (-1, 3))
    return corners[:, :2]


@kernel
def _spread(frames: Array, pairs: Array) -> float:
    """Twice the root of the variance of some points."""
    x = y = squares = 0.0
    for pair in pairs:
        x, y = x + frames[pair, 0], y + frames[pair, 1]
        squares += frames[pair, 0] ** 2 + frames[pair, 1] ** 2
    return 2 * np.sqrt(max(squares - (x * x + y * y) / len(pairs), 0.0) / len(pairs))


@allocating_kernel
def _consensus(source: Array, target: Array, pairs: Array, tolerance: float) -> Array:
    """RANSAC: the most pairs that follow the affine map of any three that are tried."""
    best, trial, most, draw = np.empty_like(pairs), np.empty_like(pairs), 0, 1
    corners = np.empty(3, np.int64)
    for attempt in range(_MOST_TRIALS):
        for i in range(3):
            draw = draw * 48271 % 2147483647  # Lehmer's, so that a query has one answer
            corners[i] = pairs[draw % len(pairs)]
        a, b, c = corners[0], corners[1], corners[2]
        bx, by = source[b, 0] - source[a, 0], source[b, 1] - source[a, 1]
        cx, cy = source[c, 0] - source[a, 0], source[c, 1] - source[a, 1]
        area, count = bx * cy - by * cx, 0
        for pair in pairs:
            x, y, miss = source[pair, 0] - source[a, 0], source[pair, 1] - source[a, 1], 0.0
            u, v = (x * cy - y * cx) / area, (y * bx - x * by) / area
            for axis in range(2):
                mapped = (1 - u - v) * target[a, axis] + u * target[b, axis] + v * target[c, axis]
                miss += (mapped - target[pair, axis]) ** 2
            trial[count] = pair
            count += miss < tolerance * tolerance
        if count > most:
            best, trial, most = trial, best, count
        if attempt * (most / len(pairs)) ** 3 > _SURE:
            break
    return best[:most]


@allocating_kernel
def _least_squares(source: Array, target: Array, pairs: Array) -> Array:
    """The homography of some pairs, by the normal equations; from few, an affine map."""
    count, x0, y0 = 8 if len(pairs) >= _ENOUGH_FOR_PERSPECTIVE else 6, 0.0, 0.0
    for pair in pairs:
        x0, y0 = x0 + source[pair, 0] / len(pairs), y0 + source[pair, 1] / len(pairs)
    system, row, h = np.zeros((8, 9)), np.empty(9), np.zeros(9)
    for pair in pairs:
        x, y = source[pair, 0] - x0, source[pair, 1] - y0
        for axis in range(2):
            value, other = target[pair, axis], 3 - 3 * axis
            row[3 * axis], row[3 * axis + 1], row[3 * axis + 2] = x, y, 1.0
            row[other] = row[other + 1] = row[other + 2] = 0.0
            row[6], row[7], row[8] = -value * x, -value * y, value
            for i in range(8):
                for j in range(9):
                    system[i, j] += row[i] * row[j]
    for pivot in range(count):
        for i in range(count):
            factor = system[i, pivot] / system[pivot, pivot] * (i != pivot)
            for j in range(9):
                system[i, j] -= factor * system[pivot, j]
    h[8] = 1
    for i in range(count):
        h[i] = system[i, 8] / system[i, i]
    for i in range(0, 9, 3):
        h[i + 2] -= h[i] * x0 + h[i + 1] * y0
    return h.reshape(3, 3)


@allocating_kernel
def _loosely_agreeing(source: Array, target: Array) -> Array:
    """The pairs that suit the best of the shifts, turns and scales that single pairs imply."""
    turns, scales = np.empty(len(source)), np.empty(len(source))
    for pair in range(len(source)):
        turns[pair] = (target[pair, 3] - source[pair, 3]) % (2 * np.pi)
        scales[pair] = np.log(max(target[pair, 2], 1e-9) / max(source[pair, 2], 1e-9))
    best, trial, most = np.empty(len(source), np.int64), np.empty(len(source), np.int64), 0
    for guess in range(min(len(source), _MOST_GUESSES)):
        scale, count = np.exp(scales[guess]), 0
        cosine, sine = scale * np.cos(turns[guess]), scale * np.sin(turns[guess])
        for pair in range(len(source)):
            turn = np.pi - abs(np.pi - abs(turns[pair] - turns[guess]))
            if turn < _TURN and abs(scales[pair] - scales[guess]) < _STRETCH:
                x, y = source[pair, 0] - source[guess, 0], source[pair, 1] - source[guess, 1]
                x, y = cosine * x - sine * y, sine * x + cosine * y
                miss_x = target[pair, 0] - target[guess, 0] - x
                miss_y = target[pair, 1] - target[guess, 1] - y
                reach = _DRIFT * np.sqrt(x * x + y * y) + 0.1 * target[guess, 2]
                if miss_x * miss_x + miss_y * miss_y < reach * reach:
                    trial[count] = pair
                    count += 1
        if count > most:
            best, trial, most = trial, best, count
    return best[:most]


@allocating_kernel
def _agreeing(source: Array, target: Array, h: Array, spread: float) -> Array:
    """The pairs whose places, sizes and angles all follow a homography."""
    found, count = np.empty(len(source), np.int64), 0
    for pair in range(len(source)):
        x, y = source[pair, 0], source[pair, 1]
        depth = h[2, 0] * x + h[2, 1] * y + h[2, 2]
        u = (h[0, 0] * x + h[0, 1] * y + h[0, 2]) / depth
        v = (h[1, 0] * x + h[1, 1] * y + h[1, 2]) / depth
        miss = np.hypot(u - target[pair, 0], v - target[pair, 1])
        if not (depth > 0 and miss < _TOLERANCE * spread):
            continue
        a, b = (h[0, 0] - h[2, 0] * u) / depth, (h[0, 1] - h[2, 1] * u) / depth
        c, d = (h[1, 0] - h[2, 0] * v) / depth, (h[1, 1] - h[2, 1] * v) / depth
        area, limit = a * d - b * c, _MOST_FORESHORTENING + 1 / _MOST_FORESHORTENING
        if not a * a + b * b + c * c + d * d < limit * area:  # also refuses a mirror image
            continue
        # An angle is that of a gradient, which follows the inverse transpose.
        cosine, sine = np.cos(source[pair, 3]), np.sin(source[pair, 3])
        angle = np.arctan2(a * sine - b * cosine, d * cosine - c * sine)
        turn = abs((angle - target[pair, 3] + 5 * np.pi) % (2 * np.pi) - np.pi)
        stretch = abs(np.log(np.sqrt(area) * source[pair, 2] / target[pair, 2]))
        if turn < _TURN and stretch < _STRETCH:
            found[count] = pair
            count += 1
    return found[:count]


@allocating_kernel
def _distinct(source: Array, target: Array, pairs: Array) -> Array:
    """The pairs that share no point, on either side, with an earlier one."""
    side = int(1 / _SPOT)
    taken = np.zeros((2, side * side // 64 + 1), np.uint64)
    kept, count, cells = np.empty(len(pairs), np.int64), 0, np.empty(2, np.int64)
    for pair in pairs:
        is_new = True
        for end, frames in enumerate((source, target)):
            column = min(max(int(frames[pair, 0] * side), 0), side - 1)
            cells[end] = min(max(int(frames[pair, 1] * side), 0), side - 1) * side + column
            is_new &= not taken[end, cells[end] >> 6] >> np.uint64(cells[end] & 63) & np.uint64(1)
        if is_new:
            for end in range(2):
                taken[end, cells[end] >> 6] |= np.uint64(1) << np.uint64(cells[end] & 63)
            kept[count] = pair
            count += 1
    return kept[:count]
