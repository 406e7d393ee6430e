"""Arrays that are read, as they are needed, from a file that others can write to.

A map of such a file changes under its reader, and ends the process once the file is cut short.
A read just fails, and gives a copy that can be checked before it is used.
"""

import math
import os
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numba import types

from bovw._core.errors import BovwError, require
from bovw._core.schema import Array
from bovw._native.jit import kernel

# Windows replaces no file that is open, and cuts none short while it is mapped.
_OPENS_FOR_EACH_READ = os.name == "nt"
_LONGEST_READ = 1 << 30
_LANDMARK = slice(128, 1 << 14)  # bytes that only another file has otherwise
_pread = types.ExternalFunction("pread", types.intp(types.intc, types.intp, types.intp, types.intp))


class OpenFile:
    """A file as it was when opened. Any thread may read it, and so may a forked process.

    One that ``may_grow`` is the same for as long as its header is.
    """

    def __init__(self, path: Path, may_grow: bool = False) -> None:
        self.path, self._may_grow, self._descriptor = path.absolute(), may_grow, -1
        if _OPENS_FOR_EACH_READ:
            self._status = path.stat()
        else:  # which outlives a rename over the file, as an update makes
            self._descriptor = os.open(path, os.O_RDONLY)
            weakref.finalize(self, os.close, self._descriptor)
            self._status = os.fstat(self._descriptor)
        self._landmark = self._landmark_in(self._descriptor) if may_grow else b""

    @property
    def size(self) -> int:
        return (self.path.stat() if _OPENS_FOR_EACH_READ else os.fstat(self._descriptor)).st_size

    def bytes_at(self, offset: int, size: int) -> bytes:
        return self.read(np.array([offset]), np.array([size])).tobytes()

    def is_lost_with(self, path: Path) -> bool:
        """Whether it could no longer be read once ``path`` is replaced."""
        return _OPENS_FOR_EACH_READ and path.resolve() == self.path.resolve()

    def read(self, offsets: Array, sizes: Array) -> Array:
        """Some runs of bytes, joined."""
        content = np.empty(sizes.sum(), np.uint8)
        fill = self._fill_from_map if _OPENS_FOR_EACH_READ else self._fill
        try:
            is_sound = not len(content) or fill(content, offsets, sizes)
        except OSError as error:
            raise BovwError(f"cannot read {self.path}: {error.strerror}") from error
        require(is_sound, f"{self.path} has changed since it was opened; open it again")
        return content

    def _fill(self, content: Array, offsets: Array, sizes: Array) -> bool:
        if len(offsets) == 1 and len(content) <= _LONGEST_READ:  # needs no compiling
            count = os.preadv(self._descriptor, [content], offsets[0])
        else:
            count = _read_runs(self._descriptor, offsets, sizes, content.ctypes.data)
        return count == len(content) and self._is_unchanged(self._descriptor)

    def _fill_from_map(self, content: Array, offsets: Array, sizes: Array) -> bool:
        with self.path.open("rb") as file:
            is_whole = (offsets + sizes).max() <= self.size
            if is_whole and self._is_unchanged(file.fileno()):
                whole = np.asarray(np.memmap(file, mode="r"))
                runs = map(slice, offsets, offsets + sizes, strict=True)
                np.concatenate([whole[run] for run in runs], out=content)
            return is_whole and self._is_unchanged(file.fileno())

    def _is_unchanged(self, descriptor: int) -> bool:
        now, then = os.fstat(descriptor), self._status
        if (now.st_size, now.st_mtime_ns) == (then.st_size, then.st_mtime_ns):
            return True
        return self._may_grow and self._landmark_in(descriptor) == self._landmark

    def _landmark_in(self, descriptor: int) -> bytes:
        length = min(self._status.st_size, _LANDMARK.stop)
        if not _OPENS_FOR_EACH_READ:
            return os.pread(descriptor, length, 0)[_LANDMARK]
        with self.path.open("rb") as file:
            return file.read(length)[_LANDMARK]


@dataclass(frozen=True, eq=False)
class StoredArray:
    """An array in a file, in row order. Indexing reads some rows, and ``numpy.asarray`` all."""

    file: OpenFile
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Array) -> Array:
        if not isinstance(rows, slice):
            return self.runs(rows, rows + 1)
        start, stop, step = rows.indices(len(self))
        return self.runs(np.array([start]), np.array([max(start, stop)]))[::step]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        content = self.file.read(np.array([self.offset]), np.array([self.nbytes]))
        return np.asarray(content.view(self.dtype).reshape(self.shape), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (np.asarray(self),)

    def runs(self, starts: Array, stops: Array) -> Array:
        """The rows from each start to its stop, joined."""
        joins = np.flatnonzero(starts[1:] == stops[:-1])  # runs that touch take one read
        starts, stops = np.delete(starts, joins + 1), np.delete(stops, joins)
        lengths, row_bytes = stops - starts, math.prod(self.shape[1:]) * self.dtype.itemsize
        content = self.file.read(self.offset + starts * row_bytes, lengths * row_bytes)
        return content.view(self.dtype).reshape(lengths.sum(), *self.shape[1:])


@kernel
def _read_runs(descriptor: int, offsets: Array, sizes: Array, address: int) -> int:
    """Count the bytes read. Compiled, since a query reads thousands of runs, without the GIL."""
    total = 0
    for run in range(len(offsets)):
        offset, left = offsets[run], sizes[run]
        while left:
            count = _pread(descriptor, address + total, min(left, _LONGEST_READ), offset)
            if count <= 0:
                return total
            total, offset, left = total + count, offset + count, left - count
    return total
