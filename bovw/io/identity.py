"""Telling whether a file is the one that it was."""

import hashlib
import os
import re
import unicodedata
from functools import lru_cache
from pathlib import Path
from typing import TypeGuard

_FRAME = re.compile(r"(?s)(.+)#t=(\d+\.\d{3})")


def is_path(item: object) -> TypeGuard[str | os.PathLike[str]]:
    """Whether an image is given as a file, rather than as pixels or features."""
    return isinstance(item, str | os.PathLike)


def frame_name(video: str | Path, seconds: float) -> Path:
    """A frame goes by its video's name and its time, as in a link: ``walk.mp4#t=12.500``."""
    return Path(f"{video}#t={seconds:.3f}")


def file_and_time(name: str | os.PathLike[str]) -> tuple[str, float | None]:
    """The file that a name stands for and, if it is that of a frame, the time."""
    found = _FRAME.fullmatch(text := os.fspath(name))
    return (found[1], float(found[2])) if found else (text, None)


def stamp(item: object) -> int:
    """A number that changes whenever the file may have, even with its date put back; 0 if none."""
    if not is_path(item):
        return 0
    try:
        status = os.stat(file_and_time(item)[0])  # noqa: PTH116 (making a Path takes longer than the call)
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
    video, seconds = file_and_time(item)
    if seconds is not None:
        whole = _video_fingerprint(video, stamp(video))
        return whole and fingerprint(f"{whole} {seconds}".encode())
    try:
        with open(item, "rb", buffering=0) as file:  # noqa: PTH123 (a Path is slow to make)
            return int.from_bytes(hashlib.file_digest(file, "sha256").digest()[:8])
    except OSError:  # reading it as an image will say why
        return 0


@lru_cache(64)
def _video_fingerprint(path: str, _stamp: int) -> int:
    return fingerprint(path)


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
