"""Kernels that find each row's nearest centres: a fast filter, then an exact decision.

The filter scores a tile of rows against a *panel* of centres in vector registers, with rounded
centres. Its error is bounded, so only centres within that bound of the best score can be nearest,
and those few are measured in float64. The answer does not depend on the filter.

`docs/methods.md` derives the bounds.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, register_jitable

from bovw._core.schema import Array
from bovw._native.jit import helper, kernel
from bovw._native.simd import (
    AHEAD,
    F32,
    I64,
    higher,
    load,
    lower,
    prefetch,
    splat,
    store,
    unpack,
)
from bovw.neighbors.exact import Index, insert_neighbor, squared_distance
from bovw.neighbors.panels import (
    FAINTEST,
    LARGEST,
    ROUNDED_NORM,
    TILE,
    lowest_except,
    score_tile,
    slots_within,
)

STRIDE = 64  # rows whose flags fit one integer; a block is a multiple of it
SAFE_SQUARE = 1e36  # past this squared norm, float32 scores could overflow

_ROUND_UP, _ROUND_DOWN = np.float32(1 + 2**-20), np.float32(1 - 2**-20)


class Packed(NamedTuple):
    """Centres laid out for the filter. A *slot* is a position in the panels."""

    centres: Array  # (centres, columns), exact: float64, or uint32 for bits
    order: Array  # (slots,) the centre in each slot
    slots: Array  # (centres,) the slot of each centre
    panels: Array  # (panels, words, panel width) uint32; none, for centres too few to filter
    bias: Array  # (panels, panel width); infinite in unused slots
    factor: float  # score = bias + factor × product ≈ squared distance − squared norm
    origin: Array  # (columns,) norms are measured from here
    slack: Array  # a score is at most slack · (1, norm, norm²) too high
    element: Array  # empty, of the type that rows are turned into


class Scratch(NamedTuple):
    """Working memory for one block of rows."""

    words: Array  # (block, elements)
    scores: Array  # (panels, block, panel width)
    minima: Array  # (panels, block); infinite where a panel was skipped
    lowest: Array  # (neighbours, block)
    norms: Array  # (block,) squared
    slacks: Array  # (block,)
    factors: Array  # (block,) of the products: the packed one, times any unit of the row's own
    limits: Array  # (block,)
    flags: Array  # (block / STRIDE,) a bit a row
    chosen: Array  # (block + TILE,) row numbers
    active: Array  # (block,) the numbers of the rows that are active for any group
    former: Array  # (block,) the label that an active row had
    is_active: Array  # (panels, block / STRIDE) a bit for each group and row


class Bounds(NamedTuple):
    """Yinyang's bounds (Ding et al. 2015), from an earlier search. Panels form groups of ``span``.

    A row is *active* for a group whose lower bound, less its drift, is within the row's upper one.
    With no earlier search, upper bounds are zero, and one block of either may stand for all.
    """

    steps: Array  # (centres,) how far each has moved since an earlier search; empty if none
    upper: Array  # (blocks, block) on the distance to the row's own centre
    lower: Array  # (blocks, groups, block) once the drift is taken off, on that to the others
    drift: Array  # (groups,) how far, in all, the group's centres have moved
    span: int


@intrinsic
def _rows_within(_: Any, values: Any, limits: Any, start: Any, extra: Any) -> Any:
    """One bit for each of STRIDE positions from ``start``: is the value at most limit + extra?"""
    floats = ir.VectorType(F32, STRIDE)

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        values, limits, start, extra = unpack(context, b, signature, args)
        limit = b.fadd(load(b, limits, start, floats), splat(b, extra, STRIDE))
        return b.bitcast(b.fcmp_ordered("<=", load(b, values, start, floats), limit), I64)

    return types.int64(values, limits, start, types.float32), emit


@intrinsic
def _keep_lowest(_: Any, values: Any, start: Any, lowest: Any) -> Any:
    """Insert STRIDE values from ``start``, each into its own sorted column of ``lowest``."""
    floats = ir.VectorType(F32, STRIDE)

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        values, start, lowest = unpack(context, b, signature, args)
        carried = cgutils.alloca_once_value(b, load(b, values, start, floats))
        with cgutils.for_range(b, b.extract_value(lowest.shape, 0)) as rank:
            place = b.add(b.mul(rank.index, b.extract_value(lowest.shape, 1)), start)
            held, offered = load(b, lowest, place, floats), b.load(carried)
            store(b, lowest, place, lower(b, held, offered))
            b.store(higher(b, held, offered), carried)

    return types.void(values, start, lowest), emit


@register_jitable
def _lower(a: float, b: float) -> float:
    return a if a < b else b  # one instruction, unlike min, which minds NaN


@register_jitable
def _higher(a: float, b: float) -> float:
    return a if a > b else b


@helper
def _choose(flags: Array, chosen: Array) -> int:
    """List the positions whose bit is set, and count them."""
    count = 0
    for stride in range(len(flags)):
        bits = flags[stride]
        while bits:
            chosen[np.uint64(count)] = stride * STRIDE + trailing_zeros(bits)
            count += 1
            bits &= bits - 1
    return count


@helper
def _activate(lower_bounds: Array, upper_bounds: Array, drift: Array, scratch: Scratch) -> int:
    """Flag the rows that are active for each group, and choose those that are for any."""
    flags, is_active = scratch.flags, scratch.is_active
    for stride in range(len(flags)):
        flags[stride] = 0
    for group in range(len(lower_bounds)):
        for stride in range(len(flags)):
            bits = _rows_within(lower_bounds[group], upper_bounds, stride * STRIDE, drift[group])
            is_active[group, stride] = bits
            flags[stride] |= bits
    return _choose(flags, scratch.active)


@helper
def _prepare(rows: Array, count: int, packed: Packed, scratch: Scratch) -> None:
    """Turn the active rows into words, with the norm and the slack of each."""
    words, origin, slack = scratch.words, packed.origin, packed.slack
    columns = rows.shape[1]
    is_bits = packed.centres.itemsize == 4
    is_float = rows.itemsize >= 4 and not is_bits
    for i in range(count):
        row = np.uint64(scratch.active[i])
        norm, unit = np.float32(0), np.float32(1)
        for column in range(0 if is_bits else columns):
            offset = np.float32(rows[row, column] - origin[column])
            norm += offset * offset
            if is_float and words.itemsize == 4:
                words[row, column] = offset
        if not is_float:
            for column in range(columns):
                words[row, column] = rows[row, column]
        elif words.itemsize == 2 and norm < SAFE_SQUARE:
            unit = _higher(np.sqrt(norm), np.float32(FAINTEST)) / np.float32(ROUNDED_NORM)
            steps = np.float32(1) / unit
            for column in range(columns):
                offset = np.float32(rows[row, column] - origin[column])
                words[row, column] = np.int32(np.rint(offset * steps))
        scratch.factors[row] = packed.factor * unit
        if norm < SAFE_SQUARE:
            scratch.norms[row] = norm
            scratch.slacks[row] = slack[0] + slack[1] * np.sqrt(norm) + slack[2] * norm
        else:  # the filter passes every centre
            for column in range(columns):
                words[row, column] = 0
            scratch.norms[row], scratch.slacks[row] = 0, np.inf


@helper
def _score(n_groups: int, span: int, packed: Packed, scratch: Scratch) -> None:
    """Score each group's panels against the rows that are active for it."""
    words, chosen, is_active = scratch.words, scratch.chosen, scratch.is_active
    for rank in range(len(scratch.lowest)):
        for row in range(len(scratch.limits)):
            scratch.lowest[rank, row] = np.inf
    for group in range(n_groups):
        count = _choose(is_active[group], chosen)
        if not count:
            continue
        for spare in range(count, count + TILE):
            chosen[spare] = chosen[count - 1]
        for panel in range(group * span, min((group + 1) * span, len(packed.panels))):
            centres, bias = packed.panels[panel], packed.bias[panel]
            scores, minima = scratch.scores[panel], scratch.minima[panel]
            for tile in range(0, count, TILE):
                score_tile(words, chosen[tile:], centres, bias, scratch.factors, scores, minima)
            for stride in range(is_active.shape[1]):
                _keep_lowest(minima, stride * STRIDE, scratch.lowest)


