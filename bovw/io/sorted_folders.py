"""Folders of links to, or copies of, photos. Only what an earlier run put there is removed."""

import json
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bovw._core.errors import BovwError, ResourceError
from bovw.io.identity import fingerprint
from bovw.io.output import FileKind, replacing

_LIST = FileKind("list of links", rb'\{"made by bovw"')
_LIST_NAME = ".made-by-bovw.json"
_COPY = FileKind("copy", rb"(?!)")  # no file that is already there is ever replaced
_LONGEST_STEM = 50  # of a numbered name, which must still fit the file system


def listed_in(root: Path) -> dict[str, str]:
    """What earlier runs put in ``root``, each with the way from there to its original."""
    if not (root / _LIST_NAME).is_file():
        return {}
    try:
        made = dict(json.loads((root / _LIST_NAME).read_text())["made by bovw"])
        return {name: str(way) for name, way in made.items()}
    except (ValueError, KeyError, TypeError) as error:
        raise BovwError(f"{root / _LIST_NAME} is damaged; remove {root} yourself") from error


def fill_folders(root: Path, photos: Iterable[tuple[str, Path]], *, as_copies: bool) -> int:
    """Put each photo in its folder under ``root``. Returns how many earlier entries went."""
    earlier = listed_in(root)
    made = {name: way for name, way in earlier.items() if _stays(root, name, way)}
    n_removed, taken, sources = len(earlier) - len(made), set(), {}
    for folder, source in photos:
        name, number = f"{folder}/{source.name}", 1
        while name.casefold() in taken or os.path.lexists(root / name):
            number += 1
            name = f"{folder}/{source.stem[:_LONGEST_STEM]}-{number}{source.suffix}"
        taken.add(name.casefold())
        made[name] = os.path.relpath(source.resolve(), (root / folder).resolve())
        sources[name] = source

    if made:
        with replacing(root / _LIST_NAME, _LIST) as temporary:  # first, so that none goes unlisted
            temporary.write_text(json.dumps({"made by bovw": made}))
    elif earlier:
        (root / _LIST_NAME).unlink()
        with suppress(OSError):  # unless it holds anything else
            root.rmdir()
    for name, source in sources.items():
        if as_copies:
            with replacing(root / name, _COPY) as temporary:
                shutil.copyfile(source, temporary)
            continue
        try:
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).symlink_to(made[name])
        except OSError as error:
            problem = f"cannot link {root / name}: {error.strerror}"
            raise ResourceError(f"{problem}; try --copies") from error
    return n_removed


def _stays(root: Path, name: str, way: str) -> bool:
    """Remove our link, or a copy whose original has the same bytes. Say if it is still there."""
    path, folder = root / name, (root / name).parent.resolve()
    if folder.parent != root.resolve() or not os.path.lexists(path):
        return False
    if path.is_symlink():
        is_spare = os.path.normpath(path.readlink()) == os.path.normpath(way)
    else:
        is_other = (folder / way).is_file() and (folder / way).resolve() != path.resolve()
        is_spare = is_other and fingerprint(path) == fingerprint(folder / way) != 0
    if is_spare:
        path.unlink()
        with suppress(OSError):
            folder.rmdir()
    return not is_spare
