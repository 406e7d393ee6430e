"""Delimited text, as spreadsheets save and open it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bovw.errors import BovwError
from bovw.io.output import FileKind, replacing
from bovw.io.text import read_text

MAX_TABLE_BYTES = 1 << 30

_DELIMITERS = "\t;,|"
_SAMPLED_ROWS = 200
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r" *[-+](-*|[$€£]?[\d.,][\d.,\s'%€]*([eE][-+]?\d+)?)")


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_rows(path: Path, max_bytes: int = MAX_TABLE_BYTES) -> list[Row]:
    """The rows of a CSV file that hold anything, whichever separator it uses."""
    text = read_text(path, max_bytes)
    try:
        delimiter = max(_DELIMITERS, key=lambda delimiter: _regularity(text, delimiter))
        return list(_rows(text, delimiter))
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
    is_spaced = f'{delimiter} "' in text  # otherwise a cell keeps its leading spaces
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=is_spaced
    )
    return (Row(reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))


def _regularity(text: str, delimiter: str) -> int:
    """How many of the first rows the delimiter cuts into one and the same number of cells."""
    rows = islice(_rows(text[: 1 << 20], delimiter), _SAMPLED_ROWS)
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(widths.values(), default=0)
