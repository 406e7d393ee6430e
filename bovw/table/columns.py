"""What each column of a table holds, and its cells as numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bovw._core.errors import BovwError, require, suggest
from bovw._core.schema import Array
from bovw._runtime.mapped import converted
from bovw.io.workbooks import as_text
from bovw.table import numbers, times
from bovw.table.cells import BLANK, NUMBER, TIME, sample_of, usual_form
from bovw.table.source import Cells, Table

MOST_CATEGORIES = 100

_FEW_VALUES, _RARE = 10, 0.05
_NO_CATEGORY = "", "?", "#N/A", "<NA>", "NaN"
_NAMES_AN_ID = re.compile(
    r"(?i:(.*[^a-z])?(id|uuid|guid|zip|postcode))|.*[a-z]I[dD]|(?i:id[^a-z].*)"
)
_MAY_NAME_AN_ID = re.compile(
    r"(.*[^a-z])?(index|idx|no|nr|num|number|code|key|row|serial|customer|user|account)\.?|#|"
)


class Column(NamedTuple):
    """How a column was treated.

    Attributes:
        kind: ``numbers``, ``categories``, ``times``, or why it was left out.
        spelling: The decimal mark of numbers, or the format of times.
        unit: What leads or follows each number.
        categories: What the codes 0, 1, 2… stand for.
    """

    name: str
    kind: str = "numbers"
    spelling: str = ""
    unit: str = ""
    categories: tuple[str, ...] = ()

    @property
    def is_used(self) -> bool:
        return self.kind in ("numbers", "categories", "times")


def infer_columns(
    table: Table, ignored: set[int], kept: set[int], coded: set[int], *, keep_numbers: bool
) -> tuple[list[Column], Array]:
    """The treatment of each column, and the values of those in use, with NaN for a gap."""
    if isinstance(table.columns, np.ndarray) and not coded:
        columns = [
            Column(n, "ignored" if i in ignored else "numbers") for i, n in enumerate(table.names)
        ]
        require(len(ignored) < len(columns), f"every column of {table.title} is ignored")
        return columns, values_of(table, columns, "")
    reader, columns, used = _Reader(table), [], []
    for i, name in enumerate(table.names):
        if i in ignored:
            columns.append(Column(name, "ignored"))
            continue
        column, values = reader.infer(i, is_coded=i in coded, is_kept=i in kept)
        is_wanted = i in kept or i in coded or (keep_numbers and column.kind == "numbers")
        if not is_wanted and (
            reason := _objection(table.header[i], column, reader.samples[i], values)
        ):
            column = Column(name, reason)
        elif column.is_used:
            require(not np.isnan(values).all(), f"column '{name}' of {table.title} is empty")
            used.append(reader.checked(i, column, values))
        columns.append(column)
    reasons = ", ".join(f"{column.name} ({column.kind})" for column in columns[:8])
    require(used, f"{table.title} has no column to cluster by: {reasons}; use one with --keep")
    return columns, np.column_stack(used)


def values_of(table: Table, columns: Sequence[Column], delimiter: str) -> Array:
    """The values of a table under a treatment that was inferred from one with ``delimiter``."""
    used = [column for column in columns if column.is_used]
    places = list(positions_of([column.name for column in used], table))
    if isinstance(table.columns, np.ndarray) and all(c.kind == "numbers" for c in used):
        is_whole = places == list(range(len(table.columns)))
        return table.columns.T if is_whole else converted(table.columns.T, lambda b: b[:, places])
    reader, found = _Reader(table), []
    for i, column in zip(places, used, strict=True):
        if column.kind == "numbers":
            mark = reader.mark(i, column.spelling if table.delimiter == delimiter else "")
            column = column._replace(spelling=mark)
        elif column.spelling.endswith("first"):
            order = times.day_order(_texts(table.columns[i]))
            column = column._replace(spelling=order or column.spelling)
        found.append(reader.checked(i, column, _parse(table.columns[i], column)))
    return np.column_stack(found)


def positions_of(names: Sequence[str], table: Table) -> Iterator[int]:
    """Where columns lie, named in any letter case. One name may list several, with commas."""
    places = {_key(name): i for i, name in enumerate(table.names)}
    exact = {name: i for i, name in enumerate(table.names)}
    for name in names:
        if (place := exact.get(name, places.get(_key(name)))) is not None:
            yield place
        elif "," in name and all(_key(each) in places for each in name.split(",")):
            yield from positions_of(name.split(","), table)
        else:
            hint = suggest(name, table.names[:200])
            raise BovwError(f"{table.title} has no column '{name}'; {hint}")


class _Reader:
    """Reads a column in the light of the others, which may show the decimal mark."""

    def __init__(self, table: Table) -> None:
        self._table, width = table, len(table.columns)
        self.samples = [
            [] if isinstance(c, np.ndarray) else sample_of(c, width) for c in table.columns
        ]
        self._forms = list(map(usual_form, self.samples))

    def mark(self, i: int, known: str = "") -> str:
        marks, delimiter = self._marks, self._table.delimiter
        return marks[0][i] or known or numbers.likely_mark(self.samples[i], marks[1], delimiter)

    def infer(self, i: int, *, is_coded: bool, is_kept: bool) -> tuple[Column, Array]:
        name, cells, form = self._table.names[i], self._table.columns[i], self._forms[i]
        spelling = None
        if not is_coded and (form.kind == "number" or form == BLANK):
            column = Column(name, "numbers", self.mark(i), form.unit)
            known = (values := _parse(cells, column))[np.isfinite(values)]
            if len(known) and form in (NUMBER, BLANK) and not self._table.is_encoded:
                spelling = times.stamp_format(name, known)
            if not spelling and not _is_graded(cells, values):
                return column, values
        if spelling or (form == TIME and not is_coded):
            if not is_kept:
                return Column(name, "dates or times"), np.empty(0)
            spelling = spelling or times.day_order(_texts(cells))
            problem = f"cannot tell days from months in column '{name}' of {self._table.title}"
            require(spelling, f"{problem}; write them as 2024-01-31")
            column = Column(name, "times", str(spelling))
        else:
            column = Column(name, "categories", categories=self._categories(_texts(cells)))
        return column, _parse(cells, column)

    def checked(self, i: int, column: Column, values: Array) -> Array:
        if (is_stray := np.isinf(values)).any():
            row, wanted = int(is_stray.argmax()), "time" if column.kind == "times" else "number"
            problem = f"'{self._table.columns[i][row]}' in column '{column.name}' is not a {wanted}"
            remedy = "correct or empty it, or --ignore the column"
            if row == 0 and self._table.lines:
                remedy += "; if that line is the header, give --header-line"
            raise BovwError(f"{self._table.place(row)}: {problem}; {remedy}")
        return values

    def _categories(self, cells: Sequence[str]) -> tuple[str, ...]:
        """The first spelling of each, in order of appearance."""
        counts, names = Counter(map(str.strip, cells)), dict[str, str]()
        for cell, count in counts.items():
            # NA, None and null are words like any other, unless the table shows otherwise.
            may_be_gap = count < _RARE * len(cells) and numbers.is_missing(cell)
            if cell not in _NO_CATEGORY and not (may_be_gap and self._is_among_numbers(cell)):
                names.setdefault(_key(cell), cell)
        is_ticks = len(names) == 1 and "" in counts  # a blank then means no
        return (*names.values(), "") if is_ticks else tuple(names.values())

    def _is_among_numbers(self, cell: str) -> bool:
        pairs = zip(self._table.columns, self._forms, strict=True)
        return any(cell in cells for cells, form in pairs if form.kind == "number")

    @cached_property
    def _marks(self) -> tuple[list[str], Counter[str]]:
        pairs = zip(self.samples, self._forms, strict=True)
        marks = [numbers.shown_mark(c, f.unit) if f.kind == "number" else "" for c, f in pairs]
        return marks, Counter(marks)


def _parse(cells: Cells, column: Column) -> Array:
    """NaN for a gap or an unseen category, and infinity for a cell that does not belong."""
    if column.kind == "numbers":
        if isinstance(cells, np.ndarray):
            return cells.astype(np.float64, copy=False)
        return numbers.parse(cells, column.spelling, column.unit)
    codes = {_key(name): code for code, name in enumerate(column.categories)}

    def value(cell: str) -> float:
        if column.kind == "categories":
            return codes.get(_key(cell), np.nan)
        try:
            return (
                np.nan if numbers.is_missing(cell) else times.seconds(cell.strip(), column.spelling)
            )
        except ValueError, OverflowError:
            return np.inf

    texts = _texts(cells)
    values = {cell: value(cell) for cell in set(texts)}
    return np.array([values[cell] for cell in texts], np.float64)


def _texts(cells: Cells) -> Sequence[str]:
    return list(map(as_text, cells.tolist())) if isinstance(cells, np.ndarray) else cells


def _key(text: str) -> str:
    """Letter case, spacing, a full stop and the zeros of 1.0 do not count."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return re.sub(r"(?<=\d)\.0+$|(?<=.)\.$", "", key)


