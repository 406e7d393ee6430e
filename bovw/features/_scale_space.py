"""The Gaussian scale space of an image, and the extrema of its differences (Lowe 2004).

An *octave* is `LEVELS` planes of one size, each blurred 2^(1/3) times as widely as the last. The
planes of all octaves lie in one flat array. Each has `MARGIN` rows above and below that repeat its
edge, and rows of a whole number of vectors, so that no loop needs a special case at the border.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from bovw._core.schema import Array
from bovw._native.jit import allocating_kernel, helper, inlined
from bovw._native.simd import (
    F32,
    I64,
    higher,
    load,
    lower,
    multiply_add,
    splat,
    store,
    unpack,
)

STEPS = 3  # levels to a doubling of the blur
LEVELS = STEPS + 3
SIGMA = 1.2  # the blur of an octave's first level, in its own pixels
MARGIN = 8

_f32 = np.float32
_LANES, _STRIDE = 16, 32
_FLOATS = ir.VectorType(F32, _LANES)
_BORDER = 4  # pixels at the edge of an octave in which no extremum is sought
_SMALLEST_SIDE = 12
_EDGE_RATIO = 10  # of the two curvatures; past it, a point slides along an edge


class ScaleSpace(NamedTuple):
    planes: Array
    octaves: Array  # a row each: where its first pixel lies, its height, width and pitch

    @classmethod
    def of(cls, grey: Array, blur: float) -> Self:
        """Of an image of bytes that is already blurred by ``blur``."""
        (height, width), end, octaves = grey.shape, 0, []
        while min(height, width) >= _SMALLEST_SIDE:
            pitch = -(-width // (_STRIDE)) * _STRIDE + _LANES  # off the powers of 2
            octaves.append((end + MARGIN * pitch, height, width, pitch))
            end += LEVELS * (height + 2 * MARGIN) * pitch
            height, width = (height + 1) // 2, (width + 1) // 2
        buffer = np.empty(end + _LANES, np.float32)
        planes = buffer[-buffer.ctypes.data % 64 // 4 :]
        space = cls(planes, np.array(octaves, np.int64).reshape(-1, 4))
        sigmas = SIGMA * 2 ** (np.arange(LEVELS) / STEPS)
        added = np.sqrt(np.diff(sigmas**2, prepend=blur**2))
        taps = np.exp(-((np.arange(MARGIN + 1) / added[:, None]) ** 2) / 2)
        taps *= taps > 0.004
        taps /= 2 * taps.sum(axis=1, keepdims=True) - 1
        _fill(np.require(grey, requirements=["C", "W"]), taps.astype(np.float32), *space)
        return space

    def extrema(self, least_contrast: float) -> Array:
        """Rows of octave, level, x and y in the octave's pixels, and contrast in grey levels."""
        pixels = int(self.octaves[:, 1] @ self.octaves[:, 2])
        found = np.empty((pixels // 8 + 1, 5), np.float32)
        return found[: _find_extrema(*self, _f32(least_contrast), found)]


@intrinsic
def _convolve(
    _: Any, source: Any, start: Any, step: Any, taps: Any, target: Any, at: Any, count: Any
) -> Any:
    """A symmetric filter whose taps lie ``step`` apart, for at least ``count`` values in a row."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        source, start, step, taps, target, at, count = unpack(context, b, signature, args)
        offsets = list(map(I64, range(0, _STRIDE, _LANES)))
        totals = [cgutils.alloca_once(b, _FLOATS) for _ in offsets]
        with cgutils.for_range_slice(b, I64(0), count, I64(_STRIDE)) as (x, _):
            places = [b.add(b.add(start, x), offset) for offset in offsets]
            weight = splat(b, load(b, taps, I64(0), F32), _LANES)
            for place, total in zip(places, totals, strict=True):
                b.store(b.fmul(load(b, source, place, _FLOATS), weight), total)
            with cgutils.for_range_slice(b, I64(1), taps.nitems, I64(1)) as (tap, _):
                weight, gap = splat(b, load(b, taps, tap, F32), _LANES), b.mul(tap, step)
                for place, total in zip(places, totals, strict=True):
                    pair = (load(b, source, side(place, gap), _FLOATS) for side in (b.add, b.sub))
                    b.store(multiply_add(b, b.fadd(*pair), weight, b.load(total)), total)
            for offset, total in zip(offsets, totals, strict=True):
                store(b, target, b.add(b.add(at, x), offset), b.load(total))

    return types.void(source, start, step, taps, target, at, count), emit


@intrinsic
def _standing_out(_: Any, planes: Any, place: Any, pitch: Any, size: Any, least: Any) -> Any:
    """A bit for each of 16 differences: does it pass ``least``, and its 10 nearest neighbours?"""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        planes, place, pitch, size, least = unpack(context, b, signature, args)

        def difference(offset: Any) -> Any:
            here = b.add(place, offset)
            return b.fsub(*(load(b, planes, each, _FLOATS) for each in (b.add(here, size), here)))

        steps = [b.add(b.mul(pitch, I64(y)), I64(x)) for y in (-1, 0, 1) for x in (-1, 0, 1)]
        own, top = difference(steps.pop(4)), splat(b, least, _LANES)
        bottom = b.fneg(top)
        for other in map(difference, [*steps, size, b.neg(size)]):
            top, bottom = higher(b, top, other), lower(b, bottom, other)
        flags = b.or_(b.fcmp_ordered(">=", own, top), b.fcmp_ordered("<=", own, bottom))
        return b.zext(b.bitcast(flags, ir.IntType(_LANES)), I64)

    return types.int64(planes, place, pitch, size, types.float32), emit


@helper
def _repeat_edges(planes: Array, first: int, height: int, pitch: int) -> None:
    last = first + (height - 1) * pitch
    for y in range(1, MARGIN + 1):
        for edge, step in ((first, -pitch), (last, pitch)):
            source, target = planes[edge:], planes[edge + y * step :]
            for x in range(pitch):
                target[x] = source[x]


@allocating_kernel
def _fill(grey: Array, taps: Array, planes: Array, octaves: Array) -> None:
    line = np.zeros(grey.shape[1] + 3 * _STRIDE, _f32)
    for octave in range(len(octaves)):
        first, height, width, pitch = octaves[octave]
        size = (height + 2 * MARGIN) * pitch
        source = first if octave else first + size  # the image passes through the second level
        for y in range(height):
            row = planes[source + y * pitch :]
            if octave:
                start, taller, _, wider = octaves[octave - 1]
                finer = planes[start + (STEPS * (taller + 2 * MARGIN) + 2 * y) * wider :]
                for x in range(width):
                    row[x] = finer[2 * x]
            else:
                for x in range(width):
                    row[x] = grey[y, x]
            for x in range(width, pitch):
                row[x] = 0
        _repeat_edges(planes, source, height, pitch)

        for level in range(1 if octave else 0, LEVELS):
            target, n_taps = first + level * size, 1
            while n_taps < taps.shape[1] and taps[level, n_taps] > 0:
                n_taps += 1
            own = taps[level, :n_taps]
            for y in range(height):
                _convolve(planes, source + y * pitch, pitch, own, line, _LANES, width)
                for x in range(MARGIN):
                    line[_LANES - 1 - x] = line[_LANES]
                    line[_LANES + width + x] = line[_LANES + width - 1]
                _convolve(line, _LANES, 1, own, planes, target + y * pitch, width)
            _repeat_edges(planes, target, height, pitch)
            source = target


@inlined
def _difference(planes: Array, place: int, size: int) -> np.float32:
    return planes[np.uint64(place + size)] - planes[np.uint64(place)]


@inlined
def _is_extremum(planes: Array, place: int, pitch: int, size: int) -> bool:
    """Against the levels above and below. Of equal neighbours in a level, the first counts."""
    own = _difference(planes, place, size)
    top = bottom = _difference(planes, place - 1, size)
    for x in range(-1, 2):
        other = _difference(planes, place - pitch + x, size)
        top, bottom = max(top, other), min(bottom, other)
        for y in range(-1, 2):
            for level in (-size, size):
                other = _difference(planes, place + level + y * pitch + x, size)
                top, bottom = max(top, other), min(bottom, other)
    return bool(own > top or own < bottom)


@inlined
def _peak(planes: Array, at: int, pitch: int, size: int) -> tuple[np.float32, ...]:
    """The way in x, y and level to the peak of a quadratic, and its height; 0 if on an edge."""
    own = _difference(planes, at, size)
    right, left = _difference(planes, at + 1, size), _difference(planes, at - 1, size)
    down, up = _difference(planes, at + pitch, size), _difference(planes, at - pitch, size)
    coarse, fine = _difference(planes, at + size, size), _difference(planes, at - size, size)
    gx, gy, gs = (right - left) / 2, (down - up) / 2, (coarse - fine) / 2
    xx, yy, ss = right + left - 2 * own, down + up - 2 * own, coarse + fine - 2 * own
    xy, xs = _twist(planes, at, 1, pitch, size), _twist(planes, at, 1, size, size)
    ys = _twist(planes, at, pitch, size, size)
    a, b, c = yy * ss - ys * ys, xs * ys - xy * ss, xy * ys - xs * yy
    d, e, f = xx * ss - xs * xs, xy * xs - xx * ys, xx * yy - xy * xy
    scale = -1 / (xx * a + xy * b + xs * c)
    x, y = scale * (a * gx + b * gy + c * gs), scale * (b * gx + d * gy + e * gs)
    level = scale * (c * gx + e * gy + f * gs)
    is_corner = (xx + yy) ** 2 * _EDGE_RATIO < (_EDGE_RATIO + 1) ** 2 * f
    return x, y, level, abs(own + (gx * x + gy * y + gs * level) / 2) * is_corner


@inlined
def _twist(planes: Array, at: int, one: int, other: int, size: int) -> np.float32:
    along = _difference(planes, at + one + other, size) + _difference(
        planes, at - one - other, size
    )
    across = _difference(planes, at + one - other, size) + _difference(
        planes, at - one + other, size
    )
    return (along - across) / 4


@allocating_kernel
def _find_extrema(planes: Array, octaves: Array, least: np.float32, found: Array) -> int:
    count, loose = 0, max(_f32(0.8) * least, _f32(0.05))
    for octave in range(len(octaves)):
        first, height, width, pitch = octaves[octave]
        size = (height + 2 * MARGIN) * pitch
        for y in range(_BORDER, height - _BORDER):
            for level in range(1, STEPS + 1):
                row = first + level * size + y * pitch
                for start in range(0, width - _BORDER, _LANES):
                    flags = _standing_out(planes, row + start, pitch, size, loose)
                    while flags:
                        x, flags = start + trailing_zeros(flags), flags & (flags - 1)
                        is_inside = _BORDER <= x < width - _BORDER and count < len(found)
                        if not (is_inside and _is_extremum(planes, row + x, pitch, size)):
                            continue
                        dx, dy, ds, contrast = _peak(planes, row + x, pitch, size)
                        if contrast > least and abs(dx) < 1.5 and abs(dy) < 1.5 and abs(ds) < 1:
                            found[count, 0], found[count, 1] = octave, level + ds
                            found[count, 2], found[count, 3] = x + dx, y + dy
                            found[count, 4] = contrast
                            count += 1
    return count
