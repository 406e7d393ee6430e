"""Writing files whole or not at all, and never over someone else's.

`bovw.io.provenance` keeps a run from replacing the results of other inputs.
"""

import os
import re
import secrets
import stat
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from bovw._core.errors import ResourceError, require
from bovw.io.identity import folded

_HEAD_BYTES = 4096
# What an open `together` has to do: the new file for each target, or None to remove it.
_changes: ContextVar[dict[Path, Path | None] | None] = ContextVar("changes", default=None)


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
            require(folded(target) not in seen, f"two results would go to {path}; rename one")
            seen.add(folded(target))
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
def together() -> Iterator[None]:
    """Make every `replacing` and `remove` in the block, on this thread, one change or none.

    Nothing shows until the block ends. All earlier files then step aside before any new one
    steps in, so even a kill at that moment cannot leave files of two runs side by side.
    """
    if _changes.get() is not None:
        yield
        return
    changes: dict[Path, Path | None] = {}
    try:
        with _changes.set(changes):
            yield
        _commit(changes)
    finally:
        for temporary in filter(None, changes.values()):
            with suppress(OSError):
                temporary.unlink()


@contextmanager
def replacing(path: Path, kind: FileKind) -> Iterator[Path]:
    """Give a temporary path to write to, which becomes ``path`` if all goes well."""
    target = path.resolve()
    _check_writable(path, target, kind)
    with blaming(path), drafting(target, target.parent, like=target) as temporary:
        yield temporary


@contextmanager
def drafting(target: Path, folder: Path, like: Path) -> Iterator[Path]:
    """Like `replacing`, for a caller who knows that ``target``, even a link, is ours to replace.

    The temporary file lies in ``folder``, and has the permissions of ``like`` from the start.
    """
    temporary = folder / _temporary_for(target).name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if like.exists():
            temporary.touch(0o600)
            _copy_permissions(like, temporary, stat.S_IRUSR | stat.S_IWUSR)
        yield temporary
        if not temporary.is_symlink():
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
        adopt(temporary, target)
    except BaseException:
        with suppress(OSError):
            temporary.unlink()
        raise


def adopt(finished: Path, target: Path) -> None:
    """Let a finished file take the place, and the permissions, of ``target`` on the same disk."""
    if target.exists(follow_symlinks=False) and not (target.is_symlink() or finished.is_symlink()):
        _copy_permissions(target, finished)
    _change(target.parent.resolve() / target.name, finished)


def remove(path: Path) -> None:
    """Delete an earlier result that the new ones contradict, and its folder if that is all."""
    _change(path.parent.resolve() / path.name, None)


def _change(target: Path, new: Path | None) -> None:
    if (changes := _changes.get()) is None:
        _commit({target: new})
        return
    if superseded := changes.get(target):
        superseded.unlink()
    changes[target] = new


def _commit(changes: dict[Path, Path | None]) -> None:
    arrivals = [(new, target, target) for target, new in changes.items() if new]
    is_atomic = len(changes) == len(arrivals) == 1
    earlier = [] if is_atomic else filter(os.path.lexists, reversed(changes))
    departures = [(target, _temporary_for(target), target) for target in earlier]
    begun = []
    try:
        for source, destination, target in departures + arrivals:
            begun.append((source, destination))
            with blaming(target):
                destination.parent.mkdir(parents=True, exist_ok=True)
                source.replace(destination)
    except BaseException:  # Ctrl-C, or on Windows a table that is open in a spreadsheet
        for source, destination in [] if is_atomic else reversed(begun):
            if not os.path.lexists(source):
                with suppress(OSError):
                    destination.replace(source)
        raise
    for _, aside, _ in departures:
        with suppress(OSError):
            aside.unlink()
    for folder in sorted({path.parent for path, new in changes.items() if not new}, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def _copy_permissions(source: Path, target: Path, extra: int = 0) -> None:
    status = source.stat()
    if hasattr(os, "chown"):
        with suppress(OSError):  # only a member of a group may give it a file
            os.chown(target, -1, status.st_gid)
    with suppress(OSError):  # FAT and some network drives have no permissions
        target.chmod(stat.S_IMODE(status.st_mode) | extra)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Say that a failure of the disk was one to write ``path``."""
    try:
        yield
    except OSError as error:
        raise ResourceError(f"cannot write {path}: {error.strerror or error}") from error


def _temporary_for(target: Path) -> Path:
    return target.with_name(f".bovw-{_tag(target)}-{secrets.token_hex(8)}.part")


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
