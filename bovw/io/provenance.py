"""Which inputs a result came from, so that only a run on the same ones replaces it.

    provenance = Provenance(folder / "labels.csv", [table])  # refuses before the work
    with together():
        provenance.save()
        ...  # write the results

An input is known by the way to it from the result and by its bytes. So it may be edited or moved,
and the result may move with it or without it.
"""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bovw._core.errors import BovwError, require
from bovw._runtime.lock import beside
from bovw.io.identity import fingerprint, way_to
from bovw.io.output import FileKind, replacing

_GUARD = re.compile(r"^'(?= *[-=+@\t\r])")  # which keeps a spreadsheet from running a cell
_RECORD = FileKind("record of inputs", rb'\{"bovw inputs"')


class Source(NamedTuple):
    """An input file."""

    way: str
    fingerprint: int
    stem: str = ""  # what its own results are called, where it has any
    given: str = ""  # and what tables call it


class Provenance:
    """The inputs of a run whose main result is ``result``.

    They are the same as those of an earlier run if most of the shorter list is in the other, so
    a folder may grow and shrink. If the result has no record, the earlier inputs are those of
    ``listed``, the paths that it names, which can be found from here. Fingerprints that are
    ``known`` are not worked out again.
    """

    def __init__(
        self,
        result: Path,
        inputs: Iterable[Path],
        listed: Iterable[str] = (),
        known: Mapping[Path, int] | None = None,
    ) -> None:
        self._result, self._sources = result, sources_of(result, inputs, known)
        earlier = read_sources(result) if result.exists() else []
        earlier = earlier or sources_of(result, filter(Path.is_file, map(Path, listed)))
        ways = {source.way for source in self._sources}
        fingerprints = {source.fingerprint for source in self._sources} - {0}
        others = [s for s in earlier if s.way not in ways and s.fingerprint not in fingerprints]
        if others and 2 * (len(earlier) - len(others)) <= min(len(earlier), len(ways)):
            raise came_from(result, others[0], result)

    def save(self) -> None:
        write_sources(self._result, self._sources)


def came_from(path: Path, source: Source, result: Path) -> BovwError:
    """The refusal to replace ``path``, whose ``source`` is on the record of ``result``."""
    origin = way_to(result.resolve().parent / source.way, os.curdir)
    return BovwError(f"{path} came from other input, {origin}; choose another -o, or delete it")


def sources_of(
    result: Path, inputs: Iterable[Path], known: Mapping[Path, int] | None = None
) -> list[Source]:
    start = result.resolve().parent
    way_from_result = cache(lambda folder: Path(way_to(folder.resolve(), start)))
    return [
        Source(
            (way_from_result(path.parent) / path.name).as_posix(),
            (known or {}).get(path) or fingerprint(path),
        )
        for path in map(Path, inputs)
    ]


def rows_of(table: Path, with_header: bool = False) -> Iterator[list[str]]:
    """The rows of an earlier table of ours that starts with a column of paths, if there is one."""
    if table.is_file():
        with table.open(encoding="utf-8", errors="replace", newline="") as file:
            try:
                for name, *cells in islice(filter(None, csv.reader(file)), not with_header, None):
                    yield [_GUARD.sub("", name), *cells]
            except csv.Error as error:
                raise BovwError(f"{table} is damaged; delete it") from error


def read_sources(result: Path) -> list[Source]:
    """What the record of a result lists; nothing if it has none."""
    record = beside(result, ".inputs")
    try:
        rows = json.loads(record.read_bytes())["bovw inputs"]
        sources = [Source(*row) for row in rows]
        require(all(list(map(type, source)) == [str, int, str, str] for source in sources), "")
    except FileNotFoundError, NotADirectoryError:
        return []
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BovwError(f"cannot read {record}, the inputs of {result}; delete it") from error
    return sources


def write_sources(result: Path, sources: list[Source]) -> None:
    with replacing(beside(result, ".inputs"), _RECORD) as temporary:
        temporary.write_text(json.dumps({"bovw inputs": sources}))
