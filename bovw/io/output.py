"""Writing a file whole or not at all, and never over someone else's."""

import os
import re
import secrets
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from bovw._core.errors import ResourceError, require

_HEAD_BYTES = 4096


class FileKind(NamedTuple):
    """A kind of file that we write, and a pattern that its first bytes match."""

    name: str
    signature: bytes

    def describes(self, path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(self.signature, file.read(_HEAD_BYTES), re.DOTALL))


def check_outputs(*outputs: tuple[Path | None, FileKind]) -> None:
    """Refuse now the output paths that would be refused after the work is done."""
    seen = set()
    for path, kind in outputs:
        if path is not None:
            require(
                path.exists() or not path.is_symlink() or _ends(path), f"{path} is a loop of links"
            )
            target = path.resolve()
            require(target not in seen, f"two results would go to {path}; rename one")
            seen.add(target)
            _check_writable(path, target, kind)


def _check_writable(path: Path, target: Path, kind: FileKind) -> None:
    require(not path.is_dir(), f"{path} is a folder; give a file name for the {kind.name}")
    if path.exists():
        is_ours = path.is_file() and (not path.stat().st_size or kind.describes(path))
        require(is_ours, f"{path} exists and is not a bovw {kind.name}; choose another name")
    parents = target.parents
    folder = next((parent for parent in parents if parent.exists()), parents[-1])
    require(folder.is_dir(), f"cannot write {path}: {folder} is not a folder")
    require(os.access(folder, os.W_OK), f"cannot write {path}: {folder} is read-only")


@contextmanager
def replacing(path: Path, kind: FileKind) -> Iterator[Path]:
    """Give a temporary path to write to, which becomes ``path`` if all goes well."""
    target = path.resolve()
    _check_writable(path, target, kind)
    temporary = target.with_name(f".bovw-{_tag(target)}-{secrets.token_hex(8)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise ResourceError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        temporary.unlink(missing_ok=True)


def clear_leftovers(outputs: Iterable[Path]) -> None:
    """Remove what a killed run had half written of some files."""
    tags = defaultdict(set)
    for target in map(Path.resolve, outputs):
        tags[target.parent].add(_tag(target))
    for folder, own in tags.items():
        for leftover in folder.glob(f".bovw-*-{'[0-9a-f]' * 16}.part"):
            if leftover.name.split("-")[1] in own:
                leftover.unlink(missing_ok=True)


def _ends(link: Path) -> bool:
    return not Path(os.path.realpath(link)).is_symlink()


def _tag(target: Path) -> str:
    return f"{zlib.crc32(os.fsencode(target.name)):08x}"
