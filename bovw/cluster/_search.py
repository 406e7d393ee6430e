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

from bovw.cluster.panels import LARGEST, TILE, accumulate, lowest_except, score_tile, slots_within
from bovw.jit import helper, inlined, kernel
from bovw.schema import Array
from bovw.simd import (
    F32,
    I16,
    I32,
    I64,
    call,
    load,
    load_bytes,
    splat,
    unpack,
)

STRIDE = 64  # rows whose flags fit one integer; a block is a multiple of it
ROUNDED_NORM = 32_000  # of floats that are rounded to int16: no sum of products can pass 2³¹
FAINTEST = 1e-15  # a shorter row is rounded as one of this length would be
SAFE_SQUARE = 1e36  # past this squared norm, float32 scores could overflow

_ROUND_UP, _ROUND_DOWN = np.float32(1 + 2**-20), np.float32(1 - 2**-20)

Index = int | np.integer


class Packed(NamedTuple):
    """Centres laid out for the filter. A *slot* is a position in the panels."""

    centres: Array  # (centres, columns), exact: float64, or uint32 for bits
    order: Array  # (slots,) the centre in each slot
    slots: Array  # (centres,) the slot of each centre
    panels: Array  # (panels, words, panel width) uint32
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
    reach: Array  # (block,) the distance to the row's own centre
    former: Array  # (block,) its label
    in_doubt: Array  # (panels, block / STRIDE) a bit for each group and row


class Memory(NamedTuple):
    """What is known of the rows beforehand. Panels form groups of ``span``."""

    moved: Array  # (centres,) whether each has moved since an earlier search; empty if none
    # (blocks, groups, block). Less its group's drift, a bound is a floor on the row's distance to
    # the group's centres, its own centre aside. With no earlier search, a group is passed over
    # where its bound is positive, and one block may stand for all.
    bounds: Array
    drift: Array  # (groups,) how far, in all, the group's centres have moved
    span: int


@intrinsic
def _rows_within(_: Any, values: Any, limits: Any, start: Any, extra: Any) -> Any:
    """One bit for each of STRIDE positions from ``start``: is the value at most limit + extra?"""
    floats = ir.VectorType(F32, STRIDE)

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        values, limits, start, extra = unpack(context, b, signature, args)
        reach = b.fadd(load(b, limits, start, floats), splat(b, extra, STRIDE))
        return b.bitcast(b.fcmp_ordered("<=", load(b, values, start, floats), reach), I64)

    return types.int64(values, limits, start, types.float32), emit


@intrinsic
def _add_gap(_: Any, total: Any, x: Any, c: Any) -> Any:
    """Add one column's share of a squared distance: differing bits, or the squared difference."""
    is_whole = c in types.integer_domain
    result = types.int32 if is_whole else types.float64

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        total, x, centre = (
            context.cast(b, value, kind, result)
            for value, kind in zip(args, signature.args, strict=True)
        )
        if c == types.uint32:
            return b.add(total, b.ctpop(b.xor(x, centre)))
        add, subtract, multiply = (b.add, b.sub, b.mul) if is_whole else (b.fadd, b.fsub, b.fmul)
        difference = subtract(x, centre)
        return add(total, multiply(difference, difference))

    return result(total, x, c), emit


@intrinsic
def _head_start(_: Any, rows: Any, row: Any, centres: Any, centre: Any) -> Any:
    """For bytes, the columns that whole vectors cover and their share of the squared distance.

    Left to itself, LLVM widens bytes to 32 bits at once, which takes twice the instructions.
    """
    result, step = types.UniTuple(types.int32, 2), 32
    ints, shorts = ir.VectorType(I32, 8), ir.VectorType(I16, 16)

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        if signature.args[2].dtype != types.uint8:
            return context.make_tuple(b, result, [I32(0), I32(0)])
        rows, row, centres, centre = unpack(context, b, signature, args)
        columns, total = b.extract_value(rows.shape, 1), cgutils.alloca_once_value(b, ints(None))
        covered = b.and_(columns, I64(-step))
        with cgutils.for_range_slice(b, I64(0), covered, I64(step)) as (column, _):
            x, c = (
                load_bytes(b, array, b.add(b.mul(i, columns), column), step)
                for array, i in ((rows, row), (centres, centre))
            )
            high, low = (call(b, f"llvm.{end}.v32i8", x.type, x, c) for end in ("umax", "umin"))
            pairs = b.bitcast(b.sub(high, low), shorts)
            for half in (b.and_(pairs, shorts([255] * 16)), b.lshr(pairs, shorts([8] * 16))):
                gaps = b.bitcast(half, ints)
                b.store(accumulate(b, "int16", b.load(total), gaps, gaps), total)
        summed = call(b, "llvm.vector.reduce.add.v8i32", I32, b.load(total))
        return context.make_tuple(b, result, [b.trunc(covered, I32), summed])

    return result(rows, row, centres, centre), emit


@register_jitable
def _lower(a: float, b: float) -> float:
    return a if a < b else b  # one instruction, unlike min, which minds NaN


