"""Arrays mapped from files, so that their size costs no memory. We map only nameless files."""

import mmap
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bovw._core.errors import ResourceError
from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw._runtime.stored import OpenFile, StoredArray

_BLOCK_BYTES = 1 << 25


class Place(NamedTuple):
    """Where in a file an array lies."""

    path: Path
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]

    def copy(self) -> Array:
        """The array, safe from whatever is done to the file. Its place stays this one."""
        rows = spooled(blocks_of(StoredArray(OpenFile(self.path), *self[1:])))
        if isinstance(rows, np.memmap):
            vars(rows).update(filename=str(self.path), offset=self.offset)
        return rows


def place_of(array: Array) -> Place | None:
    """The place of an array that is a contiguous part of a named file."""
    whole = _whole_map(array)
    if whole is None or whole.mode == "c" or not (whole.filename and array.flags.c_contiguous):
        return None
    offset = whole.offset + array.ctypes.data - whole.ctypes.data
    return Place(Path(whole.filename), offset, array.dtype, array.shape)


def converted(array: Array, convert: Callable[[Array], Array]) -> Array:
    """``convert`` of the rows, a block at a time. What was mapped stays out of memory."""
    if _whole_map(array) is not None:
        return spooled(map(convert, blocks_of(array)))
    first, done = convert(array[:1]), 0
    result = np.empty((len(array), *first.shape[1:]), first.dtype)
    for block in blocks_of(array):
        result[done : done + len(block)] = convert(block)
        done += len(block)
    return result


def spooled(blocks: Iterable[Array]) -> Array:
    """One or more blocks of rows, joined: in memory if they are small, else in a nameless file."""
    held: list[Array] = []
    with ExitStack() as stack:
        file, n_rows, size = None, 0, 0
        for block in blocks:
            held.append(block)
            n_rows += len(block)
            size += block.nbytes
            if size > _BLOCK_BYTES:
                try:
                    file = file or stack.enter_context(tempfile.TemporaryFile(buffering=1 << 16))
                    while held:
                        file.write(np.ascontiguousarray(held.pop(0)).data)
                    file.flush()
                except OSError as error:
                    place = f"cannot write to {tempfile.gettempdir()}: {error.strerror}"
                    raise ResourceError(f"{place}; free some space, or set TMPDIR") from error
        if file is None:
            return np.concatenate(held)
        return np.memmap(file, block.dtype, "r", shape=(n_rows, *block.shape[1:]))


def blocks_of(array: Array | StoredArray) -> Iterator[Array]:
    """An array, a block of rows at a time."""
    for part in parallel.spans(len(array), max(1, _BLOCK_BYTES // max(1, array[:1].nbytes))):
        yield array[part]
        release(array)


def release(array: object) -> None:
    """Let go of the pages that reading a mapped file has brought in. They return when needed."""
    whole = _whole_map(array)
    if whole is not None and whole.mode == "r" and hasattr(mmap, "MADV_DONTNEED"):
        whole.base.madvise(mmap.MADV_DONTNEED)  # type: ignore[union-attr]


def _whole_map(array: object) -> np.memmap | None:
    while isinstance(array, np.ndarray) and not isinstance(array.base, mmap.mmap):
        array = array.base
    return array if isinstance(array, np.memmap) else None
