"""Small pieces of LLVM IR for numba intrinsics. ``b`` is the builder throughout.

numba's cache does not notice an edit to this file: clear ``__pycache__`` after one.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

I8, I16, I32, I64 = map(ir.IntType, (8, 16, 32, 64))
F32 = ir.FloatType()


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
