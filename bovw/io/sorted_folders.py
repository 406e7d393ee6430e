"""Folders of links to, or copies of, photos. Only what an earlier run put there is removed."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from bovw.errors import BovwError, ResourceError, require
from bovw.io.identity import fingerprint
from bovw.io.output import FileKind, replacing

_LIST = FileKind("list of links", rb'\{"made by bovw"')
_COPY = FileKind("copy", rb"(?!)")  # no file that is already there is ever replaced
LIST_NAME = ".made-by-bovw.json"


def fill_folders(root: Path, sources: dict[Path, Path], *, as_copies: bool) -> None:
    """Make ``root`` hold each source under its name, in place of an earlier run's."""
    _clear(root)
    wanted = {}
    for name, source in sources.items():
        is_stored = (root / name).is_file() and fingerprint(root / name) == fingerprint(source)
        if not is_stored:
            require(not os.path.lexists(root / name), f"{root / name} is not bovw's; move it away")
            wanted[name.as_posix()] = os.path.relpath(
                source.resolve(), (root / name).parent.resolve()
            )
    if not wanted:
        return
    with replacing(root / LIST_NAME, _LIST) as temporary:  # first, so that no link goes unlisted
        temporary.write_text(json.dumps({"made by bovw": wanted}))
    for place, way in wanted.items():
        path = root / place
        if as_copies:
            with replacing(path, _COPY) as temporary:
                shutil.copyfile(sources[Path(place)], temporary)
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(way)
        except OSError as error:
            raise ResourceError(f"cannot link {path}: {error.strerror}; try --copies") from error


def _clear(root: Path) -> None:
    """Remove our links, and each copy whose original still has the same bytes."""
    if not (root / LIST_NAME).exists():
        return
    try:
        made = dict(json.loads((root / LIST_NAME).read_text())["made by bovw"])
        paths = {root / name: str(way) for name, way in made.items()}
    except (ValueError, KeyError, TypeError) as error:
        raise BovwError(f"{root / LIST_NAME} is damaged; remove {root} yourself") from error
    for path, way in paths.items():
        if root.resolve() not in path.parent.resolve().parents:
            continue
        original = path.parent.resolve() / way
        if path.is_symlink():
            is_ours = os.path.normpath(path.readlink()) == os.path.normpath(way)
        else:
            is_spare = original.is_file() and original.resolve() != path.resolve()
            is_ours = is_spare and fingerprint(path) == fingerprint(original) != 0
        if is_ours:
            path.unlink()
        with suppress(OSError):  # unless it holds anything else
            path.parent.rmdir()
    (root / LIST_NAME).unlink()
    with suppress(OSError):
        root.rmdir()
