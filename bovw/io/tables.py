"""Delimited text, as spreadsheets save and open it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bovw._core.errors import BovwError
from bovw.io.output import FileKind, replacing
from bovw.io.text import read_text

MAX_TABLE_BYTES = 1 << 30

_DELIMITERS = "\t;|,"
_SAMPLED_ROWS = 200
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r" *[-+](-*|[$€£]?[\d.,][\d.,\s'%€]*([eE][-+]?\d+)?)")


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def extent(self) -> int:
        """The number of cells up to the last that holds anything."""
        return max(number for number, cell in enumerate(self.cells, 1) if cell.strip())

    def cell(self, column: int) -> str:
        return self.cells[column].strip() if column < len(self.cells) else ""

    def is_apart_from(self, above: Row) -> bool:
        return self.line > above.line + 1


def read_table(path: Path, max_bytes: int = MAX_TABLE_BYTES) -> tuple[list[Row], str]:
    """The rows of a CSV file that hold anything, and the separator that it uses."""
    text = read_text(path, max_bytes)
    try:
        delimiter = max(_DELIMITERS, key=lambda delimiter: _regularity(text, delimiter))
        return list(_rows(text, delimiter)), delimiter
    except csv.Error as error:
        raise BovwError(f"{path} is not a CSV file: {error}") from error


def write_rows(
    path: Path, kind: FileKind, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Write a CSV file in which no text can pass for a formula."""
    with (
        replacing(path, kind) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: object) -> object:
    is_risky = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_risky and not _SIGNED_NUMBER.fullmatch(str(cell)) else cell


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    # Unless spaces come before a quoted cell, they belong to the cell.
    is_spaced = bool(re.search(rf'{re.escape(delimiter)} +"[^"{delimiter}\r\n]', text))
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=is_spaced
    )
    return (Row(reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))


def _regularity(text: str, delimiter: str) -> float:
    """How many of the first rows the delimiter cuts alike; fewer if it leaves numbers joined."""
    rows = list(islice(_rows(text[: 1 << 20], delimiter), _SAMPLED_ROWS))
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    cells = [cell for row in rows for cell in row.cells]
    n_torn = sum(bool(re.search(r"\d[;|\t]-?\d", cell)) for cell in cells)
    return max(widths.values(), default=0) * (1 - n_torn / max(1, len(cells)))