def _is_graded(cells: Cells, values: Array) -> bool:
    """Whether words are among a few values that recur, as in 2, 4, more; or are most of them."""
    if isinstance(cells, np.ndarray):
        return False
    n_words, n_numbers = np.isinf(values).sum(), np.isfinite(values).sum()
    if n_words <= max(1, _RARE * len(cells)):
        return bool(n_words > n_numbers)
    return bool(n_words > n_numbers or len(set(cells)) <= min(_FEW_VALUES, len(cells) / 4))


def _objection(title: str, column: Column, sample: Sequence[str], values: Array) -> str | None:
    """Why a column should not count, if there is a reason."""
    if not column.is_used:
        return column.kind
    known, title = values[np.isfinite(values)], title.strip()
    n_distinct = len(np.unique(known))
    if n_distinct <= 1:
        return "constant" if n_distinct else "empty"
    if re.fullmatch("(earlier_)*cluster", title.lower()):
        return "an earlier result"
    is_whole, is_unique = not (known % 1).any(), n_distinct == len(known)
    if column.categories:
        is_id = n_distinct > min(MOST_CATEGORIES, max(len(known) / 2, 3)) or is_unique
    else:
        is_dense = is_unique and np.ptp(known) < 1.1 * len(known)
        is_counter = is_dense and len(known) >= (10 if known[0] <= 1 else 30)
        is_id = is_whole and (is_counter or any(re.fullmatch(r" *0\d\d+ *", c) for c in sample))
    is_named = _NAMES_AN_ID.fullmatch(title) or (
        is_unique and _MAY_NAME_AN_ID.fullmatch(title.lower())
    )
    return "an identifier" if is_id or (is_whole and is_named) else None
