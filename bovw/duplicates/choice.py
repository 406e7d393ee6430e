"""The file that says which copies are to go. The review page saves one of the same kind."""

import json
from pathlib import Path
from typing import NamedTuple

from bovw._core.errors import BovwError, require
from bovw.duplicates.results import Duplicates, File
from bovw.io.identity import full_name
from bovw.io.output import FileKind, replacing
from bovw.io.text import read_text

CHOICE_FILE = FileKind("list of duplicates", rb'\{\s*"bovw duplicates"')

_MAX_BYTES = 1 << 30


class Entry(NamedTuple):
    path: str
    fingerprint: str
    keep: bool

    @classmethod
    def of(cls, file: File, keep: bool) -> Entry:
        return cls(full_name(file.path), f"{file.fingerprint:016x}", keep)


def proposed(found: Duplicates) -> list[list[Entry]]:
    return [
        [
            Entry.of(each.kept, True),
            *(Entry.of(copy.file, not copy.is_spare) for copy in each.copies),
        ]
        for each in found
    ]


def write_choice(path: Path, found: Duplicates) -> None:
    sets = [[entry._asdict() for entry in each] for each in proposed(found)]
    with replacing(path, CHOICE_FILE) as temporary:
        temporary.write_text(json.dumps({"bovw duplicates": sets}, indent=1))


def read_choice(path: Path) -> list[list[Entry]]:
    text = read_text(path, _MAX_BYTES)
    try:
        sets = [[Entry(**entry) for entry in each] for each in json.loads(text)["bovw duplicates"]]
        for entry in (entry for each in sets for entry in each):
            is_sound = list(map(type, entry)) == [str, str, bool] and Path(entry.path).is_absolute()
            require(
                is_sound,
                f"{entry.path} needs a full path, a fingerprint, and keep as true or false",
            )
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = (
            error if isinstance(error, ValueError) else "it is not what 'bovw duplicates' writes"
        )
        raise BovwError(f"cannot read {path}: {cause}") from error
    return sets
