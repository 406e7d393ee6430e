"""Dense SIFT as separable triangular pooling of orientation planes.

The eight orientations of a pixel lie side by side, so that each is one SIMD lane. A triangle is the
second difference of a twice-running sum, so a large bin costs no more than a small one. The sums
are whole numbers that may wrap around: their differences are exact.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from bovw._core.schema import Array
from bovw._native.jit import allocating_kernel, helper, inlined
from bovw._native.simd import (
    F32,
    I32,
    I64,
    call,
    higher,
    load,
    magnitude,
    multiply_add,
    splat,
    store,
    unpack,
)

_f32, _u64 = np.float32, np.uint64
_CLIP = _f32(0.2)  # Lowe's cap on one entry of a unit descriptor
_SCALE = _f32(512)  # from a unit descriptor to bytes
_STEEPEST = 361  # the longest gradient: from black to white, both across and down
_INTS, EIGHT_FLOATS = ir.VectorType(I32, 8), ir.VectorType(F32, 8)


@intrinsic
def _copy_cell(_: Any, source: Any, start: Any, weight: Any, target: Any, at: Any) -> Any:
    """Store cell ``start`` of ``source``, times a weight, as cell ``at`` of ``target``."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        source, start, weight, target, at = unpack(context, b, signature, args)
        cell = load(b, source, b.mul(start, I64(8)), EIGHT_FLOATS)
        store(b, target, b.mul(at, I64(8)), b.fmul(cell, splat(b, weight, 8)))

    return types.void(source, start, types.float32, target, at), emit


@intrinsic
def _sum_down(_: Any, gradients: Any, once: Any, earlier: Any, twice: Any) -> Any:
    """Share each gradient between the two nearest orientations, and add it to both sums."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        gradients, once, earlier, twice = unpack(context, b, signature, args)
        width = b.extract_value(gradients.shape, 1)
        with cgutils.for_range(b, width) as x:
            places, place = (x.index, b.add(x.index, width)), b.mul(x.index, I64(8))
            length, angle = (splat(b, load(b, gradients, each, F32), 8) for each in places)
            share = orientation_shares(b, angle)
            whole = b.fptosi(multiply_add(b, share, length, EIGHT_FLOATS([0.5] * 8)), _INTS)
            total = b.add(load(b, once, place, _INTS), whole)
            store(b, once, place, total)
            store(b, twice, place, b.add(load(b, earlier, place, _INTS), total))

    return types.void(gradients, once, earlier, twice), emit


@intrinsic
def _sum_across(_: Any, top: Any, middle: Any, bottom: Any, shift: Any, line: Any) -> Any:
    """Sum twice over the triangles that three rows give. ``line`` is longer: their ends repeat."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        *rows, shift, line = unpack(context, b, signature, args)
        once, twice = (cgutils.alloca_once_value(b, _INTS(None)) for _ in range(2))
        margin = b.lshr(b.sub(line.nitems, rows[0].nitems), I64(1))
        last = b.sub(rows[0].nitems, I64(8))
        with cgutils.for_range_slice(b, I64(0), line.nitems, I64(8)) as (place, _):
            inside = call(b, "llvm.smax.i64", I64, b.sub(place, margin), I64(0))
            inside = call(b, "llvm.smin.i64", I64, inside, last)
            triangle = _second_difference(b, *(load(b, row, inside, _INTS) for row in rows))
            b.store(b.add(b.load(once), b.ashr(triangle, splat(b, b.trunc(shift, I32), 8))), once)
            b.store(b.add(b.load(twice), b.load(once)), twice)
            store(b, line, place, b.load(twice))

    return types.void(top, middle, bottom, shift, line), emit


@intrinsic
def _take_cell(_: Any, line: Any, x: Any, size: Any, unit: Any, cell: Any) -> Any:
    """The triangle that starts at ``x`` of a line of sums."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        line, x, size, unit, cell = unpack(context, b, signature, args)
        places = (b.mul(b.add(x, b.mul(size, I64(i))), I64(8)) for i in range(3))
        triangle = _second_difference(b, *(load(b, line, place, _INTS) for place in places))
        store(b, cell, I64(0), b.fmul(b.sitofp(triangle, EIGHT_FLOATS), splat(b, unit, 8)))

    return types.void(line, x, size, types.float32, cell), emit


def orientation_shares(b: Any, angle: Any) -> Any:
    """The share of each of eight orientations in an angle, which is in octants."""
    turn = magnitude(b, b.fsub(angle, EIGHT_FLOATS([float(each) for each in range(8)])))
    from_behind = magnitude(b, b.fsub(turn, EIGHT_FLOATS([4.0] * 8)))
    return higher(b, b.fsub(from_behind, EIGHT_FLOATS([3.0] * 8)), EIGHT_FLOATS(None))


def _second_difference(b: Any, first: Any, middle: Any, last: Any) -> Any:
    return b.sub(b.add(first, last), b.add(middle, middle))


@inlined
def octants(gx: np.float32, gy: np.float32) -> np.float32:
    """A gradient's angle from 0 to 8, to within a third of a degree."""
    run, rise = abs(gx), abs(gy)
    slope = (rise - run) / (rise + run + _f32(1e-20))
    angle = _f32(1) + slope * (_f32(1.2399) - _f32(0.2399) * slope * slope)  # 4/π arctan
    angle = _f32(4) - angle if gx < 0 else angle
    return _f32(8) - angle if gy < 0 else angle


