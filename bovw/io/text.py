"""Reading the text files that users write."""

from pathlib import Path

lazy import chardet

from bovw._core.errors import BovwError, require

# Left to choose among all encodings, detection misreads short files as exotic ones.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def read_text(path: Path, max_bytes: int) -> str:
    """The text of a file, saved as Unicode or in Windows' Western encoding."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise BovwError(f"cannot read {path}: {error.strerror}") from error
    require(len(content) <= max_bytes, f"{path} is over the limit of {max_bytes >> 20} MB")
    encoding = chardet.detect(content, include_encodings=_ENCODINGS)["encoding"]
    require(encoding, f"{path} is not text; save it as UTF-8")
    return content.decode(str(encoding))
