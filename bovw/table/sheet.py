"""Finding the header and the data among the rows of a file."""

import re
import warnings
from collections.abc import Collection
from itertools import pairwise, takewhile
from pathlib import Path

import numpy as np

from bovw._core.errors import BovwWarning, require
from bovw.io.tables import Row
from bovw.table import numbers
from bovw.table.cells import BLANK, NUMBER, TEXT, form_of, sample_of, usual_form
from bovw.table.totals import totals_among

_LEADING_ROWS, _SAMPLED_ROWS = 30, 200
_UNIT = re.compile(r"[(\[].*[)\]]|\D{0,6}[23]?")


def find_table(
    path: Path, rows: list[Row], delimiter: str, header_line: int | None, names: Collection[str]
) -> tuple[list[str], list[Row]]:
    """The header, which may be known by its line or its ``names``, and the rows of data."""

    def leave_out(row: Row, what: str) -> None:
        rows.remove(row)
        warnings.warn(f"{path}, line {row.line}: left out as {what}", BovwWarning, stacklevel=2)

    rows = [row for row in _resplit(rows, delimiter) if row.line >= (header_line or 0)]
    require(rows, f"{path} is empty" + (f" from line {header_line} on" if header_line else ""))
    body, header = _Body(rows), rows[0] if header_line else None
    if header_line is None:
        header = _header_with(names, rows) or _likely_header(path, rows, body)
    if header:
        repeat = None if body.is_data(header) or body.width == 1 else header.cells
        rows = [row for row in rows if row.line > header.line and row.cells != repeat]
        if len(header.cells) == body.width - 1 and body.forms[0] == TEXT:
            header.cells.insert(0, "")  # R does not name the column of row names
        if len(rows) > 1 and body.is_units(rows[0]):
            leave_out(rows[0], "a row of units")
    while not header and len(rows) > 1 and body.is_note(rows[0], rows[1]):
        leave_out(rows[0], "a title")
    while len(rows) > 1 and body.is_note(rows[-1], rows[-2]):
        leave_out(rows[-1], "a note")
    require(rows, f"{path} has a header, but no rows")
    for row in list(totals_among(rows, body.typed)):
        leave_out(row, "a summary of other rows")

    width = max(body.width, _extent(header)) if header else max(map(_extent, rows))
    for above, row in pairwise([header or rows[0], *rows]):
        if len(row.cells) != width or row.line > above.line + 1:
            _square(row, width, delimiter, f"{path}, line {row.line}")
    titles = header.cells + [""] * width if header else [f"column{i + 1}" for i in range(width)]
    return titles[:width], rows


