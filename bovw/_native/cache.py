"""Compiled kernels, kept on disk for as long as all that went into them stays the same.

numba's own cache looks only at the kernel's file, trusts what it reads, and lets two processes
give one name to different kernels. Here each variant of a kernel has one file, in numba's folder,
which starts with a checksum of its contents and of the kernel's ingredients. A file that is stale,
damaged or half written fails that check, and is compiled again.
"""

import hashlib
import inspect
import linecache
import pickle
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, serialize, types
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

from bovw._core.errors import BovwWarning

_TOOLS = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(caching.NullCache):
    """The cache of one kernel. It touches no file until the kernel is first called."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._function, self._options = function, options
        self._source = Path(function.__code__.co_filename)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        if self._store is None:
            return None
        try:
            content = self._path(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != self._checksum(sig, payload):
            return None
        return self._store.rebuild(target_context, pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if self._store is None or not self._store.check_cachable(cres):
            return
        path, payload = self._path(sig, cres.codegen), serialize.dumps(self._store.reduce(cres))
        with suppress(OSError):
            self._store.locator.ensure_cache_path()
            path.unlink(missing_ok=True)  # it may be another user's
            path.write_bytes(self._checksum(sig, payload) + payload)
        for other in path.parent.glob("*.nb[ci]"):
            with suppress(OSError):
                if self._is_outdated(other.name):
                    other.unlink()

    @cached_property
    def _store(self) -> Any:
        """numba's choice of a folder, and its way to serialise a kernel."""
        try:
            return caching.CompileResultCacheImpl(self._function)
        except RuntimeError:  # neither the package nor the user's cache folder can be written
            problem = "compiled code cannot be kept, so each run is slow to start"
            warnings.warn(f"{problem}; set NUMBA_CACHE_DIR", BovwWarning, stacklevel=1)
            return None

    @cached_property
    def _prefix(self) -> str:
        """How the names start of all the files that this version of the module makes."""
        return f"{self._source.stem}.{_digest(self._store.locator.get_source_stamp())}."

    def _path(self, sig: Any, codegen: Any) -> Path:
        variant = _digest((self._store.filename_base, sig, codegen.magic_tuple()))
        return Path(self._store.locator.get_cache_path(), f"{self._prefix}{variant}.nbc")

    def _checksum(self, sig: Any, payload: bytes) -> bytes:
        packages = {"bovw", self._function.__module__.partition(".")[0]}
        ingredients = _describe((_TOOLS, self._function, self._options, sig), packages, set())
        return hashlib.sha256("\0".join(ingredients).encode() + payload).digest()

    def _is_outdated(self, name: str) -> bool:
        """Whether a file is from an earlier version of this module, or from one that is gone."""
        module = self._source.with_stem(name.partition(".")[0])
        if module == self._source:
            return not name.startswith(self._prefix)
        return self._source.exists() and not module.exists()  # a frozen program has no sources


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _describe(value: Any, packages: set[str], seen: set[object]) -> Iterator[str]:
    """Text that changes with a value, and with whatever in ``packages`` its code can reach.

    It goes by the code in memory, which an upgrade under a running process leaves as it was.
    """
    parts: Any = ()
    match value:
        case Dispatcher():
            parts = value.py_func, value.targetoptions, value.locals
        case _Intrinsic():
            parts = (value._defn,)
        case types.BaseTuple():
            parts = getattr(value, "instance_class", None), *value.types
        case types.Type():
            yield str(value)
        case CodeType():
            yield repr((value.co_code, value.co_names, value.co_varnames))
            parts = value.co_consts
        case tuple() | list():
            yield str(len(value))
            parts = value
        case dict():
            parts = value.items()
        case set() | frozenset():
            parts = sorted(value, key=repr)
        case np.ndarray():
            yield repr((value.dtype, value.shape, value.tobytes()))
        case ModuleType():
            yield value.__name__
        case _ if hasattr(value, "__qualname__"):
            value, module = inspect.unwrap(value), getattr(value, "__module__", None) or ""
            yield f"{module}.{value.__qualname__} {getattr(value, '_fields', '')}"
            is_ours = isinstance(value, FunctionType) and module.partition(".")[0] in packages
            if is_ours and value not in seen:
                seen.add(value)
                parts = value.__code__, value.__defaults__, *_references(value, packages)
                if (file := value.__code__.co_filename) not in seen:  # for what no name leads to
                    seen.add(file)
                    yield "".join(linecache.getlines(file))
        case _:
            yield repr(value)
    for part in parts:
        yield from _describe(part, packages, seen)


def _references(function: FunctionType, packages: set[str]) -> list[object]:
    """What a function may name: in its closure, among its globals, or in a module of ours."""
    found = [cell.cell_contents for cell in function.__closure__ or ()]
    names, scopes = list(_names(function.__code__)), [function.__globals__]
    for scope in scopes:
        for value in (scope[name] for name in names if name in scope):
            value = value.resolve() if isinstance(value, LazyImportType) else value
            found.append(value)
            is_ours = isinstance(value, ModuleType) and value.__name__.partition(".")[0] in packages
            if is_ours and all(vars(value) is not each for each in scopes):
                scopes.append(vars(value))
    return found


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
