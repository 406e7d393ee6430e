"""Small pieces of LLVM IR for numba intrinsics. ``b`` is the builder throughout."""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

I8, I16, I32, I64 = map(ir.IntType, (8, 16, 32, 64))
F32 = ir.FloatType()
_NO_NAN = "nnan", "nsz"

AHEAD = 8  # how many scattered rows before its use a row is worth prefetching
_LINE, _PREFETCHED = 64, 512  # in bytes; along a longer row, the processor takes over


@intrinsic
def prefetch(_: Any, rows: Any, row: Any) -> Any:
    """Start to bring a row of a matrix into the cache."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        rows, row = unpack(context, b, signature, args)
        length, data = b.extract_value(rows.strides, 0), b.bitcast(rows.data, I8.as_pointer())
        stop = call(b, "llvm.smin.i64", I64, length, I64(_PREFETCHED))
        with cgutils.for_range_slice(b, I64(0), stop, I64(_LINE)) as (offset, _):
            address = b.gep(data, [b.add(b.mul(row, length), offset)])
            call(b, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))

    return types.void(rows, row), emit


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return bits(bits), lambda context, b, signature, args: b.ctpop(args[0])


def unpack(context: Any, b: Any, signature: Any, args: Any) -> list[Any]:
    """An intrinsic's arguments, with arrays opened up and integers widened to 64 bits."""
    return [
        context.make_array(kind)(context, b, value)
        if isinstance(kind, types.Array)
        else context.cast(b, value, kind, types.int64 if kind in types.integer_domain else kind)
        for kind, value in zip(signature.args, args, strict=True)
    ]


def call(b: Any, name: str, returns: Any, *args: Any, **options: Any) -> Any:
    signature = ir.FunctionType(returns, [arg.type for arg in args])
    return b.call(cgutils.get_or_insert_function(b.module, signature, name), args, **options)


def shuffle(b: Any, vector: Any, positions: Iterable[int]) -> Any:
    indices = list(positions)
    return b.shuffle_vector(vector, vector, ir.VectorType(I32, len(indices))(indices))


def splat(b: Any, value: Any, lanes: int) -> Any:
    vector = b.insert_element(ir.VectorType(value.type, lanes)(None), value, I32(0))
    return shuffle(b, vector, [0] * lanes)


def multiply_add(b: Any, left: Any, right: Any, total: Any) -> Any:
    return call(b, f"llvm.fmuladd.v{total.type.count}f32", total.type, left, right, total)


def lower(b: Any, left: Any, right: Any) -> Any:
    """Of floats that are not NaN. LLVM would turn a stored select into a slow masked store."""
    return call(b, f"llvm.minnum.v{left.type.count}f32", left.type, left, right, fastmath=_NO_NAN)


def higher(b: Any, left: Any, right: Any) -> Any:
    return call(b, f"llvm.maxnum.v{left.type.count}f32", left.type, left, right, fastmath=_NO_NAN)


def lowest(b: Any, vector: Any) -> Any:
    name = f"llvm.vector.reduce.fmin.v{vector.type.count}f32"
    return call(b, name, F32, vector, fastmath=_NO_NAN)


def magnitude(b: Any, vector: Any) -> Any:
    return call(b, f"llvm.fabs.v{vector.type.count}f32", vector.type, vector)


def load(b: Any, array: Any, word: Any, what: Any) -> Any:
    """Read a ``what`` from a contiguous array, ``word`` 32-bit words after its start."""
    return b.load(_address(b, array, word, what), align=4)


def load_bytes(b: Any, array: Any, start: Any, count: int) -> Any:
    pointer = b.bitcast(b.gep(array.data, [start]), ir.VectorType(I8, count).as_pointer())
    return b.load(pointer, align=1)


def store(b: Any, array: Any, word: Any, value: Any) -> None:
    b.store(value, _address(b, array, word, value.type), align=4)


def _address(b: Any, array: Any, word: Any, pointee: Any) -> Any:
    return b.bitcast(b.gep(b.bitcast(array.data, I32.as_pointer()), [word]), pointee.as_pointer())
