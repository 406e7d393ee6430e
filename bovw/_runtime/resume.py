"""Saved progress, so that a run which was cut short need not start again.

The *journal* is a file of results, each under a digest of everything that decided it. A result is
appended whole or is not believed, so the file can be cut off anywhere.
"""

import dataclasses
import hashlib
import io
import os
import pickle
import shutil
import struct
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

import bovw
from bovw._core.errors import BovwError, ResourceError, require
from bovw._core.registry import describe, name_of
from bovw._runtime.lock import beside, locked

_MARK = b"bovw progress\n"
_LONG_SECONDS = 30  # after this, progress is kept even through a mistake that ends the run
_HEAD = struct.Struct("<16sQI")  # key, length, and the checksum of key and content
_ARRAY_PARTS = {("numpy", "dtype"), ("numpy", "ndarray"), ("numpy._core.numeric", "_frombuffer")}
_ARRAY_PARTS |= {("numpy._core.multiarray", name) for name in ("_reconstruct", "scalar")}


class Journal:
    """It comes into being, and takes its lock, when it is first used."""

    def __init__(self, output: Path, *, is_folder: bool) -> None:
        self.path, self.was_interrupted = beside(output, ".progress", is_folder=is_folder), False
        self._lock = locked(output, is_folder=is_folder)
        self._file: BinaryIO | None = None
        self.began = time.time() - 2  # some file systems round their times down
        self._places: dict[bytes, int] = {}
        self._resources, self._has_room = ExitStack(), True

    def claim(self) -> BinaryIO:
        """Wait until no other run has this output, and read what an earlier one left."""
        if self._file is None:
            with self._saving():
                self._resources.enter_context(self._lock)
                self._file = self._open()
        return self._file

    def __contains__(self, key: bytes) -> bool:
        self.claim()
        return key in self._places

    def __getitem__(self, key: bytes) -> Any:
        (file := self.claim()).seek(self._places[key])
        length = _HEAD.unpack(file.read(_HEAD.size))[1]
        return _Reader(io.BytesIO(file.read(length))).load()

    def __setitem__(self, key: bytes, result: object) -> None:
        """Saving is a courtesy: it stops short of filling the disk, and never fails a run."""
        file = self.claim()
        with suppress(OSError):
            if self._has_room:
                self._has_room, content = False, pickle.dumps(result, 5)
                file.write(_HEAD.pack(key, len(content), zlib.crc32(content, zlib.crc32(key))))
                file.write(content)
                file.flush()
                self._has_room = shutil.disk_usage(self.path).free > 2 * file.tell()

    def close(self, *, keep: bool) -> None:
        if self._file:
            with suppress(OSError):  # a full disk refuses the last of the buffer
                self._file.close()
            if not keep:
                self.path.unlink(missing_ok=True)
        self._resources.close()

    def _open(self) -> BinaryIO:
        self.was_interrupted = self.path.exists()
        flags = getattr(os, "O_NOFOLLOW", 0)
        file = open(self.path, "a+b", opener=lambda p, f: os.open(p, f | flags, 0o600))  # noqa: SIM115
        self._resources.callback(_remove, file.close)
        size, owner = file.tell(), os.fstat(file.fileno()).st_uid
        file.seek(0)
        require(_MARK.startswith(file.read(len(_MARK))), f"{self.path} is in the way; move it")
        is_own = not hasattr(os, "getuid") or owner == os.getuid()  # another's is not believed
        end = len(_MARK)
        while is_own and len(head := file.read(_HEAD.size)) == _HEAD.size:
            key, length, checksum = _HEAD.unpack(head)
            if length > size - end or zlib.crc32(file.read(length), zlib.crc32(key)) != checksum:
                break
            self._places[key], end = end, file.tell()
        file.truncate(end if self._places else 0)
        file.write(b"" if self._places else _MARK)
        return file

    @contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            problem = f"cannot save progress in {self.path.parent}: {error.strerror or error}"
            raise ResourceError(f"{problem}; mend that and run again") from error


class _Reader(pickle.Unpickler):
    """Reads arrays and our own dataclasses, and so calls nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in _ARRAY_PARTS:
            return super().find_class(module, name)
        found = super().find_class(module, name) if module.startswith("bovw.") else None
        require(
            dataclasses.is_dataclass(found),
            "the saved progress is damaged; delete .bovw-*.progress",
        )
        return found


@contextmanager
def saving_progress(output: Path, *, is_folder: bool) -> Iterator[Journal]:
    """Keep a journal beside ``output``. It outlives only a run that is worth taking up again."""
    journal = Journal(output, is_folder=is_folder)
    keep = False
    try:
        yield journal
    except BaseException as error:
        is_mistake = isinstance(error, BovwError) and not isinstance(error, ResourceError)
        keep = (
            not is_mistake or journal.was_interrupted or time.time() - journal.began > _LONG_SECONDS
        )
        raise
    finally:
        journal.close(keep=keep)


def digest(recipe: object) -> bytes:
    """Of numbers, text, arrays and built-in parts, whose number of threads makes no difference."""
    state = hashlib.sha256(bovw.__version__.encode())
    for piece in _pieces(recipe):
        state.update(len(piece).to_bytes(8) + piece)
    return state.digest()[:16]


def _pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, np.ndarray) and value.dtype != object:
        yield f"{value.dtype} {value.shape}".encode()
        yield hashlib.sha256(np.ascontiguousarray(value).data).digest()
    elif isinstance(value, list | tuple | np.ndarray):
        yield f"[{len(value)}".encode()
        for item in value:
            yield from _pieces(item)
    elif hasattr(value, "get_params"):
        public = sorted(item for item in vars(value).items() if not item[0].startswith("_"))
        yield from _pieces([type(value).__name__, *(i for i in public if i[0] != "n_jobs")])
    else:
        yield ascii(describe(value) if name_of(value) else value).encode()


def _remove(action: Callable[[], object]) -> None:
    with suppress(OSError):
        action()