@inlined
def normalise(bins: Array, root: bool, clipped: Array, descriptor: Array) -> None:
    """From 128 bins to bytes. They are clipped into a second array, or LLVM masks its stores."""
    energy = total = _f32(0)
    for i in range(len(bins)):
        energy += bins[i] * bins[i]
    cap = _CLIP * np.sqrt(energy)
    for i in range(len(bins)):
        entry = bins[i] if bins[i] < cap else cap
        clipped[i] = entry * (_f32(1) if root else entry)
        total += clipped[i]
    scale = _f32(_SCALE / np.sqrt(np.float64(total) + 1e-30))  # in float32, LLVM divides each entry
    for i in range(len(bins)):
        entry = np.sqrt(clipped[i]) * scale + _f32(0.5)
        descriptor[i] = np.int32(entry if entry < 255 else _f32(255))


@helper
def _orient(image: Array, y: int, scale: np.float32, across: Array, gradients: Array) -> None:
    """The scaled length of each gradient of row ``y``, and its angle in eighths of a turn."""
    height, width = image.shape
    top, bottom = max(y - 1, 0), min(y + 1, height - 1)
    above, here, below = image[top], image[y], image[bottom]
    lengths, angles = gradients[0], gradients[1]
    for x in range(width - 2):
        across[x + 1] = _f32(0.5) * (here[x + 2] - here[x])
    across[0], across[width - 1] = here[1] - here[0], here[width - 1] - here[width - 2]
    per_row = _f32(1 / (bottom - top))
    for x in range(width):
        gx, gy = across[x], per_row * (below[x] - above[x])
        angles[x], lengths[x] = octants(gx, gy), scale * np.sqrt(gx * gx + gy * gy)


@allocating_kernel
def pool(image: Array, size: int, ys: Array, xs: Array, cells: Array) -> None:
    """Fill ``cells``, (ys, xs, 8), with the mean gradient per orientation around each point."""
    (height, width), ring = image.shape, 2 * size + 1
    sums = np.zeros((ring + 1, 8 * width), np.int32)  # twice, for the rows in reach; then once
    line = np.empty(8 * (width + 2 * size + 2), np.int32)
    gradients = np.empty((3, width), _f32)
    # A triangle weighs size² in all. Each direction may fill 30 bits, so the first is shifted back.
    scale, shift = 2.0**30 / (_STEEPEST * size * size), np.int64(np.ceil(2 * np.log2(size)))
    unit = _f32((1 << shift) / (scale * size * size * size * size))

    ready = -size
    for row in range(len(ys)):
        y = ys[row]
        ready = max(ready, y - size)
        while ready < y + size:  # past the image, its edge repeats
            _orient(image, min(max(ready, 0), height - 1), _f32(scale), gradients[2], gradients)
            _sum_down(gradients, sums[ring], sums[(ready - 1) % ring], sums[ready % ring])
            ready += 1
        top, middle, bottom = (y - size - 1) % ring, (y - 1) % ring, (y + size - 1) % ring
        _sum_across(sums[top], sums[middle], sums[bottom], shift, line)
        for column in range(len(xs)):
            _take_cell(line, xs[column], size, unit, cells[row, column])


@allocating_kernel
def describe(
    cells: Array,
    bin_rows: Array,
    bin_columns: Array,
    window: Array,
    faintest: float,
    noise: float,
    root: bool,
    descriptors: Array,
    is_kept: Array,
) -> None:
    """Join 4 × 4 cells into a descriptor at each grid point that is kept.

    ``bin_rows`` and ``bin_columns`` give each grid row's and column's four cells. A point whose
    ``window``-weighted gradient is at most ``faintest`` is struck from ``is_kept``.
    """
    raw, clipped = np.empty(128, _f32), np.empty(128, _f32)
    count, floor = 0, _f32(noise / len(raw))
    for y in range(len(bin_rows)):
        for x in range(len(bin_columns)):
            if not is_kept[y, x]:
                continue
            for j in range(4):
                for i in range(4):
                    cell = bin_rows[y, j] * cells.shape[1] + bin_columns[x, i]
                    _copy_cell(cells, cell, window[j, i], raw, 4 * j + i)
            contrast = _f32(0)
            for i in range(len(raw)):
                contrast += raw[i]
                raw[i] = max(raw[i], floor) + _f32(0.5) * floor
            if contrast <= faintest:
                is_kept[y, x] = False
                continue
            normalise(raw, root, clipped, descriptors[count])
            count += 1