@register_jitable
def _higher(a: float, b: float) -> float:
    return a if a > b else b


@inlined
def _distance(rows: Array, row: Index, centres: Array, centre: Index) -> float:
    covered, total = _head_start(rows, row, centres, centre)
    for column in range(np.uint64(covered), np.uint64(rows.shape[1])):
        total = _add_gap(total, rows[row, column], centres[centre, column])
    return float(total)


@inlined
def _rank(labels: Array, distances: Array, row: Index, centre: Index, distance: float) -> None:
    """Put a centre in its place among a row's nearest, if it has one. Ties go to the lowest."""
    rank = last = labels.shape[1] - 1
    while rank >= 0 and (distance, centre) < (distances[row, rank], labels[row, rank]):
        if rank < last:
            labels[row, rank + 1] = labels[row, rank]
            distances[row, rank + 1] = distances[row, rank]
        labels[row, rank], distances[row, rank] = centre, distance
        rank -= 1


@kernel
def descend(
    rows: Array,
    centres: Array,
    starts: Array,
    children: Array,
    labels: Array,
    distances: Array,
    beam: Array,
    gaps: Array,
) -> None:
    """Fill ``labels`` and ``distances`` by a beam search of a `tree.Tree`, as wide as they are."""
    n_leaves, width = len(centres) - (len(starts) - 1), labels.shape[1]
    for row in range(len(rows)):
        for rank in range(width):
            labels[row, rank], distances[row, rank] = len(centres), np.inf
        labels[row, 0], n_branches = n_leaves, 1
        while n_branches:
            for rank in range(width):
                beam[rank], gaps[rank] = labels[row, rank], distances[row, rank]
                labels[row, rank], distances[row, rank] = len(centres), np.inf
            for rank in range(width):
                node = beam[rank]
                if node < n_leaves:
                    _rank(labels, distances, row, node, gaps[rank])
                elif node < len(centres):
                    for entry in range(starts[node - n_leaves], starts[node - n_leaves + 1]):
                        child = children[np.uint64(entry)]
                        distance = _distance(rows, row, centres, np.uint32(child))
                        if distance <= distances[row, width - 1]:
                            _rank(labels, distances, row, child, distance)
            n_branches = 0
            for rank in range(width):
                n_branches += n_leaves <= labels[row, rank] < len(centres)


@kernel
def measure_all(rows: Array, centres: Array, distances: Array) -> None:
    """Fill ``distances`` with every row's exact squared distance to every centre."""
    for row in range(len(rows)):
        for centre in range(len(centres)):
            distances[row, centre] = _distance(rows, row, centres, centre)


@helper
def _flag(values: Array, limits: Array, extra: np.float32, flags: Array) -> None:
    """Set the bit of each position whose value is at most limit + extra."""
    for stride in range(len(flags)):
        flags[stride] = _rows_within(values, limits, stride * STRIDE, extra)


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
def _prepare(rows: Array, count: int, packed: Packed, scratch: Scratch) -> None:
    """Turn the chosen rows into words, with the norm and the slack of each."""
    words, origin, slack = scratch.words, packed.origin, packed.slack
    columns = rows.shape[1]
    is_bits = packed.centres.itemsize == 4
    is_float = rows.itemsize >= 4 and not is_bits
    for i in range(count):
        row = np.uint64(scratch.chosen[i])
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
def _score(first: Index, stop: int, count: int, packed: Packed, scratch: Scratch) -> None:
    """Score the chosen rows against the panels from ``first`` up to ``stop``."""
    words, chosen = scratch.words, scratch.chosen
    for spare in range(count, count + TILE):
        chosen[spare] = chosen[count - 1]
    for panel in range(first, stop):
        centres, bias = packed.panels[panel], packed.bias[panel]
        scores, minima = scratch.scores[panel], scratch.minima[panel]
        for tile in range(0, count, TILE):
            score_tile(words, chosen[tile:], centres, bias, scratch.factors, scores, minima)


@helper
def _set_limits(
    distances: Array,
    relative: float,
    minima: Array,
    lowest: Array,
    norms: Array,
    slacks: Array,
    limits: Array,
) -> None:
    """Find, for each row, the highest score that one of its nearest centres can have."""
    last, block = len(lowest) - 1, len(limits)
    lowest.fill(np.inf)
    for panel in range(len(minima)):
        for rank in range(last, 0, -1):  # an insertion sort with no branch
            for row in range(block):
                offered = _higher(minima[panel, row], lowest[rank - 1, row])
                lowest[rank, row] = _lower(lowest[rank, row], offered)
        for row in range(block):
            lowest[0, row] = _lower(lowest[0, row], minima[panel, row])
    growth = 4 * np.float64(relative)
    stretch = 1 / (1 - growth)
    limits.fill(-np.inf)
    for row in range(len(distances)):
        norm, slack = np.float64(norms[row]), np.float64(slacks[row])
        farthest = (lowest[last, row] + slack + norm * (1 + growth)) * stretch
        limits[row] = min(min(farthest, distances[row, last]) - norm + slack, LARGEST)


