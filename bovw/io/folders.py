"""Finding the images in folders."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from bovw._core.errors import BovwError, require
from bovw.io.identity import stamp
from bovw.io.images import PathLike
from bovw.io.pictures import is_segment

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".gif", ".bmp"}
    | {".tif", ".tiff", ".pbm", ".pgm", ".ppm", ".pnm", ".jp2"}
)

LIST_NAME, MOVED_NAME = ".made-by-bovw.json", ".moved-by-bovw.json"

# The bins, snapshots and thumbnails of desktops and network drives. So is a name with a dot first.
_CLUTTER = re.compile(
    r"(?i:__MACOSX|\$RECYCLE\.BIN|System Volume Information|lost\+found|Network Trash Folder"
    r"|[#@]recycle|#snapshot|~snapshot|@Recently-Snapshot|@eaDir|@__thumb|@Transcode|@sharebin)"
    r"|RECYCLE[RD]"
)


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
        elif stamp(path):  # a file, or a frame of one
            paths.append(path)
        else:
            raise BovwError(f"{path} does not exist; check the path")
    return paths


def listed_in(root: Path, list_name: str = LIST_NAME) -> dict[str, str]:
    """The files that we put in ``root``, each with the way to its original or its origin."""
    if not (root / list_name).is_file():
        return {}
    try:
        (made,) = json.loads((root / list_name).read_text()).values()
        return {name: str(way) for name, way in made.items()}
    except (ValueError, AttributeError) as error:
        raise BovwError(
            f"{root / list_name} is damaged; tidy {root} yourself, and delete it"
        ) from error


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
    if ancestors and any(entry.name == MOVED_NAME for entry in entries):
        made = made | {folder / name for name in listed_in(folder, MOVED_NAME)}
    for entry in entries:
        path = folder / entry.name
        if entry.name.startswith(".") or _CLUTTER.fullmatch(entry.name):
            continue
        if path.is_dir() if entry.is_symlink() else entry.is_dir():
            yield from _walk(path, ancestors | {real}, made)
        # A broken link stays in, to be reported; a pipe would block for ever.
        elif path.suffix.lower() in IMAGE_SUFFIXES and (entry.is_symlink() or entry.is_file()):
            yield path, is_segment(path) or bool(made and path in made)
