"""How hot loops are compiled, and for which processor."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import codegen, config, event
from numpy.typing import NDArray

from bovw._native.cache import KernelCache

# Sums may be reordered so that they vectorise, but infinities keep their meaning.
_ARITHMETIC = {"reassoc", "contract", "nsz"}
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Counting references to arrays, and a way in from Python, are most of the time to compile.
_LEAN = {"_nrt": False}
_HELPER = _LEAN | {"no_cpython_wrapper": True, "fastmath": _ARITHMETIC}


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a serial loop that releases the GIL. It makes no array and checks no index."""
    return _cached(function, fastmath=_ARITHMETIC, **_LEAN)


def allocating_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a kernel that makes arrays of its own."""
    return _cached(function, fastmath=_ARITHMETIC)


def ordered_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a kernel whose arithmetic happens exactly as written."""
    return _cached(function, fastmath=False, **_LEAN)


def helper[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a loop that only kernels call, and that is cached as part of them."""
    return numba.njit(function, **_HELPER, **_OPTIONS)


def inlined[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a helper into each of its callers: passing arrays would cost more than it does."""
    return numba.njit(function, forceinline=True, **_HELPER, **_OPTIONS)


def ordered_helper[Function: Callable[..., object]](function: Function) -> Function:
    """Compile an inlined helper whose arithmetic happens exactly as written."""
    return numba.njit(function, forceinline=True, **_HELPER | {"fastmath": False}, **_OPTIONS)


def _cached[Function: Callable[..., object]](function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(function, **options, **_OPTIONS)
    dispatcher._cache = KernelCache(function, options | _OPTIONS)
    return dispatcher


@contextmanager
def announcing(say: Callable[[], None]) -> Iterator[None]:
    """Call ``say`` when the enclosed work first has to compile."""
    once = cache(say)

    class Listener(event.Listener):
        def on_start(self, _: object) -> None:
            once()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """numba compiles again for arrays that cannot be written; given only those, just once."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


@cache
def cpu_has(feature: str) -> bool:
    """Whether kernels may use an instruction set, by LLVM's name for it."""
    features = config.CPU_FEATURES
    if features is None:
        features = codegen.get_host_cpu_features()
    return f"+{feature}" in features.split(",")


def byte_path() -> str:
    """The name of the code path that compares byte descriptors on this machine."""
    if cpu_has("avx512vnni"):
        return "AVX-512 VNNI"
    return "portable, compiled for AVX2" if cpu_has("avx2") else "portable"
