"""Setting copies aside in a folder, and putting them back. Nothing is deleted or overwritten.

The folder's record of where each file came from is written before any file moves. A file gets its
new name before it loses its old one, so a kill leaves it in one place or in both.
"""

import json
import os
import shutil
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from bovw._core import progress
from bovw._core.display import html_table
from bovw._core.errors import require
from bovw._runtime.lock import locked
from bovw.duplicates.choice import Entry, proposed, read_choice
from bovw.duplicates.finder import RESULT_NAME
from bovw.duplicates.results import Duplicates
from bovw.duplicates.survey import identity_of
from bovw.io.folders import MOVED_NAME, listed_in
from bovw.io.identity import fingerprint, folded
from bovw.io.images import PathLike
from bovw.io.output import FileKind, remove, replacing

_RECORD = FileKind("record of moved files", rb'\{"moved by bovw"')


@dataclass(frozen=True)
class Moves:
    """The files that were moved, each with its new place; and those that stayed, each with why."""

    moved: dict[Path, Path]
    left: dict[Path, str]

    def _repr_html_(self) -> str:
        return html_table(("file", "now"), [*self.left.items(), *self.moved.items()])


def move_copies(choice: Duplicates | PathLike, folder: PathLike) -> Moves:
    """Move spare copies into a folder, as ``bovw move`` does. `restore_copies` undoes it.

    A file moves only if it, and what is kept in its place, still have the same bytes.

    Args:
        choice: What `find_duplicates` found; its output folder; or a file that its page saved.
        folder: Where the copies go, each under the folders that it was in.
    """
    if isinstance(choice, Duplicates):
        sets = proposed(choice)
    else:
        sets = read_choice(Path(choice, RESULT_NAME) if Path(choice).is_dir() else Path(choice))
    folder, moves = Path(folder).resolve(), Moves({}, {})
    going = [Path(entry.path) for each in sets for entry in each if not entry.keep]
    for entry in (entry for each in sets for entry in each):
        require(
            not Path(entry.path).is_relative_to(folder),
            f"{folder} holds {entry.path}; choose another folder",
        )
    leaving = set(map(identity_of, going))
    with locked(folder, is_folder=True), progress.stage("Moving copies", len(sets)) as advance:
        record = _read_record(folder)
        places = _places(going, folder, record)
        _write_record(folder, record | {name: str(path) for path, name in places.items()})
        for each in sets:
            kept = [entry for entry in each if entry.keep]
            is_safe = kept and all(
                _is_intact(e) and identity_of(Path(e.path)) not in leaving for e in kept
            )
            for entry in (entry for entry in each if not entry.keep):
                if (path := Path(entry.path)) not in places:
                    if entry.path not in record.values():
                        moves.left[path] = "it has gone"
                elif not is_safe:
                    moves.left[path] = (
                        "the file to keep has changed or gone" if kept else "nothing is kept for it"
                    )
                elif not _is_intact(entry) or path.is_symlink():
                    moves.left[path] = "it has changed, or is a link"
                else:
                    _move(path, folder / places[path], moves)
            advance()
    return moves


def restore_copies(folder: PathLike) -> Moves:
    """Put back what `move_copies` moved into a folder, as ``bovw restore`` does."""
    folder, moves = Path(folder).resolve(), Moves({}, {})
    require((folder / MOVED_NAME).is_file(), f"'bovw move' has put nothing in {folder}")
    with locked(folder, is_folder=True):
        record = _read_record(folder)
        for name, origin in record.items():
            if (folder / name).is_file():
                _move(folder / name, Path(origin), moves)
        _write_record(
            folder, {name: o for name, o in record.items() if folder / name in moves.left}
        )
    return moves


def _move(source: Path, target: Path, moves: Moves) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(target):  # a killed run may have left it in both places
            is_other_entry = (
                target.parent.resolve() / target.name != source.parent.resolve() / source.name
            )
            if (
                target.is_symlink()
                or not is_other_entry
                or not fingerprint(target) == fingerprint(source) != 0
            ):
                raise FileExistsError(0, f"another file is at {target}")
        else:
            _duplicate(source, target)
        source.unlink()
        moves.moved[source] = target
    except OSError as error:
        moves.left[source] = error.strerror or str(error)


def _duplicate(source: Path, target: Path) -> None:
    """Give a file a second name or, on another disk, a checked copy."""
    try:
        os.link(source, target)
    except FileExistsError:
        raise
    except OSError:
        draft = target.with_name(f".bovw-{fingerprint(source):016x}.part")
        try:
            shutil.copy2(source, draft)
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            if fingerprint(draft) != fingerprint(source) or os.path.lexists(target):
                raise OSError(0, f"{target} could not be copied safely") from None
            draft.rename(target)
        finally:
            draft.unlink(missing_ok=True)


def _is_intact(entry: Entry) -> bool:
    return f"{fingerprint(entry.path):016x}" == entry.fingerprint != "0" * 16


def _places(paths: list[Path], folder: Path, record: dict[str, str]) -> dict[Path, str]:
    """A free name under the folder for each file that is still there."""
    paths, places = [path for path in dict.fromkeys(paths) if os.path.lexists(path)], {}
    levels = zip(*(path.parent.parts[1:] for path in paths), strict=False)
    depth = max(0, len(list(takewhile(lambda names: len(set(names)) == 1, levels))) - 1)
    taken, earlier = set(map(folded, record)), {origin: name for name, origin in record.items()}
    for path in paths:
        name, number = earlier.get(str(path), ""), 1
        if not name or fingerprint(folder / name) not in (0, fingerprint(path)):
            name = (way := Path(*path.parts[1 + depth :])).as_posix()
            while folded(name) in taken or os.path.lexists(folder / name):
                name = way.with_stem(f"{way.stem}-{(number := number + 1)}").as_posix()
        taken.add(folded(name))
        places[path] = name
    return places


def _read_record(folder: Path) -> dict[str, str]:
    """The origin of each file, by its name under the folder."""
    record = listed_in(folder, MOVED_NAME)
    for name, origin in record.items():
        is_sound = (folder / name).resolve().is_relative_to(folder) and Path(origin).is_absolute()
        require(is_sound, f"{folder / MOVED_NAME} is damaged; move the files back yourself")
    return record


def _write_record(folder: Path, record: dict[str, str]) -> None:
    if record:
        with replacing(folder / MOVED_NAME, _RECORD) as temporary:
            temporary.write_text(json.dumps({"moved by bovw": record}))
    elif (folder / MOVED_NAME).exists():
        remove(folder / MOVED_NAME)
