"""Reading the text files that users write."""

import os
from pathlib import Path

lazy import chardet

from bovw._core.errors import BovwError, require

# Left to choose among all encodings, detection misreads short files as exotic ones.
_ENCODINGS = "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            is_small = os.fstat(file.fileno()).st_size <= max_bytes  # a pipe has no size
            content = file.read(max_bytes + 1) if is_small else b""
    except OSError as error:
        raise BovwError(f"cannot read {path}: {error.strerror}") from error
    require(
        is_small and len(content) <= max_bytes, f"{path} is over the limit of {max_bytes >> 20} MB"
    )
    return content


def read_text(path: Path, max_bytes: int) -> str:
    """The text of a file, saved as Unicode or in Windows' Western encoding."""
    content = read_bytes(path, max_bytes)
    found = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=max_bytes)
    try:
        return content.decode(found["encoding"] or "utf-8")
    except UnicodeError as error:
        raise BovwError(f"{path} is not text in a known encoding; save it as UTF-8") from error
