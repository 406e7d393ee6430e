"""The orientations and SIFT descriptors of points in a scale space.

A point's surroundings are resampled to a small square, turned as the point is. So every point
costs the same at any scale, and all loops have a fixed length and vectorise.
"""

from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from bovw._core.schema import Array
from bovw._native.jit import allocating_kernel, helper
from bovw._native.simd import F32, I32, I64, load, multiply_add, splat, store, unpack
from bovw.features._dense import EIGHT_FLOATS, normalise, octants, orientation_shares
from bovw.features._scale_space import LEVELS, MARGIN, SIGMA, STEPS

_f32 = np.float32
_SIDE = 17  # samples, which give 16 × 16 gradients
_AREA = 304  # the samples, up to a whole number of vectors
_SPACING = 0.9  # of a descriptor's samples, in sigmas; a bin has 3
_COMPASS_SIDE, _COMPASS_AREA, _COMPASS_SPACING = 12, 144, 0.75  # the same, for an orientation
_BINS, _RIVAL = 36, 0.8  # a peak this high beside the highest gives another orientation


def _grid(side: int, area: int) -> Array:
    """The x and y of each sample from the middle."""
    return np.array(np.divmod(np.arange(area), side)[::-1], _f32) - _f32((side - 1) / 2)


_GRID, _COMPASS_GRID = _grid(_SIDE, _AREA), _grid(_COMPASS_SIDE, _COMPASS_AREA)
_RADII = np.hypot(*_COMPASS_GRID + 0.5) * _COMPASS_SPACING  # a gradient lies between four samples
_COMPASS_WINDOW = (np.exp(-((_RADII / 1.5) ** 2) / 2) * (_RADII < 4.3)).astype(_f32)
_PLACES = (np.arange(_SIDE - 1) - (_SIDE - 2) / 2)[:, None] * _SPACING / 3  # in bins
# The share of each row of gradients, or column, in each of four bins, under Lowe's window.
_POOLING = ((1 - abs(_PLACES - np.arange(4) + 1.5)).clip(0) * np.exp(-(_PLACES**2) / 8)).astype(
    _f32
)


@intrinsic
def _fetch_pairs(_: Any, planes: Any, start: Any, places: Any, count: Any, pairs: Any) -> Any:
    """Copy the pixel at each place, with the one to its right, in one move."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        planes, start, places, count, pairs = unpack(context, b, signature, args)
        with cgutils.for_range_slice(b, I64(0), count, I64(4)) as (first, _):
            for i in (b.add(first, I64(offset)) for offset in range(4)):
                place = b.add(start, b.sext(load(b, places, i, I32), I64))
                store(b, pairs, b.add(i, i), load(b, planes, place, I64))

    return types.void(planes, start, places, count, pairs), emit


@intrinsic
def _pool(_: Any, lengths: Any, angles: Any, pooling: Any, bins: Any) -> Any:
    """Share 16 × 16 gradients among 4 × 4 bins of eight orientations."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        lengths, angles, pooling, bins = unpack(context, b, signature, args)
        for cell in range(16):
            store(b, bins, I64(8 * cell), EIGHT_FLOATS(None))
        with cgutils.for_range(b, I64(_SIDE - 1)) as row:
            totals = [EIGHT_FLOATS(None)] * 4
            for x, weights in enumerate(_POOLING.tolist()):
                place = b.add(b.mul(row.index, I64(_SIDE)), I64(x))
                length, angle = (splat(b, load(b, a, place, F32), 8) for a in (lengths, angles))
                shares = b.fmul(orientation_shares(b, angle), length)
                for i in np.flatnonzero(weights).tolist():
                    totals[i] = multiply_add(b, shares, EIGHT_FLOATS([weights[i]] * 8), totals[i])
            for j in range(4):
                weight = splat(b, load(b, pooling, b.add(b.shl(row.index, I64(2)), I64(j)), F32), 8)
                for i, total in enumerate(totals):
                    cell = I64(8 * (4 * j + i))
                    store(
                        b,
                        bins,
                        cell,
                        multiply_add(b, total, weight, load(b, bins, cell, EIGHT_FLOATS)),
                    )

    return types.void(lengths, angles, pooling, bins), emit


