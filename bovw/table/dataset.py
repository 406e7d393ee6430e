"""A table's columns as numbers, and which of them are worth clustering by."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bovw._core.errors import BovwError, require, suggest
from bovw._core.schema import Array
from bovw._runtime.mapped import converted
from bovw.io.vectors import read_arrays
from bovw.table import numbers
from bovw.table.sheet import Sheet, read_sheet

MOST_CATEGORIES = 100

_SAMPLED_CELLS = 500
_COLUMNS_COPIED = 64  # of an array; past this, its rows come back as their numbers
_NAMES_AN_ID = re.compile(
    r"(?i:(.*[^a-z])?(id|uuid|guid|zip|postcode))|.*[a-z]I[dD]|(?i:id[^a-z].*)"
)
_MAY_NAME_AN_ID = re.compile(
    r"(.*[^a-z])?(index|idx|no|nr|num|number|code|key|row|serial|customer|user|account)\.?|#|"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d\d?\2\d{{1,4}}|\d\d?\.?[- ]{_MONTH}[-, ]+\d+|{_MONTH} \d\d?,? \d+)"
    r"([ t].*)?|\d{4}-\d\d|\d\d\.\d\d\.|\d\d?:\d\d(:\d\d)?"
)


class ReadingOptions(NamedTuple):
    """What the user says of a table: columns by name, and how it is laid out."""

    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    header_line: int | None = None
    is_square: bool = False  # of distances, so that every column of numbers counts


@dataclass
class Column:
    name: str
    categories: list[str] | None = None  # what the values 0, 1, 2… stand for
    left_out: str | None = None  # why


@dataclass
class Dataset:
    """A table as it was read, and the values of the columns in use, with NaN for a missing one."""

    header: list[str]
    cells: Iterable[Sequence[object]]
    columns: list[Column]
    values: Array
    is_encoded: bool  # by `bovw encode`, whose columns already share a unit

    @property
    def used(self) -> list[Column]:
        return [column for column in self.columns if not column.left_out]


def read_dataset(path: Path, options: ReadingOptions) -> Dataset:
    suffix = path.suffix.lower()
    require(suffix not in (".xlsx", ".xls", ".ods", ".numbers"), f"save {path} as CSV first")
    is_array = suffix in (".npy", ".npz")
    dataset = (
        _from_arrays(path, options)
        if is_array
        else _from_sheet(path, read_sheet(path, options.header_line), options)
    )
    reasons = ", ".join(f"{column.name} ({column.left_out})" for column in dataset.columns[:8])
    require(dataset.used, f"{path} has no column to cluster by: {reasons}; use one with --keep")
    return dataset


def _from_arrays(path: Path, options: ReadingOptions) -> Dataset:
    values, paths = read_arrays(path)
    columns = [Column(f"v{number}") for number in range(values.shape[1])]
    require(not options.categorical, f"{path} holds only numbers; for categories, give a CSV file")
    for number in _named(options.ignore, columns, path):
        columns[number].left_out = "ignored"
    header, cells = [column.name for column in columns], map(list, values)
    if paths or len(columns) > _COLUMNS_COPIED:
        header = ["path" if paths else "row"]
        cells = ([each] for each in paths or range(len(values)))  # type: ignore[assignment]
    if options.ignore:
        is_used = [not column.left_out for column in columns]
        values = converted(values, lambda block: block[:, is_used])
    return Dataset(header, cells, columns, values, is_encoded=bool(paths))


def _from_sheet(path: Path, sheet: Sheet, options: ReadingOptions) -> Dataset:
    columns = [Column(name.strip() or f"column{i + 1}") for i, name in enumerate(sheet.header)]
    ignored, kept, coded = (
        _named(names, columns, path)
        for names in (options.ignore, options.keep, options.categorical)
    )
    by_column = list(
        map(numbers.without_unit, zip(*(row.cells for row in sheet.rows), strict=True))
    )
    samples = [cells[:: len(cells) // _SAMPLED_CELLS + 1] for cells in by_column]
    marks = numbers.decimal_marks(samples, sheet.delimiter)
    is_encoded = sheet.header[:3] == ["path", "v0", "v1"]

    values = []
    for number, (column, cells) in enumerate(zip(columns, by_column, strict=True)):
        if number in ignored:
            column.left_out = "ignored"
            continue
        found, strays = numbers.parse(cells, marks[number])
        is_text = number in coded or len(strays) > np.isfinite(found).sum()
        if is_text:
            found, column.categories = _coded(cells)
        if number not in kept | coded and (is_text or not options.is_square):
            title = sheet.header[number].strip()
            column.left_out = _objection(title, samples[number], found, is_text)
        if column.left_out:
            continue
        if strays and not is_text:
            raise BovwError(
                f"{path}, line {sheet.rows[strays[0]].line}: '{cells[strays[0]]}' in column "
                f"'{column.name}' is not a number; correct or empty it, or --ignore the column"
            )
        require(np.isfinite(found).any(), f"column '{column.name}' of {path} is empty")
        values.append(found)
    matrix = np.column_stack(values) if values else np.empty((0, 0))
    return Dataset(sheet.header, [row.cells for row in sheet.rows], columns, matrix, is_encoded)


def _named(names: Sequence[str], columns: list[Column], path: Path) -> set[int]:
    """The positions of columns, named in any letter case."""
    found = set()
    for name in names:
        exact = [i for i, column in enumerate(columns) if column.name == name]
        loose = [i for i, c in enumerate(columns) if c.name.casefold() == name.strip().casefold()]
        if not loose and "," in name:
            found |= _named(name.split(","), columns, path)
        elif not loose:
            hint = suggest(name, [column.name for column in columns[:200]])
            raise BovwError(f"{path} has no column '{name}'; {hint}")
        found.update(exact or loose)
    return found


def _coded(cells: Sequence[str]) -> tuple[Array, list[str]]:
    """Categories in order of appearance. Letter case, spacing and a full stop do not count."""
    codes: dict[str, float] = dict.fromkeys(numbers.MISSING, np.nan)
    spellings: dict[str, float] = {}
    names: list[str] = []
    values = np.empty(len(cells))
    for place, cell in enumerate(cells):
        if cell not in spellings:
            key = " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).removesuffix(".")
            if key not in codes:
                codes[key] = len(names)
                names.append(cell.strip())
            spellings[cell] = codes[key]
        values[place] = spellings[cell]
    if len(names) == 1:  # a column of ticks, where a blank means no
        is_blank = np.array([not cell.strip() for cell in cells])
        return np.where(is_blank, 1, values), [*names, "(blank)"]
    return values, names


def _objection(name: str, sample: Sequence[str], values: Array, is_text: bool) -> str | None:
    """Why a column should not count, if there is a reason."""
    known = values[~np.isnan(values)]
    n_distinct = len(np.unique(known))
    cells = [cell.strip().lower() for cell in sample if cell.strip()]
    if n_distinct <= 1:
        return "constant" if n_distinct else "empty"
    if re.fullmatch("(earlier_)*cluster", name.lower()):
        return "an earlier result"
    if is_text and 2 * sum(bool(_DATE.fullmatch(cell)) for cell in cells) > len(cells):
        return "dates or times"
    is_whole, is_unique = not (known % 1).any(), n_distinct == len(known)
    if is_text:
        is_id = n_distinct > min(MOST_CATEGORIES, max(len(known) / 2, 3)) or is_unique
    else:
        is_dense = is_unique and np.ptp(known) < 1.1 * len(known)
        is_counter = is_dense and len(known) >= (10 if known[0] <= 1 else 30)
        is_id = is_whole and (is_counter or any(re.fullmatch(r"0\d\d+", cell) for cell in cells))
    is_named = _NAMES_AN_ID.fullmatch(name) or (
        is_unique and _MAY_NAME_AN_ID.fullmatch(name.lower())
    )
    return "an identifier" if is_id or (is_whole and is_named) else None
