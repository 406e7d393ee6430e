"""Finding the header and the data among the rows of a CSV file."""

import re
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bovw.errors import BovwError, BovwWarning, require
from bovw.io.tables import Row, read_rows
from bovw.table.numbers import is_missing, marks_fitting

MAX_BYTES = 1 << 28

_SAMPLED_ROWS, _LEADING_ROWS = 200, 30
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


class Sheet(NamedTuple):
    """Rows of equal width. A table with no header gets the names ``column1``, ``column2``…"""

    header: list[str]
    rows: list[Row]


def read_sheet(path: Path) -> Sheet:
    """The table in a file, without any title above it, notes below it, or blank rows."""
    rows = _resplit(read_rows(path, MAX_BYTES))
    require(rows, f"{path} is empty")
    body = rows[min(len(rows) // 2, _LEADING_ROWS) :][:_SAMPLED_ROWS]
    width = max(Counter(map(_extent, body)).most_common(), key=lambda pair: pair[::-1])[0]
    numeric = [column for column in range(width) if _is_numeric([_cell(r, column) for r in body])]
    header, first = _header(rows, width, numeric)
    data = [row for row in rows[first:] if not (numeric and header and row.cells == header.cells)]
    while len(data) > 1 and _is_note(data[-1], data[-2], width, numeric):
        message = f"{path}, line {data.pop().line}: left out as a note or total under the table"
        warnings.warn(message, BovwWarning, stacklevel=2)
    require(data, f"{path} has a header, but no rows")

    width = max(width, _extent(header)) if header else max(map(_extent, data))
    for row in data:
        if len(row.cells) != width:
            if _extent(row) > width:
                problem = f"{path}, line {row.line}: {_extent(row)} cells for {width} columns"
                raise BovwError(f"{problem}; quote any cell that holds the separator")
            row.cells[:] = (row.cells + [""] * width)[:width]
    names = (header.cells + [""] * width)[:width] if header else None
    return Sheet(names or [f"column{number + 1}" for number in range(width)], data)


def _resplit(rows: list[Row]) -> list[Row]:
    """Two layouts that no separator describes: spaced numbers, and one column of decimal commas."""
    body = rows[len(rows) // 2 :][:_SAMPLED_ROWS]
    if all(len(row.cells) == 1 for row in body):
        words = [row.cells[0].split() for row in body]
        is_spaced = all(len(each) > 1 and all(map(marks_fitting, each)) for each in words)
        if is_spaced and len(set(map(len, words))) == 1:
            return [Row(row.line, ",".join(row.cells).split()) for row in rows]
    elif all(len(row.cells) == 1 for row in rows if not marks_fitting(row.cells[0])):
        has_header = not marks_fitting(rows[0].cells[0])
        if has_header and all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row.cells)) for row in body):
            return [Row(row.line, [",".join(row.cells)]) for row in rows]
    return rows


def _header(rows: list[Row], width: int, numeric: list[int]) -> tuple[Row | None, int]:
    """The row of names, if there is one, and the position of the first row of data."""

    def is_full(row: Row) -> bool:
        return _filled(row) >= min(max(2, width / 2), max(1, width - (not row.cells[0].strip())))

    def is_wordy(row: Row) -> bool:
        cells = [_cell(row, column) for column in numeric]
        return 2 * sum(map(_is_word, cells)) >= max(1, sum(not is_missing(cell) for cell in cells))

    leading = rows[:_LEADING_ROWS]
    first = next((i for i, row in enumerate(leading) if is_full(row) and not is_wordy(row)), 0)
    if named := [i for i in range(first) if is_full(rows[i]) and is_wordy(rows[i])]:
        # The fullest; of equals the last, unless that repeats itself, as a row of units does.
        best = max(named, key=lambda i: (len({_cell(rows[i], c) for c in range(width)} - {""}), i))
        return rows[best], named[-1] + 1
    below = rows[first + 1 :][:_SAMPLED_ROWS]
    if _names_columns(rows[first], below, width, numeric):
        return rows[first], first + 1
    while first and not any(map(_is_word, (_cell(rows[first - 1], c) for c in numeric or [0]))):
        first -= 1  # a row of data with many gaps
    return None, first


def _names_columns(row: Row, below: list[Row], width: int, numeric: list[int]) -> bool:
    """Whether a row is a header, though no word stands above a column of numbers."""
    columns = [{_cell(each, column).casefold() for each in below} for column in range(width)]
    is_new = [_cell(row, column).casefold() not in columns[column] for column in range(width)]
    if not numeric:
        return 2 * sum(is_new) > width
    cells = [cell for column in numeric if (cell := _cell(row, column))]
    if not cells or not all(cell.isdecimal() and len(cell) < 5 for cell in cells):
        return False
    numbers = np.array(list(map(int, cells)))
    steps = set(np.diff(numbers).tolist())
    are_years = len(steps) == 1 and 0 not in steps and 1900 <= numbers.min() <= numbers.max() < 2100
    is_count = steps == {1} and numbers[0] <= 1
    has_fractions = any(not cell.isdecimal() for c in numeric for cell in columns[c] if cell)
    return are_years or (is_count and (has_fractions or len(cells) > 4))


def _is_note(row: Row, above: Row, width: int, numeric: list[int]) -> bool:
    first = _cell(row, 0)
    if _TOTAL.fullmatch(first) and numeric and not _TOTAL.fullmatch(_cell(above, 0)):
        return True
    words = [cell for column in numeric if _is_word(cell := _cell(row, column))]
    if words and width > 1 and not any(marks_fitting(_cell(row, column)) for column in numeric):
        return True
    is_apart = row.line > above.line + 1 or len(row.cells) == 1 or ":" in first
    return width > 1 and _extent(row) == 1 and _is_word(first) and is_apart


def _is_numeric(cells: list[str]) -> bool:
    n_numbers = sum(bool(marks_fitting(cell)) for cell in cells)
    return n_numbers > 0 and n_numbers >= sum(map(_is_word, cells))


def _is_word(cell: str) -> bool:
    return not is_missing(cell) and not marks_fitting(cell)


def _cell(row: Row, column: int) -> str:
    return row.cells[column].strip() if column < len(row.cells) else ""


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _extent(row: Row) -> int:
    """The number of cells up to the last that holds anything."""
    return max(number for number, cell in enumerate(row.cells, 1) if cell.strip())