@helper
def _set_limits(distances: Array, relative: float, scratch: Scratch) -> None:
    """Find, for each row, the highest score that one of its nearest centres can have."""
    last, growth = len(scratch.lowest) - 1, 4 * np.float64(relative)
    stretch = 1 / (1 - growth)
    for row in range(len(distances)):
        norm, slack = np.float64(scratch.norms[row]), np.float64(scratch.slacks[row])
        farthest = (scratch.lowest[last, row] + slack + norm * (1 + growth)) * stretch
        scratch.limits[row] = _lower(_lower(farthest, distances[row, last]) - norm + slack, LARGEST)


@helper
def _decide(rows: Array, packed: Packed, scratch: Scratch, labels: Array, distances: Array) -> None:
    """Measure the centres that pass the filter; keep the nearest, lowest number first."""
    words, scores, limits, chosen = scratch.words, scratch.scores, scratch.limits, scratch.chosen
    centres, order, flags = packed.centres, packed.order, scratch.flags
    n_panels, block, width = scores.shape
    for panel in range(n_panels):
        minima = scratch.minima[panel]
        for stride in range(len(flags)):
            flags[stride] = _rows_within(minima, limits, stride * STRIDE, np.float32(0))
        for i in range(_choose(flags, chosen)):
            row = chosen[i]
            slots = slots_within(words, scores, panel * block + np.int64(row), limits[row])
            while slots:
                centre = np.uint32(order[np.uint64(panel * width + trailing_zeros(slots))])
                slots &= slots - 1
                if centre != labels[row, 0]:
                    insert_neighbor(
                        labels, distances, row, centre, squared_distance(rows, row, centres, centre)
                    )