class _Body:
    """What the rows well inside a table say of its columns, to judge those at its ends by."""

    def __init__(self, rows: list[Row]) -> None:
        rows = rows[min(len(rows) // 2, _LEADING_ROWS) :][:_SAMPLED_ROWS]
        extents = np.bincount(list(map(_extent, rows)))
        self.width = int(np.flatnonzero(extents >= extents.max() / 2)[-1])
        self.step = round((rows[-1].line - rows[0].line) / max(1, len(rows) - 1)) or 1  # in lines
        columns = ([row.cell(i) for row in rows] for i in range(self.width))
        self.forms = [usual_form(sample_of(cells, self.width)) for cells in columns]
        self.typed = [i for i, form in enumerate(self.forms) if form not in (BLANK, TEXT)]

    def fit(self, row: Row) -> tuple[int, int]:
        """How many of a row's cells suit their columns of numbers or dates, and how many do not."""
        filled = [i for i in self.typed if form_of(row.cell(i)) != BLANK]
        odd = [row.cell(i) for i in filled if form_of(row.cell(i)) not in (self.forms[i], NUMBER)]
        return len(filled) - len(odd), len(set(odd))

    def spans(self, row: Row) -> bool:
        """Whether a row is as wide as the table, as a title or a note seldom is."""
        n_filled = sum(bool(cell.strip()) for cell in row.cells) + (not row.cell(0))
        return n_filled >= min(self.width, max(2, 0.6 * self.width))

    def is_data(self, row: Row) -> bool:
        n_suited, n_odd = self.fit(row)
        return self.spans(row) and n_suited > n_odd == 0

    def is_units(self, row: Row) -> bool:
        is_bare = all(row.cell(i)[:1] in "-([" for i in {*range(self.width)} - {*self.typed})
        is_short = all(_UNIT.fullmatch(row.cell(i)) for i in self.typed)
        return self.fit(row)[1] > self.fit(row)[0] == 0 and is_bare and is_short

    def is_note(self, row: Row, neighbour: Row) -> bool:
        """Whether a row at an end holds no value, and is set off from the table by its shape."""
        (n_suited, n_odd), is_apart = self.fit(row), abs(row.line - neighbour.line) > self.step
        is_set_off = n_odd or is_apart or len(row.cells) < self.width or ": " in row.cell(0)
        return bool(is_set_off and not self.spans(row) and not n_suited)


def _header_with(names: Collection[str], rows: list[Row]) -> Row | None:
    wanted, leading = set(map(str.casefold, names)), rows[: _LEADING_ROWS if names else 0]
    counts = [sum(cell.strip().casefold() in wanted for cell in row.cells) for row in leading]
    return rows[counts.index(max(counts))] if any(counts) else None


def _likely_header(path: Path, rows: list[Row], body: _Body) -> Row | None:
    """The fullest row above the data whose cells are unlike their columns."""
    candidates = []
    for place, row in enumerate(rows[: min(_LEADING_ROWS, max(1, len(rows) - 1))]):
        below, (n_suited, n_odd) = rows[place + 1 :][:_SAMPLED_ROWS], body.fit(row)
        if not body.typed:  # a category comes again, and a name does not
            seen = [{each.cell(i).casefold() for each in below} for i in range(body.width)]
            n_suited = sum(row.cell(i).casefold() in each for i, each in enumerate(seen))
            n_odd = (sum(len(each) < len(below) for each in seen) or body.width) - n_suited
        if body.spans(row) and n_odd > n_suited:
            is_prose = all(cell.startswith(" ") for cell in row.cells[1:])
            follows_gap = place > 0 and row.line - rows[place - 1].line > body.step
            n_names = len(set(map(str.strip, row.cells)) - {""})
            candidates.append(((n_names, not is_prose, follows_gap, -place), row))
        elif body.spans(row) and n_suited and not (n_odd and body.typed):
            if not candidates and _has_numbers_for_names(path, row, below, body):
                return row
            break
    return max(candidates)[1] if candidates else None


def _has_numbers_for_names(path: Path, row: Row, below: list[Row], body: _Body) -> bool:
    """Years, wavelengths and the 0, 1, 2 of pandas form a series, and are unlike what is below."""
    columns = [i for i in body.typed if form_of(row.cell(i)) == NUMBER]
    steps = np.diff(names := numbers.parse_any(list(map(row.cell, columns))))
    if not (len(steps) and below) or abs(np.sign(steps).sum()) < len(steps):
        return False
    values = np.array([numbers.parse_any([each.cell(i) for each in below]) for i in columns])
    low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    is_far = len(below) > 1 and (abs(2 * names - low - high) > 3 * (high - low)).all()
    is_even, is_long = len(steps) > 1 and np.allclose(steps, steps[0]), len(names) >= 5
    if [row.cell(i) for i in columns] == list(map(str, range(len(names)))):
        has_whole = any(each.cell(i).isdecimal() for each in below for i in columns)
        is_far, is_even = not has_whole or not row.cell(0) or len(names) >= 8, True
    elif np.isin(names, range(1800, 2100)).all() and (abs(values - 2000) > 200).any():
        return bool(is_far or is_even or abs(steps[0]) == 1)
    problem = f"{path}, line {row.line}: cannot tell whether these numbers are names or data"
    remedy = f"give --header-line {row.line} for names, or --header-line 0 for data"
    require(is_far or not (is_even and is_long), f"{problem}; {remedy}")
    return bool(is_far and (is_even or is_long))


def _resplit(rows: list[Row], delimiter: str) -> list[Row]:
    """Two layouts that no separator describes: spaced numbers, and one column of decimal commas."""
    lines = [delimiter.join(row.cells) for row in rows[len(rows) // 2 :][:_SAMPLED_ROWS]]
    words = [line.split() for line in lines if delimiter not in line]
    is_spaced = len(words) == len(lines) and len(set(map(len, words))) == 1 < len(words[0])
    if is_spaced and all(form_of(word) in (NUMBER, BLANK) for each in words for word in each):
        return [Row(row.line, delimiter.join(row.cells).split()) for row in rows]
    titles = takewhile(lambda row: form_of(row.cell(0)) == TEXT, rows[:_LEADING_ROWS])
    has_one_name = delimiter == "," and {len(row.cells) for row in titles} == {1}
    if has_one_name and all(re.fullmatch(r"-?\d+(,\d+)?|[^\d,]*", line) for line in lines):
        return [Row(row.line, [",".join(row.cells)]) for row in rows]
    return rows


def _square(row: Row, width: int, delimiter: str, place: str) -> None:
    problem = f"{place}: {_extent(row)} cells for {width} columns"
    require(_extent(row) <= width, f"{problem}; quote any cell that holds the separator")
    for cell in row.cells if delimiter else ():
        is_rows = cell.count(delimiter) >= (width - 1) * cell.count("\n") > 0
        require(not is_rows, f'{place}: a stray " has joined several rows above; remove it')
    row.cells[:] = (row.cells + [""] * width)[:width]


def _extent(row: Row) -> int:
    """The number of cells up to the last that holds anything."""
    return next(count for count in range(len(row.cells), 0, -1) if row.cell(count - 1))
