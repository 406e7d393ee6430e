"""Finding the images in folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from bovw._core.errors import BovwError
from bovw.io.images import PathLike

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".gif", ".bmp"}
    | {".tif", ".tiff", ".pbm", ".pgm", ".ppm", ".pnm", ".jp2"}
)

# Besides these, every name that starts with a dot is clutter.
_CLUTTER = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


def list_images(*sources: PathLike | Iterable[PathLike]) -> list[Path]:
    """The image files in folders, at any depth, sorted by name. A file stands for itself.

    Hidden files and system clutter are passed over. Finding nothing in a folder is an error.
    """
    paths: list[Path] = []
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            paths += list_images(*source)
        elif (path := Path(source)).is_dir():
            found = list(_walk(path, set()))
            if not found:
                raise BovwError(f"no images in {path}; looked for JPEG, PNG, TIFF and the like")
            paths += found
        elif path.exists():
            paths.append(path)
        else:
            raise BovwError(f"{path} does not exist; check the path")
    return paths


def _walk(folder: Path, ancestors: set[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in ancestors:  # a link that leads back up
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise BovwError(f"cannot list {folder}: {error.strerror}") from error
    for entry in entries:
        path = folder / entry.name
        if entry.name.startswith(".") or entry.name in _CLUTTER:
            continue
        if path.is_dir() if entry.is_symlink() else entry.is_dir():
            yield from _walk(path, ancestors | {real})
        # A broken link stays in, to be reported; a pipe would block for ever.
        elif path.suffix.lower() in IMAGE_SUFFIXES and (entry.is_symlink() or entry.is_file()):
            yield path
