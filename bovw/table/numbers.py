"""Numbers as spreadsheets write them."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from bovw._core.schema import Array

MISSING = frozenset({"", "na", "n/a", "nan", "null", "?", "#n/a", "<na>"})
_NO_NUMBER = MISSING | {"-", "--", "–", "—", ".", "none", "n.a.", "missing", "#div/0!", "#value!"}  # noqa: RUF001
_DRESSING = re.compile(r"[\s'’%$€£¥]")  # noqa: RUF001
_WITH_UNIT = re.compile(
    r"([A-Z]{1,2}\$|EUR|USD|GBP|CHF)?\s*[-+]?[\d.,]+( [^\d]{1,8}|[a-zµ°][^\d]{0,4})?"
)
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}(\{group}\d{{3}})+|\d+)(\{mark}\d*)?|\{mark}\d+)([eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    """Whether a cell among numbers stands for none."""
    return cell.strip().lower() in _NO_NUMBER


def is_number(cell: str) -> bool:
    return bool(marks_fitting(cell))


def is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def decimal_marks(columns: Sequence[Sequence[str]], delimiter: str) -> list[str]:
    """Each column's mark. Where 1,234 leaves it open, other columns decide, or the separator."""
    marks = []
    for cells in columns:
        fits = [marks_fitting(cell) for cell in cells]
        points, commas = fits.count({"."}), fits.count({","})
        marks.append("" if points == commas else "." if points > commas else ",")
    if any(marks):
        return [mark or max(".,", key=marks.count) for mark in marks]

    def guess(cells: Sequence[str]) -> str:
        has_plain = any(cell.strip().lstrip("-").isdecimal() for cell in cells)  # as 999 and 1,001
        if any("," in cell for cell in cells):
            return "," if delimiter == ";" or not (delimiter == "," or has_plain) else "."
        return "," if delimiter == ";" and has_plain else "."

    return list(map(guess, columns))


def without_unit(cells: Sequence[str]) -> Sequence[str]:
    """The cells, less a unit or a currency that follows or leads every number."""
    found = _WITH_UNIT.fullmatch(next((cell for cell in cells if not is_missing(cell)), "").strip())
    if not found or not (found[1] or found[2]):
        return cells
    bare = [
        cell.strip().removeprefix(found[1] or "").removesuffix(found[2] or "") for cell in cells
    ]
    return cells if any(map(is_word, bare)) else bare


def marks_fitting(cell: str) -> set[str]:
    """The decimal marks under which a cell is a number: neither, one, or both."""
    bare = _bare(cell)
    return {mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(bare)}


def parse(cells: Sequence[str], mark: str) -> tuple[Array, list[int]]:
    """The numbers, NaN where there is none, and the places of the cells that hold other text."""
    if mark == ".":
        with suppress(ValueError):  # the usual case, at speed
            values = np.array([float(cell or "nan") for cell in cells])
            if not np.isinf(values).any() and "_" not in "".join(cells):
                return values, []
    values, strays, group = np.full(len(cells), np.nan), [], ",."[mark == ","]
    for place, cell in enumerate(cells):
        if _NUMBER[mark].fullmatch(bare := _bare(cell)):
            values[place] = float(bare.replace(group, "").replace(",", "."))
        if not np.isfinite(values[place]) and not is_missing(cell):
            values[place] = np.nan
            strays.append(place)
    return values, strays


def _bare(cell: str) -> str:
    bare = _DRESSING.sub("", cell).replace("−", "-")
    return f"-{bare[1:-1]}" if bare[:1] + bare[-1:] == "()" else bare  # as accountants write it