@helper
def _leave_out_own(labels: Array, count: Index, packed: Packed, scratch: Scratch) -> None:
    """Take the own centre of each active row out of the minimum of its panel."""
    minima, (_, block, width) = scratch.minima, scratch.scores.shape
    shift = trailing_zeros(width)
    for i in range(count):
        row = scratch.active[i]
        position = np.int64(packed.slots[np.uint32(labels[row, 0])])
        panel, slot = position >> shift, position & width - 1
        low = lowest_except(scratch.words, scratch.scores, panel * block + np.int64(row), slot)
        is_scored = minima[np.uint64(panel), row] < np.inf
        minima[np.uint64(panel), row] = low if is_scored else np.inf


@helper
def _tighten(
    labels: Array,
    distances: Array,
    count: int,
    upper_bounds: Array,
    lower_bounds: Array,
    bounds: Bounds,
    packed: Packed,
    scratch: Scratch,
) -> None:
    """Turn the scores of the active rows into new bounds, and forget the scores.

    ``scratch.active`` is left with only the rows that changed their label.
    """
    minima, norms, slacks, chosen = scratch.minima, scratch.norms, scratch.slacks, scratch.chosen
    (n_panels, _, width), drift, span = scratch.scores.shape, bounds.drift, bounds.span
    n_moved = np.int64(0)
    for i in range(count):  # with no branch: a row that stays is written over
        row = scratch.active[np.uint64(n_moved)] = scratch.active[i]
        n_moved += labels[row, 0] != scratch.former[row]
    _leave_out_own(labels, n_moved, packed, scratch)
    for group in range(len(lower_bounds)):
        first, stop = np.uint64(group * span), np.uint64(min((group + 1) * span, n_panels))
        for i in range(_choose(scratch.is_active[group], chosen)):
            scored, least = chosen[i], LARGEST
            for each in range(first, stop):
                least, minima[each, scored] = _lower(least, minima[each, scored]), np.inf
            square = _higher(least + norms[scored] - slacks[scored], np.float32(0))
            lower_bounds[group, scored] = (np.sqrt(square) + drift[group]) * _ROUND_DOWN
    for i in range(n_moved):  # the centre that a row has left now counts in its group
        row = scratch.active[i]
        left = np.uint32(packed.slots[scratch.former[row]]) // np.uint32(width * span)
        bound = (upper_bounds[row] * _ROUND_DOWN * _ROUND_DOWN + drift[left]) * _ROUND_DOWN
        lower_bounds[left, row] = _lower(lower_bounds[left, row], bound)
        upper_bounds[row] = np.sqrt(distances[row, 0]) * _ROUND_UP


