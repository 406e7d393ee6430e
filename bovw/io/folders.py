"""Finding the images in folders."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from bovw._core.errors import BovwError, require
from bovw.io.images import PathLike
from bovw.io.pictures import is_segment

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".gif", ".bmp"}
    | {".tif", ".tiff", ".pbm", ".pgm", ".ppm", ".pnm", ".jp2"}
)

LIST_NAME = ".made-by-bovw.json"

# Besides these, every name that starts with a dot is clutter.
_CLUTTER = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


def list_images(*sources: PathLike | Iterable[PathLike]) -> list[Path]:
    """The image files in folders, at any depth, sorted by name. A file stands for itself.

    Hidden files and system clutter are passed over, and so are the pictures, links and copies
    that bovw put in a folder. Finding nothing in a folder is an error.
    """
    paths: list[Path] = []
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            paths += list_images(*source)
        elif (path := Path(source)).is_dir():
            found_and_ours = list(_walk(path, set(), set()))
            if not found_and_ours:
                raise BovwError(f"no images in {path}; looked for JPEG, PNG, TIFF and the like")
            found = [each for each, is_ours in found_and_ours if not is_ours]
            require(found, f"{path} holds only the results of an earlier run; give photos")
            paths += found
        elif path.exists():
            paths.append(path)
        else:
            raise BovwError(f"{path} does not exist; check the path")
    return paths


def listed_in(root: Path) -> dict[str, str]:
    """The links and copies that were put in ``root``, each with the way to its original."""
    if not (root / LIST_NAME).is_file():
        return {}
    try:
        made = dict(json.loads((root / LIST_NAME).read_text())["made by bovw"])
        return {name: str(way) for name, way in made.items()}
    except (ValueError, KeyError, TypeError) as error:
        raise BovwError(f"{root / LIST_NAME} is damaged; remove {root} yourself") from error


def _walk(folder: Path, ancestors: set[Path], made: set[Path]) -> Iterator[tuple[Path, bool]]:
    """Each image, and whether it is ours: a picture of segments, or among those ``made``."""
    real = folder.resolve()
    if real in ancestors:  # a link that leads back up
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise BovwError(f"cannot list {folder}: {error.strerror}") from error
    # Whoever names the groups' own folder, or one of them, means what is in it.
    if ancestors and any(entry.name == LIST_NAME for entry in entries):
        made = made | {folder / name for name in listed_in(folder)}
    for entry in entries:
        path = folder / entry.name
        if entry.name.startswith(".") or entry.name in _CLUTTER:
            continue
        if path.is_dir() if entry.is_symlink() else entry.is_dir():
            yield from _walk(path, ancestors | {real}, made)
        # A broken link stays in, to be reported; a pipe would block for ever.
        elif path.suffix.lower() in IMAGE_SUFFIXES and (entry.is_symlink() or entry.is_file()):
            yield path, is_segment(path) or bool(made and path in made)
