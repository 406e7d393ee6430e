"""Kernels that measure a row against a centre exactly, and keep the nearest in order."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from bovw._core.schema import Array
from bovw._native.jit import inlined, kernel
from bovw._native.simd import (
    I16,
    I32,
    I64,
    call,
    load_bytes,
    unpack,
)
from bovw.neighbors.panels import (
    accumulate,
)

type Index = int | np.integer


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


@inlined
def squared_distance(rows: Array, row: Index, centres: Array, centre: Index) -> float:
    covered, total = _head_start(rows, row, centres, centre)
    for column in range(np.uint64(covered), np.uint64(rows.shape[1])):
        total = _add_gap(total, rows[row, column], centres[centre, column])
    return float(total)


@inlined
def insert_neighbor(
    labels: Array, distances: Array, row: Index, centre: Index, distance: float
) -> None:
    """Put a centre in its place among a row's nearest, if it has one. Ties go to the lowest."""
    rank = last = labels.shape[1] - 1
    while rank >= 0 and (distance, centre) < (distances[row, rank], labels[row, rank]):
        if rank < last:
            labels[row, rank + 1] = labels[row, rank]
            distances[row, rank + 1] = distances[row, rank]
        labels[row, rank], distances[row, rank] = centre, distance
        rank -= 1


@kernel
def measure_all(rows: Array, centres: Array, distances: Array) -> None:
    """Fill ``distances`` with every row's exact squared distance to every centre."""
    for row in range(len(rows)):
        for centre in range(len(centres)):
            distances[row, centre] = squared_distance(rows, row, centres, centre)
