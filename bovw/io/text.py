"""Reading the text files that users write."""

from pathlib import Path

import charset_normalizer

from bovw.errors import BovwError, require

# Left to choose among all encodings, detection misreads short files as exotic ones.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def read_text(path: Path, max_bytes: int) -> str:
    """The text of a file, saved as Unicode or in Windows' Western encoding."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise BovwError(f"cannot read {path}: {error.strerror}") from error
    require(len(content) <= max_bytes, f"{path} is over the limit of {max_bytes >> 20} MB")
    match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()
    require(match is not None, f"{path} is not text; save it as UTF-8")
    return str(match)