@helper
def _decide(rows: Array, packed: Packed, scratch: Scratch, labels: Array, distances: Array) -> None:
    """Measure the centres that pass the filter; keep the nearest, lowest number first."""
    words, scores, limits, chosen = scratch.words, scratch.scores, scratch.limits, scratch.chosen
    centres, order = packed.centres, packed.order
    n_panels, block, width = scores.shape
    for panel in range(n_panels):
        _flag(scratch.minima[panel], limits, np.float32(0), scratch.flags)
        for i in range(_choose(scratch.flags, chosen)):
            row = np.int64(chosen[i])
            flags = slots_within(words, scores, panel * block + row, limits[row])
            while flags:
                centre = order[panel * width + trailing_zeros(flags)]
                flags &= flags - 1
                if centre != labels[row, 0]:
                    _rank(labels, distances, row, centre, _distance(rows, row, centres, centre))


@helper
def _leave_out_own(labels: Array, packed: Packed, scratch: Scratch) -> None:
    """Take each row's own centre out of the minimum of its panel."""
    words, scores, minima = scratch.words, scratch.scores, scratch.minima
    _, block, width = scores.shape
    for row in range(len(labels)):
        position = np.uint32(packed.slots[labels[row, 0]])
        panel, slot = position // np.uint32(width), position % np.uint32(width)
        if minima[panel, row] < np.inf:
            minima[panel, row] = lowest_except(words, scores, np.int64(panel) * block + row, slot)


@helper
def _raise_bounds(
    labels: Array, packed: Packed, scratch: Scratch, bounds: Array, drift: Array, span: int
) -> None:
    """Turn the scores of a block's rows into new floors, and forget the scores."""
    minima, norms, slacks, chosen = scratch.minima, scratch.norms, scratch.slacks, scratch.chosen
    n_panels, _, width = scratch.scores.shape
    for group in range(len(bounds)):
        first, stop = np.uint64(group * span), np.uint64(min((group + 1) * span, n_panels))
        for i in range(_choose(scratch.in_doubt[group], chosen)):
            scored, low = chosen[i], LARGEST
            for panel in range(first, stop):
                low, minima[panel, scored] = _lower(low, minima[panel, scored]), np.inf
            square = _higher(low + norms[scored] - slacks[scored], np.float32(0))
            bounds[group, scored] = (np.sqrt(square) + drift[group]) * _ROUND_DOWN
    for row in range(len(labels)):
        if labels[row, 0] != scratch.former[row]:  # the centre that it left now counts in its group
            group = packed.slots[scratch.former[row]] // (width * span)
            bound = (scratch.reach[row] * _ROUND_DOWN + drift[group]) * _ROUND_DOWN
            bounds[group, row] = _lower(bounds[group, row], bound)


@kernel
def assign(
    rows: Array, packed: Packed, scratch: Scratch, labels: Array, distances: Array, memory: Memory
) -> None:
    """Find each row's nearest centres, skipping the groups that cannot have come close enough.

    ``labels`` and ``distances`` are (rows, neighbours), nearest first. With no earlier search,
    they must start past the last centre and at infinity.
    """
    flags, in_doubt, reach, chosen = scratch.flags, scratch.in_doubt, scratch.reach, scratch.chosen
    moved, drift, span = memory.moved, memory.drift, memory.span
    remembers = len(moved) > 0
    for start in range(0, len(rows), len(reach)):
        part = slice(start, min(start + len(reach), len(rows)))
        block, own, gaps = rows[part], labels[part], distances[part]
        bounds = memory.bounds[min(start // len(reach), len(memory.bounds) - 1)]
        for row in range(len(block)):
            if remembers and moved[own[row, 0]]:
                gaps[row, 0] = _distance(block, row, packed.centres, own[row, 0])
            reach[row] = np.sqrt(gaps[row, 0]) * _ROUND_UP if remembers else 0
            scratch.former[row] = own[row, 0]
        for row in range(len(block), len(reach)):
            reach[row] = np.nan

        flags.fill(0)
        for group in range(len(bounds)):
            _flag(bounds[group], reach, drift[group], in_doubt[group])
            for stride in range(len(flags)):
                flags[stride] |= in_doubt[group, stride]
        count = _choose(flags, chosen)
        if not count:
            continue
        _prepare(block, count, packed, scratch)
        for group in range(len(bounds)):
            count = _choose(in_doubt[group], chosen)
            if count:
                stop = min((group + 1) * span, len(packed.panels))
                _score(group * span, stop, count, packed, scratch)
        _set_limits(
            gaps,
            packed.slack[2],
            scratch.minima,
            scratch.lowest,
            scratch.norms,
            scratch.slacks,
            scratch.limits,
        )
        _decide(block, packed, scratch, own, gaps)
        if remembers:
            _leave_out_own(own, packed, scratch)
            _raise_bounds(own, packed, scratch, bounds, drift, span)
        else:
            scratch.minima.fill(np.inf)
