"""Dense SIFT as separable triangular pooling of orientation planes.

The eight orientations of a pixel lie side by side, so that each is one SIMD lane, and pooling
happens only where some descriptor has the centre of a bin.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from bovw.jit import allocating_kernel, helper
from bovw.schema import Array
from bovw.simd import F32, I64, load, multiply_add, splat, store, unpack

_f32, _u64 = np.float32, np.uint64
_CLIP = _f32(0.2)  # Lowe's cap on one entry of a unit descriptor
_SCALE = _f32(512)  # from a unit descriptor to bytes


@intrinsic
def _blend(
    _: Any, source: Any, start: Any, weights: Any, first: Any, count: Any, target: Any, at: Any
) -> Any:
    """Weigh ``count`` cells of ``source`` from cell ``start``, and store their sum as a cell."""
    cell = ir.VectorType(F32, 8)

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        source, start, weights, first, count, target, at = unpack(context, b, signature, args)
        total = cgutils.alloca_once_value(b, cell([-0.0] * 8))
        with cgutils.for_range(b, count) as tap:
            weight = splat(b, load(b, weights, b.add(first, tap.index), F32), 8)
            term = load(b, source, b.mul(b.add(start, tap.index), I64(8)), cell)
            b.store(multiply_add(b, weight, term, b.load(total)), total)
        store(b, target, b.mul(at, I64(8)), b.load(total))

    return types.void(source, start, weights, first, count, target, at), emit


@helper
def _orient(image: Array, y: int, work: Array, planes: Array) -> None:
    """Share each gradient of row ``y`` between the two nearest of eight orientations."""
    height, width = image.shape
    top, bottom = max(y - 1, 0), min(y + 1, height - 1)
    above, here, below = image[top], image[y], image[bottom]
    across, lower, upper, octants = work[0], work[1], work[2], work[3]
    for x in range(width - 2):
        across[x + 1] = _f32(0.5) * (here[x + 2] - here[x])
    across[0], across[width - 1] = here[1] - here[0], here[width - 1] - here[width - 2]
    per_row = _f32(1 / (bottom - top))
    for x in range(width):
        gx, gy = across[x], per_row * (below[x] - above[x])
        run, rise = abs(gx), abs(gy)
        slope = (rise - run) / (rise + run + _f32(1e-20))
        angle = _f32(1) + slope * (_f32(1.2399) - _f32(0.2399) * slope * slope)  # 4/π arctan
        angle = _f32(4) - angle if gx < 0 else angle
        angle = _f32(8) - angle if gy < 0 else angle
        magnitude, octant = np.sqrt(gx * gx + gy * gy), _f32(np.int32(angle))
        upper[x] = magnitude * (angle - octant)
        lower[x], octants[x] = magnitude - upper[x], octant
    planes.fill(0)
    for x in range(width):
        low = np.int32(octants[x])
        planes[_u64(8 * x + (low & 7))] = lower[x]
        planes[_u64(8 * x + ((low + 1) & 7))] = upper[x]


@allocating_kernel
def pool(image: Array, size: int, ys: Array, xs: Array, cells: Array) -> None:
    """Fill ``cells``, (ys, xs, 8), with the mean gradient per orientation around each point."""
    height, width = image.shape
    reach, length = size - 1, 8 * width
    recent = np.empty((2 * size, length), _f32)  # a ring of the rows in reach
    work = np.empty((4, width), _f32)
    padded = np.empty(length + 16 * reach, _f32)
    sums = padded[8 * reach :]
    weights = np.empty(2 * size, _f32)
    for tap in range(2 * size):
        weights[tap] = (size - abs(tap - reach)) / (size * size)

    ready = 0
    for row in range(len(ys)):
        first = ys[row] - reach
        ready = max(ready, first)
        while ready < min(ys[row] + size, height):
            _orient(image, ready, work, recent[ready % len(recent)])
            ready += 1
        padded.fill(0)
        for tap in range(0, 2 * size, 2):  # two rows a pass; the last tap has no weight
            one = recent[min(max(first + tap, 0), ready - 1) % len(recent)]
            two = recent[min(max(first + tap + 1, 0), ready - 1) % len(recent)]
            weight_one, weight_two = weights[tap], weights[tap + 1]
            for i in range(length):
                sums[i] += weight_one * one[i] + weight_two * two[i]
        for i in range(8 * reach):
            padded[i], sums[length + i] = sums[i & 7], sums[length - 8 + (i & 7)]
        for column in range(len(xs)):
            _blend(padded, xs[column], weights, 0, 2 * size - 1, cells, row * len(xs) + column)


@allocating_kernel
def describe(
    cells: Array,
    bin_rows: Array,
    bin_columns: Array,
    window: Array,
    faintest: float,
    root: bool,
    descriptors: Array,
    is_kept: Array,
) -> None:
    """Join 4 × 4 cells into a descriptor at each grid point that is kept.

    ``bin_rows`` and ``bin_columns`` give each grid row's and column's four cells. A point whose
    ``window``-weighted gradient is at most ``faintest`` is struck from ``is_kept``.
    """
    raw = np.empty(128, _f32)
    count = 0
    for y in range(len(bin_rows)):
        for x in range(len(bin_columns)):
            if not is_kept[y, x]:
                continue
            for j in range(4):
                for i in range(4):
                    cell = bin_rows[y, j] * cells.shape[1] + bin_columns[x, i]
                    _blend(cells, cell, window, 4 * j + i, 1, raw, 4 * j + i)
            energy = contrast = _f32(0)
            for i in range(len(raw)):
                energy += raw[i] * raw[i]
                contrast += raw[i]
            if contrast <= faintest:
                is_kept[y, x] = False
                continue
            cap, total = _CLIP * np.sqrt(energy), _f32(0)
            for i in range(len(raw)):
                clipped = raw[i] if raw[i] < cap else cap
                raw[i] = clipped if root else clipped * clipped
                total += raw[i]
            scale = _SCALE * _SCALE / total
            for i in range(len(raw)):
                entry = np.sqrt(raw[i] * scale) + _f32(0.5)
                descriptors[count, i] = np.int32(entry if entry < 255 else _f32(255))
            count += 1
