"""Whether matched features agree on one view of one object.

A *frame* is a feature's x, y, size and angle, as `postings.frames_of` gives them.
"""

from typing import NamedTuple

import cv2
import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import allocating_kernel

_MOST_PAIRS, _MOST_GUESSES = 2000, 96
_TURN, _STRETCH = 0.5, 0.5  # in radians and in logarithms: how far a pair's frames may disagree
_DRIFT = 0.3  # of the distance from a guess's own pair, which perspective may add
_TOLERANCE = 0.04  # of the spread of the points; real objects are not quite flat
_FEWEST, _ENOUGH_FOR_PERSPECTIVE = 4, 12
_MOST_FORESHORTENING = 4
_SPOT = 1 / 400  # points nearer than this share of the longer side are one point


class Fit(NamedTuple):
    """A homography from the source's frames to the target's, and the pairs that bear it out."""

    homography: Array
    inliers: Array


def fit_view(source: Array, target: Array) -> Fit | None:
    """The view that most pairs of frames, given best first, agree on. Each point counts once."""
    source, target = source[:_MOST_PAIRS], target[:_MOST_PAIRS]
    if len(source) < _FEWEST:
        return None
    inliers = _distinct(source, target, _loosely_agreeing(source, target))
    best = None
    for attempt in range(4):
        if len(inliers) < _FEWEST:
            break
        points = source[inliers, :2], target[inliers, :2]
        spread = np.sqrt(points[1].var(axis=0).sum()) * 2
        homography = _estimate(*points, _TOLERANCE * spread if attempt == 0 else None)
        if homography is None:
            break
        inliers = _distinct(source, target, _agreeing(source, target, homography, spread))
        if best and len(inliers) <= len(best.inliers):
            break
        best = Fit(homography, inliers)
    return best if best and len(best.inliers) >= _FEWEST else None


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


def _estimate(source: Array, target: Array, tolerance: float | None) -> Array | None:
    """A homography, or from few points an affine map; robustly if a tolerance is given."""
    if len(source) < _ENOUGH_FOR_PERSPECTIVE:
        affine = cv2.estimateAffine2D(
            source, target, ransacReprojThreshold=tolerance or 1.0, maxIters=200
        )[0]
        found = None if affine is None else np.vstack([affine, [0, 0, 1]])
    else:
        method = cv2.RANSAC if tolerance else 0
        found = cv2.findHomography(source, target, method, tolerance or 1.0, maxIters=200)[0]
    if found is None or not np.isfinite(found).all():
        return None
    return found * np.sign(found[2] @ [*source.mean(axis=0), 1])  # the points are in front


@allocating_kernel
def _loosely_agreeing(source: Array, target: Array) -> Array:
    """The pairs that suit the best of the shifts, turns and scales that single pairs imply."""
    turns, scales = np.empty(len(source)), np.empty(len(source))
    for pair in range(len(source)):
        turns[pair] = target[pair, 3] - source[pair, 3]
        scales[pair] = np.log(max(target[pair, 2], 1e-9) / max(source[pair, 2], 1e-9))
    best, trial, most = np.empty(len(source), np.int64), np.empty(len(source), np.int64), 0
    for guess in range(min(len(source), _MOST_GUESSES)):
        scale, count = np.exp(scales[guess]), 0
        cosine, sine = scale * np.cos(turns[guess]), scale * np.sin(turns[guess])
        for pair in range(len(source)):
            turn = abs((turns[pair] - turns[guess] + 5 * np.pi) % (2 * np.pi) - np.pi)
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
