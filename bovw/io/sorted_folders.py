"""Folders of links to, or copies of, photos. Only what an earlier run put there is removed."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from bovw._core.errors import ResourceError, UnreadableImageError
from bovw.io.folders import LIST_NAME, listed_in
from bovw.io.identity import fingerprint, folded, way_to
from bovw.io.image_set import ImageSet
from bovw.io.output import FileKind, blaming, drafting, remove, replacing, together

_LIST = FileKind("list of links", rb'\{"made by bovw"')
_LONGEST_STEM = 50  # of a numbered name, which must still fit the file system


def fill_folders(root: Path, photos: ImageSet, folders: Sequence[str], *, as_copies: bool) -> None:
    """Put each photo in its folder under ``root``, in one change. One that has gone is unreadable.

    The caller holds the lock.
    """
    for leftover in root.glob("**/.bovw-*.part"):
        leftover.unlink()
    earlier = {name: way for name, way in listed_in(root).items() if _is_entry(root, name)}
    spare = {name for name, way in earlier.items() if _is_spare(root / name, way)}
    made = {name: way for name, way in earlier.items() if name not in spare}
    taken = {folded(path.relative_to(root).as_posix()) for path in root.glob("*/*")}
    taken -= set(map(folded, spare))
    names = []
    for folder, source in zip(folders, photos.items, strict=True):
        name, number = f"{folder}/{source.name}", 1
        while folded(name) in taken:
            number += 1
            name = f"{folder}/{source.stem[:_LONGEST_STEM]}-{number}{source.suffix}"
        taken.add(folded(name))
        names.append(name)
        made[name] = way_to(source.resolve(), (root / folder).resolve())

    def place(position: int) -> None:
        source, name = photos.items[position], names[position]
        _require_readable(source)
        with blaming(root / name), drafting(root / name, root, like=source) as draft:
            try:
                shutil.copyfile(source, draft) if as_copies else _link(draft, made[name])
            except OSError:
                _require_readable(source)
                raise

    with together():
        if made:  # first, so that no entry goes unlisted
            with replacing(root / LIST_NAME, _LIST) as temporary:
                temporary.write_text(json.dumps({"made by bovw": made}))
        elif (root / LIST_NAME).exists():
            remove(root / LIST_NAME)
        for name in spare:
            remove(root / name)
        if names:  # on this thread, which the change belongs to
            list(photos.map(place, "Copying" if as_copies else "Linking", n_jobs=1))


def _require_readable(source: Path) -> None:
    if not os.access(source, os.R_OK):
        raise UnreadableImageError(f"cannot read {source}: it has gone since it was grouped")


def _link(draft: Path, way: str) -> None:
    draft.unlink(missing_ok=True)
    try:
        draft.symlink_to(way)
    except OSError as error:
        problem = f"cannot make links in {draft.parent}: {error.strerror}"
        raise ResourceError(f"{problem}; try --copies") from error


def _is_entry(root: Path, name: str) -> bool:
    """Whether a listed name is still there, and where we could have put it."""
    return (root / name).parent.resolve().parent == root.resolve() and os.path.lexists(root / name)


def _is_spare(path: Path, way: str) -> bool:
    """Whether a file is our link, or a copy whose original has the same bytes."""
    if path.is_symlink():  # Windows gives an absolute target back with a prefix
        return os.path.normpath(path.readlink()).removeprefix("\\\\?\\") == os.path.normpath(way)
    original = path.parent.resolve() / way
    is_other = original.is_file() and original.resolve() != path.resolve()
    return is_other and fingerprint(path) == fingerprint(original) != 0