@helper
def _gradients(
    planes: Array,
    octaves: Array,
    point: Array,
    angle: float,
    spacing: float,
    grid: Array,
    side: np.int64,
    places: Array,
    work: Array,
) -> None:
    """Leave in ``work`` 0 and 1 the gradients' lengths and octants, counted against the clock."""
    first, height, width, pitch = octaves[int(point[0])]
    level = min(max(int(point[1] - 0.5), 0), LEVELS - 1)  # one finer: resampling blurs too
    first += level * (height + 2 * MARGIN) * pitch
    step = spacing * SIGMA * np.exp2(point[1] / STEPS)
    cosine, sine, count = _f32(step * np.cos(angle)), _f32(step * np.sin(angle)), grid.shape[1]
    us, vs, centre_x, centre_y = grid[0], grid[1], point[2], point[3]
    last_x, last_y, stride = _f32(width - 1.01), _f32(height - 1.01), np.int32(pitch)
    across, down, upper, lower, patch = work[0], work[1], work[2], work[3], work[4]
    for i in range(count):
        x = min(max(centre_x + cosine * us[i] - sine * vs[i], _f32(0)), last_x)
        y = min(max(centre_y + sine * us[i] + cosine * vs[i], _f32(0)), last_y)
        column, row = np.floor(x), np.floor(y)
        across[i], down[i] = x - column, y - row
        places[i] = np.int32(row) * stride + np.int32(column)
    _fetch_pairs(planes, first, places, count, upper)
    _fetch_pairs(planes, first + pitch, places, count, lower)
    for i in range(count):
        top = upper[2 * i] + across[i] * (upper[2 * i + 1] - upper[2 * i])
        bottom = lower[2 * i] + across[i] * (lower[2 * i + 1] - lower[2 * i])
        patch[i] = top + down[i] * (bottom - top)
    below = patch[side:]
    for i in range(count):
        rising, falling = patch[i + 1] - below[i], below[i + 1] - patch[i]
        gx, gy = rising + falling, rising - falling
        across[i], down[i] = np.sqrt(gx * gx + gy * gy), octants(gx, gy)


@allocating_kernel
def orient(planes: Array, octaves: Array, points: Array, owners: Array, angles: Array) -> int:
    """List up to two angles for each point, clockwise in radians. Returns how many in all."""
    places, work = np.empty(_AREA, np.int32), np.zeros((5, 2 * _AREA), _f32)
    votes, smooth, count = np.empty(_BINS + 5, _f32), np.empty(_BINS + 2, _f32), 0
    for number in range(len(points)):
        _gradients(
            planes,
            octaves,
            points[number],
            0.0,
            _COMPASS_SPACING,
            _COMPASS_GRID,
            np.int64(_COMPASS_SIDE),  # as a literal, it would compile `_gradients` again
            places,
            work,
        )
        for i in range(len(votes)):
            votes[i] = 0
        for i in range(_COMPASS_AREA):
            turn, length = work[1, i] * _f32(_BINS / 8), work[0, i] * _COMPASS_WINDOW[i]
            places[i], work[1, i] = np.int32(turn), length * (turn - np.floor(turn))
            work[0, i] = length - work[1, i]
        for j in range(_COMPASS_AREA):
            at = np.uint32(j * 29 % _COMPASS_AREA)  # neighbours would wait for each other's bin
            votes[np.uint32(places[at] + 2)] += work[0, at]
            votes[np.uint32(places[at] + 3)] += work[1, at]
        for i in range(2):
            votes[2 + i] += votes[_BINS + 2 + i]
            votes[i], votes[_BINS + 2 + i] = votes[_BINS + i], votes[2 + i]
        for i in range(_BINS):
            near = votes[i + 1] + votes[i + 3]
            smooth[i + 1] = votes[i] + votes[i + 4] + _f32(4) * near + _f32(6) * votes[i + 2]
        smooth[0], smooth[_BINS + 1] = smooth[_BINS], smooth[1]

        best = second = 0
        highest = rival = _f32(0)
        for i in range(1, _BINS + 1):
            peak = smooth[i] * ((smooth[i] > smooth[i - 1]) & (smooth[i] >= smooth[i + 1]))
            second = best if peak > highest else i if peak > rival else second
            best = i if peak > highest else best
            rival, highest = max(rival, min(peak, highest)), max(highest, peak)
        for i in (best, second if rival >= _RIVAL * highest else 0):
            if i:
                before, after = smooth[i - 1], smooth[i + 1]
                turn = i - 1 + 0.5 * (before - after) / (before - 2 * smooth[i] + after)
                owners[count], angles[count] = number, (_BINS - turn) % _BINS * (2 * np.pi / _BINS)
                count += 1
    return count


@allocating_kernel
def describe(
    planes: Array, octaves: Array, points: Array, angles: Array, root: bool, descriptors: Array
) -> None:
    places, work = np.empty(_AREA, np.int32), np.zeros((5, 2 * _AREA), _f32)
    bins, clipped = np.empty(128, _f32), np.empty(128, _f32)
    for i in range(len(points)):
        angle, side = np.float64(angles[i]), np.int64(_SIDE)
        _gradients(planes, octaves, points[i], angle, _SPACING, _GRID, side, places, work)
        _pool(work[0], work[1], _POOLING, bins)
        normalise(bins, root, clipped, descriptors[i])
