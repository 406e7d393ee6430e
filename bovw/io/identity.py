"""Telling whether a file is the one that it was."""

import hashlib
import os
import unicodedata
from pathlib import Path
from typing import TypeGuard


def is_path(item: object) -> TypeGuard[str | os.PathLike[str]]:
    """Whether an image is given as a file, rather than as pixels or features."""
    return isinstance(item, str | os.PathLike)


def stamp(item: object) -> int:
    """A number that changes whenever the file may have, even with its date put back; 0 if none."""
    if not is_path(item):
        return 0
    try:
        status = os.stat(item)  # noqa: PTH116 (making a Path takes longer than the call)
    except OSError:
        return 0
    facts = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
    return int.from_bytes(hashlib.sha256(repr(facts).encode()).digest()[:8])


def fingerprint(item: object) -> int:
    """A number that only a copy of the file, or of its bytes, shares; 0 if there is neither."""
    if isinstance(item, bytes):
        return int.from_bytes(hashlib.sha256(item).digest()[:8])
    if not is_path(item):
        return 0
    try:
        with Path(item).open("rb") as file:
            return int.from_bytes(hashlib.file_digest(file, "sha256").digest()[:8])
    except OSError:  # reading it as an image will say why
        return 0


def full_name(item: object) -> str:
    """One name for a file however it was reached, short of following a link to the file itself."""
    if not is_path(item):
        return ""
    return str(Path(item).parent.resolve() / Path(item).name)


def folded(name: str | Path) -> str:
    """One spelling for the names that Windows or macOS takes for the same file."""
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", str(name)).casefold())


def way_to(path: str | Path, start: str | Path) -> str:
    """The path from a folder; in full if there is none, as from one Windows drive to another."""
    try:
        return os.path.relpath(path, start)
    except ValueError:
        return os.path.abspath(path)  # noqa: PTH100


def file_key(path: str | Path) -> tuple[str, int]:
    """The same for two full names only if they are one file, on a disk that ignores case."""
    return folded(path), stamp(path)
