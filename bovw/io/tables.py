"""Rows of cells, as spreadsheets save and open them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from bovw._core.errors import BovwError
from bovw.io.output import FileKind, replacing
from bovw.io.text import read_text
from bovw.io.workbooks import WORKBOOK_SUFFIXES, read_workbook

MAX_TABLE_BYTES = 1 << 30

_DELIMITERS = "\t;|,"
_SAMPLED_LINES, _SAMPLED_CHARACTERS = 200, 1 << 20
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r" *[-+](-*|[$€£]?[\d.,][\d.,\s'%€]*([eE][-+]?\d+)?)")


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column].strip() if column < len(self.cells) else ""


def read_rows(
    path: Path, max_bytes: int = MAX_TABLE_BYTES, sheet: str | None = None
) -> tuple[list[Row], str]:
    """The rows that hold anything, and their separator; a workbook has none."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        numbered = enumerate(read_workbook(path, max_bytes, sheet), 1)
        return [Row(line, cells) for line, cells in numbered if any(map(str.strip, cells))], ""
    text = read_text(path, max_bytes)
    lines = re.sub('"[^"]*"', "x", text[:_SAMPLED_CHARACTERS]).splitlines()[:_SAMPLED_LINES]
    delimiter = max(_DELIMITERS, key=lambda delimiter: _regularity(lines, delimiter))
    # Unless spaces come before a quoted cell, they belong to the cell.
    is_spaced = bool(re.search(rf'{re.escape(delimiter)} +"[^"{delimiter}\r\n]', text))
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=is_spaced
    )
    try:
        return [Row(reader.line_num, c) for c in reader if any(map(str.strip, c))], delimiter
    except csv.Error as error:
        problem = f"{path}, line {reader.line_num}: {error}"
        raise BovwError(f'{problem}; look for a stray " above, or save it as CSV') from error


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


def _regularity(lines: list[str], delimiter: str) -> float:
    """How many lines the delimiter cuts alike; fewer if it leaves numbers joined."""
    widths = Counter(line.count(delimiter) for line in lines if delimiter in line)
    cells = delimiter.join(lines).split(delimiter)
    n_joined = sum(bool(re.search(r"\d[;|\t]-?\d", cell)) for cell in cells)
    return max(widths.values(), default=0) * (1 - n_joined / len(cells))
