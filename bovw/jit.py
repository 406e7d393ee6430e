"""How hot loops are compiled, and for which processor."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import codegen, config
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., object])

# Sums may be reordered so that they vectorise, but infinities keep their meaning.
_ARITHMETIC = {"reassoc", "contract", "nsz"}
_OPTIONS = {"nogil": True, "cache": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a serial loop that releases the GIL. It checks no index: its caller must.

    numba's cache misses an edit to a callee in another file, so kernels that call each other
    share a file.
    """
    return numba.njit(function, fastmath=_ARITHMETIC, **_OPTIONS)


def inlined(function: Function) -> Function:
    """Compile a kernel's helper into each of its callers: passing arrays costs more than it."""
    return numba.njit(function, fastmath=_ARITHMETIC, forceinline=True, error_model="numpy")


def ordered_kernel(function: Function) -> Function:
    """Compile a kernel whose arithmetic must happen exactly as it is written."""
    return numba.njit(function, fastmath=False, **_OPTIONS)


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
