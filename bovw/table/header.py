"""Which of a file's first rows names the columns, if any does."""

import re
from typing import NamedTuple

import numpy as np

from bovw.io.tables import Row
from bovw.table import numbers
from bovw.table.numbers import is_number, is_word

_LEADING_ROWS, _SAMPLED_ROWS = 30, 200
_UNIT = re.compile(r"[(\[].*[)\]]|.{0,6}")


class Layout(NamedTuple):
    """What the body of a table says about its columns."""

    width: int
    numeric: list[int]

    @classmethod
    def of(cls, rows: list[Row]) -> Layout:
        body = rows[min(len(rows) // 2, _LEADING_ROWS) :][:_SAMPLED_ROWS]
        extents = np.bincount([row.extent for row in body])
        width = int(np.flatnonzero(extents >= extents.max() / 2)[-1])
        columns = ([row.cell(column) for row in body] for column in range(width))
        counts = [(sum(map(is_number, each)), sum(map(is_word, each))) for each in columns]
        return cls(width, [i for i, (found, words) in enumerate(counts) if found >= max(1, words)])

    def spans(self, row: Row) -> bool:
        """Whether a row is as wide as the table, as a title or a note seldom is."""
        n_filled = sum(bool(cell.strip()) for cell in row.cells)
        return n_filled >= max(self.width - 1 if self.width < 8 else 0.75 * self.width, 1) and (
            n_filled >= min(self.width, 3) or not row.cell(0)
        )

    def has_numbers(self, row: Row) -> bool:
        return any(is_number(row.cell(column)) for column in self.numeric)

    def has_words(self, row: Row) -> bool:
        return any(is_word(row.cell(column)) for column in self.numeric)


def find_header(rows: list[Row], layout: Layout) -> tuple[Row | None, int]:
    """The row of names, if there is one, and the position of the first row of data."""
    leading, start = rows[: min(_LEADING_ROWS, max(1, len(rows) - 1))], 0
    is_spaced_out = (
        sum(map(Row.is_apart_from, leading[1:], leading, strict=False)) > len(leading) // 2
    )

    def is_names(row: Row) -> bool:
        # R leaves out the name of the column of row names.
        fits = layout.spans(row) or len(row.cells) == layout.width - 1 > 1
        return (
            fits and not layout.has_numbers(row) and (layout.has_words(row) or not layout.numeric)
        )

    for place in range(1, 0 if is_spaced_out else min(len(leading), 10)):
        if leading[place].is_apart_from(leading[place - 1]) and is_names(leading[place]):
            is_repeat = any(row.cells == leading[place].cells for row in leading[:place])
            if not is_repeat and (layout.numeric or _is_new(rows, place, layout)):
                start = place  # what stands above the gap is a title, even with several cells
    full = next((i for i in range(start, len(leading)) if _is_full(rows, i, layout)), start)

    if not layout.numeric:
        return (rows[full], full + 1) if _is_new(rows, full, layout) else (None, full)
    names = [i for i in range(start, full) if is_names(rows[i])]
    while full < len(leading) and is_names(rows[full]):
        names.append(full)
        full += 1
    if names:
        best = max(names, key=lambda i: _merit(rows[i]))
        return rows[best], best + 1
    if _has_numbers_for_names(rows[full], rows[full + 1 :][:_SAMPLED_ROWS], layout):
        return rows[full], full + 1
    while full > start and not layout.has_words(rows[full - 1]) and rows[full - 1].extent > 1:
        full -= 1  # a row of data with many gaps
    return None, full


def is_units(row: Row, layout: Layout) -> bool:
    """Whether the row under a header gives units, which only columns of numbers have."""
    others = (row.cell(i) for i in range(layout.width) if i not in layout.numeric)
    is_short = all(_UNIT.fullmatch(row.cell(column)) for column in layout.numeric)
    return layout.has_words(row) and not layout.has_numbers(row) and is_short and not any(others)


def _is_full(rows: list[Row], place: int, layout: Layout) -> bool:
    row, below = rows[place], rows[min(place + 1, len(rows) - 1)]
    is_prose = _is_prose(row) and not _is_prose(below) and not layout.has_numbers(below)
    return layout.spans(row) and not is_prose


def _is_prose(row: Row) -> bool:
    """Whether a row is a sentence that happened to hold the separator."""
    return len(row.cells) > 1 and all(cell.startswith(" ") for cell in row.cells[1:])


def _merit(row: Row) -> tuple[bool, int]:
    return not _is_prose(row), len({cell.strip() for cell in row.cells} - {""})


def _is_new(rows: list[Row], place: int, layout: Layout) -> bool:
    """Whether most of a row's cells never come again in their columns."""
    below = rows[place + 1 :][:_SAMPLED_ROWS]
    n_new = sum(
        all(row.cell(column).casefold() != rows[place].cell(column).casefold() for row in below)
        for column in range(layout.width)
    )
    return 2 * n_new > layout.width


def _has_numbers_for_names(row: Row, below: list[Row], layout: Layout) -> bool:
    """Years, wavelengths and the 0, 1, 2 of pandas rise evenly, and are unlike what is below."""
    columns = [column for column in layout.numeric if is_number(row.cell(column))]
    if len(columns) < 2 or not below or not all(row.cell(c).isdecimal() for c in columns):
        return not columns and layout.has_words(row)
    names = np.array([float(row.cell(column)) for column in columns])
    values = np.array([numbers.parse([each.cell(c) for each in below], ".")[0] for c in columns])
    is_whole = all(each.cell(column).isdecimal() for each in below for column in columns)
    if np.array_equal(names, np.arange(len(names))):
        has_corner = not row.cell(0) and columns[0] == 1
        return has_corner or len(names) > 4 or not (is_whole or (values % 1 == 0).any())
    steps, lowest, highest = np.diff(names), np.fmin.reduce(values, 1), np.fmax.reduce(values, 1)
    are_years = ((names >= 1800) & (names < 2200)).all() and len(columns) < layout.width
    reach = 0 if are_years else highest - lowest
    is_unlike = ((names < lowest - reach) | (names > highest + reach)).all()
    is_even = len(steps) > 1 and not np.ptp(steps)
    is_series = (steps > 0).all() or (steps < 0).all()
    return bool(
        is_series
        and (are_years or is_even)
        and (is_unlike or (are_years and steps[0] == 1 and not np.ptp(steps)))
    )
