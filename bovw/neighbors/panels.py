"""The product of a few rows with a *panel* of vectors, which stays in vector registers.

It serves the search for centres, the mixture and the projection. A row is read as 32-bit *words*,
and the type of its elements picks the instruction:

    uint8    four bytes a word     vpdpbusd (AVX-512 VNNI)
    int16    two numbers a word    multiply and add pairs, which LLVM maps to any processor
    float32  one number a word     fused multiply-add
    uint32   32 bits a word        exclusive or, then population count
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from bovw._core.schema import Array
from bovw._native.jit import cpu_has, inlined
from bovw._native.simd import (
    F32,
    I8,
    I16,
    I32,
    I64,
    call,
    load,
    lower,
    lowest,
    multiply_add,
    shuffle,
    splat,
    store,
    unpack,
)

TILE = 6  # rows scored together: 6 × 2 accumulators fit AVX2's 16 registers
VECTORS = 2  # a panel is this many vectors wide
ROUNDED_NORM = 32_000  # of floats that are rounded to int16: no sum of products can pass 2³¹
FAINTEST = 1e-15  # a shorter vector is rounded as one of this length would be
LARGEST = np.float32(np.finfo(np.float32).max)


class Tile(NamedTuple):
    """Working memory for `score_panels`."""

    words: Array  # (TILE, elements) the rows, which the caller fills in
    scores: Array  # (TILE, panels × width)
    minima: Array  # (panels, TILE)
    factors: Array  # (TILE,) of each row's products
    numbers: Array  # (TILE,) from 0


def tile_for(panels: Array, element: Any, factor: float = 1.0) -> Tile:
    n_panels, n_words, width = panels.shape
    return Tile(
        words=np.zeros((TILE, n_words), np.uint32).view(element),
        scores=np.empty((TILE, n_panels * width), np.float32),
        minima=np.empty((n_panels, TILE), np.float32),
        factors=np.full(TILE, factor, np.float32),
        numbers=np.arange(TILE, dtype=np.uint32),
    )


def byte_element() -> str:
    """The element type in which this processor multiplies bytes fastest."""
    return "uint8" if cpu_has("avx512vnni") else "int16"


def width_for(element: str) -> int:
    """The vectors in a panel, for rows of this element type."""
    return VECTORS * (16 if element == "uint8" or cpu_has("avx512f") else 8)


def lay_out(
    vectors: Array, bias: Array, width: int, slots: Array | None = None
) -> tuple[Array, Array]:
    """Vectors as (panels, words, width), and their bias, which is infinite in unused slots."""
    n_panels, words = -(-len(vectors) // width), padded(vectors, vectors.dtype).view(np.uint32)
    panel, slot = np.divmod(np.arange(len(vectors)) if slots is None else slots, width)
    panels = aligned((n_panels, words.shape[1], width), np.uint32)
    slot_bias, panels[-1] = np.full((n_panels, width), np.inf, np.float32), 0
    panels[panel, :, slot], slot_bias[panel, slot] = words, bias
    return panels, slot_bias


def rounded_for_bytes(vectors: Array, stored: type) -> tuple[Array, float]:
    """Whole multiples of a unit, and that unit. No sum of products with bytes can pass 2³¹."""
    top = min(np.iinfo(stored).max, (2**31 - 1) // (255 * vectors.shape[1]))
    unit = max(float(vectors.max()), -float(vectors.min()), 1e-6) / top
    return np.rint(vectors / unit).astype(stored), unit


def padded(matrix: Array, dtype: Any) -> Array:
    """The matrix as ``dtype``, with zero columns up to a whole number of 32-bit words."""
    converted: Array = np.ascontiguousarray(matrix, dtype)
    missing = -matrix.shape[1] % (4 // converted.itemsize)
    return np.pad(converted, ((0, 0), (0, missing))) if missing else converted


def aligned(shape: tuple[int, int, int], dtype: type) -> Array:
    """An empty array of 32-bit elements that starts on a cache line."""
    size = shape[0] * shape[1] * shape[2]
    if not size:
        return np.empty(shape, dtype)
    buffer: Array = np.empty(size + 16, dtype)
    start = -buffer.__array_interface__["data"][0] % 64 // 4
    return buffer[start : start + size].reshape(shape)


def accumulate(b: Any, element: str, total: Any, row: Any, centres: Any) -> Any:
    """Add to each lane of ``total`` the product of one row word and one centre word."""
    lanes = total.type.count
    if element == "uint32":
        differing = call(b, f"llvm.ctpop.v{lanes}i32", total.type, b.xor(row, centres))
        return b.add(total, differing)
    if element == "float32":
        x, c = (b.bitcast(vector, total.type) for vector in (row, centres))
        return multiply_add(b, x, c, total)

    share, narrow = (4, I8) if element == "uint8" else (2, I16)
    x, c = (b.bitcast(vector, ir.VectorType(narrow, lanes * share)) for vector in (row, centres))
    if element == "uint8" and cpu_has("avx512vnni"):
        return call(b, "llvm.x86.avx512.vpdpbusd.512", total.type, total, x, c)
    # Spelled out, the same sum runs anywhere: for uint8 that is how other processors test it.
    wide = ir.VectorType(I32, lanes * share)
    products = b.mul(b.zext(x, wide) if element == "uint8" else b.sext(x, wide), b.sext(c, wide))
    word_sum = shuffle(b, products, range(0, wide.count, share))
    for part in range(1, share):
        word_sum = b.add(word_sum, shuffle(b, products, range(part, wide.count, share)))
    return b.add(total, word_sum)


@intrinsic
def score_tile(
    _: Any, words: Any, rows: Any, panel: Any, bias: Any, factors: Any, scores: Any, minima: Any
) -> Any:
    """Set ``scores`` to bias + factor × product for the first TILE of ``rows``, and ``minima``.

    A second row of ``bias``, if it has rows, holds a further factor for each slot.
    """
    element, is_scaled = str(words.dtype), bias.ndim == 2
    lanes = width_for(element) // VECTORS
    ints, floats = ir.VectorType(I32, lanes), ir.VectorType(F32, lanes)
    zero = (floats if element == "float32" else ints)(None)

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        words, rows, panel, bias, factors, scores, minima = unpack(context, b, signature, args)
        length, width = b.extract_value(panel.shape, 0), I64(VECTORS * lanes)
        pitch = b.lshr(b.extract_value(scores.strides, 0), I64(2))
        offsets = [I64(vector * lanes) for vector in range(VECTORS)]
        tile = [b.zext(load(b, rows, I64(i), I32), I64) for i in range(TILE)]
        sums = [[cgutils.alloca_once_value(b, zero) for _ in offsets] for _ in tile]

        with cgutils.for_range(b, length) as word:
            start = b.mul(word.index, width)
            centres = [load(b, panel, b.add(start, offset), ints) for offset in offsets]
            for row, totals in zip(tile, sums, strict=True):
                x = splat(b, load(b, words, b.add(b.mul(row, length), word.index), I32), lanes)
                for total, c in zip(totals, centres, strict=True):
                    b.store(accumulate(b, element, b.load(total), x, c), total)

        for row, totals in zip(tile, sums, strict=True):
            low, scale = None, splat(b, load(b, factors, row, F32), lanes)
            for total, offset in zip(totals, offsets, strict=True):
                product = b.load(total) if element == "float32" else b.sitofp(b.load(total), floats)
                if is_scaled:
                    product = b.fmul(product, load(b, bias, b.add(width, offset), floats))
                score = multiply_add(b, product, scale, load(b, bias, offset, floats))
                store(b, scores, b.add(b.mul(row, pitch), offset), score)
                low = lower(b, low, score) if low else score
            store(b, minima, row, lowest(b, low))

    return types.void(words, rows, panel, bias, factors, scores, minima), emit


@intrinsic
def slots_within(_: Any, words: Any, scores: Any, entry: Any, limit: Any) -> Any:
    """One bit for each slot of the ``entry``-th panel of scores: is it at most ``limit``?"""
    width = width_for(str(words.dtype))

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        _, scores, entry, limit = unpack(context, b, signature, args)
        panel = load(b, scores, b.mul(entry, I64(width)), ir.VectorType(F32, width))
        flags = b.fcmp_ordered("<=", panel, splat(b, limit, width))
        return b.zext(b.bitcast(flags, ir.IntType(width)), I64)

    return types.int64(words, scores, entry, types.float32), emit


@intrinsic
def lowest_except(_: Any, words: Any, scores: Any, entry: Any, slot: Any) -> Any:
    """The lowest of the ``entry``-th panel of scores, leaving out one slot."""
    width = width_for(str(words.dtype))
    floats = ir.VectorType(F32, width)

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        _, scores, entry, slot = unpack(context, b, signature, args)
        positions = ir.VectorType(I32, width)(list(range(width)))
        is_left_out = b.icmp_signed("==", positions, splat(b, b.trunc(slot, I32), width))
        panel = load(b, scores, b.mul(entry, I64(width)), floats)
        return lowest(b, b.select(is_left_out, floats([float("inf")] * width), panel))

    return types.float32(words, scores, entry, slot), emit


@inlined
def score_panels(panels: Array, bias: Array, tile: Tile) -> None:
    """Score a tile's rows against all the panels."""
    for panel in range(len(panels)):
        scores, minima = tile.scores[:, panel * panels.shape[2] :], tile.minima[panel]
        score_tile(
            tile.words, tile.numbers, panels[panel], bias[panel], tile.factors, scores, minima
        )