@helper
def _measure_few(
    rows: Array,
    count: int,
    packed: Packed,
    scratch: Scratch,
    labels: Array,
    distances: Array,
    upper_bounds: Array,
    lower_bounds: Array,
    bounds: Bounds,
) -> None:
    """Measure the active rows against all the centres, which form one group."""
    for i in range(count):
        row, second = scratch.active[i], np.inf
        own = labels[row, 0]
        for number in range(len(packed.centres)):
            centre = np.uint32(number)
            if centre != own:
                distance = squared_distance(rows, row, packed.centres, centre)
                second = _lower(second, _higher(distance, distances[row, 0]))
                insert_neighbor(labels, distances, row, centre, distance)
        if len(bounds.steps):
            upper_bounds[row] = np.sqrt(distances[row, 0]) * _ROUND_UP
            lower_bounds[row] = (np.sqrt(second) + bounds.drift[0]) * _ROUND_DOWN


@kernel
def assign(
    rows: Array, packed: Packed, scratch: Scratch, labels: Array, distances: Array, bounds: Bounds
) -> None:
    """Find each row's nearest centres, skipping the groups that cannot have come close enough.

    ``labels`` and ``distances`` are (rows, neighbours), nearest first. With no earlier search, they
    must start past the last centre and at infinity. After one, a row that was never active keeps
    its label, and its distance is out of date.
    """
    steps, drift, length = bounds.steps, bounds.drift, len(scratch.limits)
    for start in range(0, len(rows), length):
        part = slice(start, min(start + length, len(rows)))
        block, own, gaps = rows[part], labels[part], distances[part]
        upper_bounds = bounds.upper[min(start // length, len(bounds.upper) - 1)]
        lower_bounds = bounds.lower[min(start // length, len(bounds.lower) - 1)]
        for row in range(len(block), length):
            upper_bounds[row] = np.nan
        if len(steps):
            for row in range(len(block)):
                upper_bounds[row] = (upper_bounds[row] + steps[np.uint32(own[row, 0])]) * _ROUND_UP
            count = _activate(lower_bounds, upper_bounds, drift, scratch)
            for i in range(count):
                prefetch(block, scratch.active[min(i + AHEAD, count - 1)])
                active = scratch.active[i]
                label = scratch.former[active] = np.uint32(own[active, 0])
                gap = gaps[active, 0] = squared_distance(block, active, packed.centres, label)
                upper_bounds[active] = np.sqrt(gap) * _ROUND_UP
        count = _activate(lower_bounds, upper_bounds, drift, scratch)
        if not count:
            continue
        if not len(packed.panels):
            _measure_few(
                block, count, packed, scratch, own, gaps, upper_bounds, lower_bounds[0], bounds
            )
            continue
        _prepare(block, count, packed, scratch)
        _score(len(lower_bounds), bounds.span, packed, scratch)
        _set_limits(gaps, packed.slack[2], scratch)
        _leave_out_own(own, count if len(steps) else 0, packed, scratch)
        _decide(block, packed, scratch, own, gaps)
        if len(steps):
            _tighten(own, gaps, count, upper_bounds, lower_bounds, bounds, packed, scratch)
        else:
            for panel in range(len(scratch.minima)):
                for row in range(length):
                    scratch.minima[panel, row] = np.inf
