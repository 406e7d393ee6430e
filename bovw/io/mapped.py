"""Arrays that live in files, so that their size costs no memory."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import numpy as np

from bovw import parallel
from bovw.errors import BovwError
from bovw.schema import Array

_BLOCK_BYTES = 1 << 25


def spooled(blocks: Iterable[Array]) -> Array:
    """Blocks of rows, at least one, joined: in memory if they are small, else in a nameless file."""
    held: list[Array] = []
    with ExitStack() as stack:
        file, n_rows = None, 0
        for block in blocks:
            held.append(block)
            n_rows += len(block)
            if file or sum(each.nbytes for each in held) > _BLOCK_BYTES:
                try:
                    file = file or stack.enter_context(tempfile.TemporaryFile(buffering=1 << 16))
                    while held:
                        file.write(np.ascontiguousarray(held.pop(0)).data)
                    file.flush()
                except OSError as error:
                    place = f"cannot write to {tempfile.gettempdir()}: {error.strerror}"
                    raise BovwError(f"{place}; free some space, or set TMPDIR") from error
        if file is None:
            return np.concatenate(held)
        return np.memmap(file, block.dtype, "r", shape=(n_rows, *block.shape[1:]))


def blocks_of(array: Array) -> Iterator[Array]:
    """An array, a block of rows at a time."""
    for part in parallel.spans(len(array), max(1, _BLOCK_BYTES // max(1, array[:1].nbytes))):
        yield array[part]
        release(array)


def release(array: Array) -> None:
    """Let go of the pages that reading a mapped file has brought in. They return when needed."""
    owner: object = array
    while isinstance(owner, np.memmap) and owner.mode == "r":
        owner = owner.base
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)
