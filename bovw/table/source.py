"""One view of a table, whether it comes as a file, a data frame or a matrix."""

import csv
import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
lazy import narwhals.stable.v2 as nw

from bovw._core.errors import BovwError, require
from bovw._core.schema import Array
from bovw._runtime.mapped import spooled
from bovw.cluster.distances import as_table
from bovw.io.tables import read_rows
from bovw.io.vectors import read_arrays
from bovw.io.workbooks import as_text
from bovw.table.sheet import find_table

MAX_BYTES = 1 << 28

_COLUMNS_COPIED = 64  # of a matrix; past this, its rows come back as their paths or numbers

type Cells = Sequence[str] | Array  # text as it was typed, or numbers


@dataclass(frozen=True)
class Table:
    """Columns under their names.

    Attributes:
        columns: Of a matrix of numbers, its transposed view.
        lines: Where each row lies in its file.
        delimiter: The separator of a CSV file.
        paths: The images that the rows of a matrix encode.
    """

    title: str
    header: list[str]
    columns: Sequence[Cells] | Array
    lines: Sequence[int] = ()
    delimiter: str = ""
    paths: list[str] | None = None

    def __len__(self) -> int:
        return len(self.columns[0])

    @cached_property
    def names(self) -> list[str]:
        """The header, with no name blank or repeated."""
        names, seen = [], Counter[str]()
        for number, title in enumerate(self.header, 1):
            seen[name := title.strip() or f"column{number}"] += 1
            names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        return names

    @property
    def is_encoded(self) -> bool:
        """Whether `bovw encode` wrote it, so that its columns already share a unit."""
        return bool(self.paths) or self.header[:3] == ["path", "v0", "v1"]

    def place(self, row: int) -> str:
        return f"{self.title}, line {self.lines[row]}" if self.lines else f"{self.title}, row {row}"

    def as_written(self) -> tuple[list[str], Iterable[Sequence[object]]]:
        """The header and the rows, to write beside their clusters."""
        if self.paths:
            return ["path"], zip(self.paths)
        if isinstance(self.columns, np.ndarray) and len(self.header) > _COLUMNS_COPIED:
            return ["row"], zip(range(len(self)))
        return self.header, zip(*self.columns, strict=True)


def table_of(
    source: Any,
    header_line: int | None = None,
    sheet: str | int | None = None,
    names: Collection[str] = (),
) -> Table:
    """The table in a file, a frame or a matrix. ``names`` are columns that it should have."""
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | os.PathLike):
        return (
            _from_frame(source)
            if hasattr(source, "collect_schema") or hasattr(source, "columns")
            else _from_rows(source)
        )
    if (path := Path(source)).suffix.lower() in (".npy", ".npz"):
        return _from_matrix(str(path), *read_arrays(path))
    with suppress(OSError, ValueError, csv.Error):  # then it has been edited, and is any table
        if vectors := _read_encoded(path):
            return _from_matrix(str(path), *vectors)
    rows, delimiter = read_rows(path, MAX_BYTES, None if sheet is None else str(sheet))
    header, rows = find_table(path, rows, delimiter, header_line, names)
    columns = list(zip(*(row.cells for row in rows), strict=True))
    return Table(str(path), header, columns, [row.line for row in rows], delimiter)


def _read_encoded(path: Path) -> tuple[Array, list[str]] | None:
    """What `bovw encode` wrote as CSV, a row at a time, so that it may have any size."""
    if not path.is_file():  # a pipe can be read only once
        return None
    with path.open(encoding="utf-8", newline="") as file:
        if file.read(8) != "path,v0,":
            return None
        header, paths = next(reader := csv.reader(file)), []
        require(header == [f"v{number + 1}" for number in range(len(header))], "")

        def vector(cells: list[str]) -> Array:
            paths.append(cells[0])
            return np.array(cells[1:], np.float32).reshape(1, len(header) + 1)

        return spooled(map(vector, filter(None, reader))), paths


def _from_matrix(title: str, matrix: Array, paths: list[str] | None = None) -> Table:
    return Table(title, [f"v{number}" for number in range(matrix.shape[1])], matrix.T, paths=paths)


def _from_rows(rows: Any) -> Table:
    matrix = rows if isinstance(rows, np.memmap) and rows.ndim == 2 else as_table(rows)
    table = _from_matrix("the table", matrix)
    if matrix.dtype.kind in "biuf":
        return table
    return Table(table.title, table.header, [list(map(as_text, cells)) for cells in matrix.T])


def _from_frame(native: Any) -> Table:
    try:
        frame = nw.from_native(native).lazy().collect()
    except (TypeError, nw.exceptions.NarwhalsError) as error:
        raise BovwError(f"cannot read the frame: {' '.join(str(error).split())}") from error
    require(all(frame.shape), "the table is empty")

    def cells(column: nw.Series[Any]) -> Cells:
        if column.dtype.is_numeric():
            return column.cast(nw.Float64).to_numpy()
        pairs = zip(column.to_list(), column.is_null().to_list(), strict=True)
        return ["" if is_null else as_text(value) for value, is_null in pairs]

    return Table("the table", list(map(str, frame.columns)), list(map(cells, frame.iter_columns())))
