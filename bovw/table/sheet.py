"""Finding the data among the rows of a CSV file."""

import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bovw._core.errors import BovwError, BovwWarning, require
from bovw.io.tables import Row, read_table
from bovw.table import numbers
from bovw.table.header import Layout, find_header, is_units
from bovw.table.numbers import is_missing, is_number, is_word

MAX_BYTES = 1 << 28

_SAMPLED_ROWS = 200
_SUMMARY = re.compile(r"(?i)(grand )?(totals?|sum|average|mean|median|count|min|max|std?dev|sd):?")


class Sheet(NamedTuple):
    """Rows of equal width. A table with no header gets the names ``column1``, ``column2``…"""

    header: list[str]
    rows: list[Row]
    delimiter: str


def read_sheet(path: Path, header_line: int | None = None) -> Sheet:
    """The table in a file, without any title above it, notes below it, or blank rows.

    The header is found, unless its line is given: 0 if there is none.
    """

    def warn(row: Row, what: str) -> None:
        warnings.warn(f"{path}, line {row.line}: {what}", BovwWarning, stacklevel=3)

    rows, delimiter = _resplit(*read_table(path, MAX_BYTES))
    rows = [row for row in rows if row.line >= (header_line or 0)]
    require(
        rows,
        f"{path} has nothing from line {header_line} on" if header_line else f"{path} is empty",
    )
    layout = Layout.of(rows)
    if header_line is None:
        header, first = find_header(rows, layout)
        if header and layout.has_numbers(header) and header.cell(0):
            warn(header, "took these numbers for names; if they are data, give --header-line 0")
    else:
        header, first = (rows[0], 1) if header_line else (None, 0)
    may_repeat = header and not layout.has_numbers(header) and layout.width > 1
    data = [
        row for row in rows[first:] if not (header and may_repeat and row.cells == header.cells)
    ]
    if header and len(data) > 1 and is_units(data[0], layout):
        warn(data.pop(0), "left out as a row of units")
    while len(data) > 1 and _is_note(data, layout):
        warn(data.pop(), "left out as a note or total under the table")
    require(data, f"{path} has a header, but no rows")

    if header and len(header.cells) == layout.width - 1 and 0 not in layout.numeric:
        header.cells.insert(0, "")  # as R writes it
    width = max(layout.width, header.extent) if header else max(row.extent for row in data)
    for above, row in zip([header or data[0], *data], data, strict=False):
        if len(row.cells) != width or row.is_apart_from(above):
            _square(row, width, delimiter, f"{path}, line {row.line}")
    names = (header.cells + [""] * width)[:width] if header else None
    return Sheet(names or [f"column{number + 1}" for number in range(width)], data, delimiter)


def _square(row: Row, width: int, delimiter: str, place: str) -> None:
    if row.extent > width:
        problem = f"{place}: {row.extent} cells for {width} columns"
        raise BovwError(f"{problem}; quote any cell that holds the separator")
    for cell in row.cells:
        is_rows = (
            "\n" in cell and width > 1 and cell.count(delimiter) >= (width - 1) * cell.count("\n")
        )
        require(not is_rows, f'{place}: a stray " has joined several rows above; remove it')
    row.cells[:] = (row.cells + [""] * width)[:width]


def _resplit(rows: list[Row], delimiter: str) -> tuple[list[Row], str]:
    """Two layouts that no separator describes: spaced numbers, and one column of decimal commas."""
    body = rows[len(rows) // 2 :][:_SAMPLED_ROWS]
    if body and all(len(row.cells) == 1 for row in body):
        words = [row.cells[0].split() for row in body]
        is_spaced = all(len(each) > 1 and all(map(is_number, each)) for each in words)
        if is_spaced and len(set(map(len, words))) == 1:
            return [Row(row.line, ",".join(row.cells).split()) for row in rows], " "
    elif body and delimiter == "," and is_word(rows[0].cells[0]):
        cells = [",".join(row.cells) for row in body]
        has_one_name = all(len(row.cells) == 1 for row in rows if is_word(row.cells[0]))
        if has_one_name and all(re.fullmatch(r"-?\d+(,\d+)?", c) or is_missing(c) for c in cells):
            return [Row(row.line, [",".join(row.cells)]) for row in rows], ";"
    return rows, delimiter


def _is_note(data: list[Row], layout: Layout) -> bool:
    """Whether the last row is no data."""
    row, first = data[-1], data[-1].cell(0)
    if _SUMMARY.fullmatch(first) and layout.numeric:
        return not all(_SUMMARY.fullmatch(each.cell(0)) for each in data[: len(data) // 2])
    is_apart = row.is_apart_from(data[-2]) and not data[1].is_apart_from(data[0])
    if layout.has_words(row) and not layout.has_numbers(row):
        return is_apart or (layout.width > 1 and not layout.spans(row))
    if layout.has_numbers(row):
        return (is_apart or not first) and len(data) > 3 and _is_sum(data, layout)
    is_set_off = is_apart or len(row.cells) == 1 or ":" in first
    return layout.width > 1 and row.extent == 1 and is_word(first) and is_set_off


def _is_sum(data: list[Row], layout: Layout) -> bool:
    columns = [[row.cell(c) for row in data] for c in layout.numeric if is_number(data[-1].cell(c))]
    for mark in ".,":
        values = np.array([numbers.parse(cells, mark)[0] for cells in columns])
        if values[:, -1].any() and np.allclose(np.nansum(values[:, :-1], 1), values[:, -1], 1e-3):
            return True
    return False
