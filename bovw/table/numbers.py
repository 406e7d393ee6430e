"""Numbers as spreadsheets write them."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from bovw._core.schema import Array

_NO_NUMBER = re.compile(r"(?i)[-–—.?]*|n[./]?a\.?|nan|null|none|missing|<na>|\\n|#[a-z/0]+[!?]?")  # noqa: RUF001
_DRESSING = re.compile(r"[\s'’%$€£¥]")  # noqa: RUF001
_WITH_UNIT = re.compile(r"([A-Z]{1,2}\$|[A-Z]{3} )?[-+]?[\d.,]*\d( \D{1,8}[23]?|[a-zµ°]\D{0,4})?")
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}(\{group}\d{{3}})+|\d+)(\{mark}\d*)?|\{mark}\d+)([eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    """Whether a cell among numbers or dates stands for none."""
    return bool(_NO_NUMBER.fullmatch(cell.strip()))


def unit_of(cell: str) -> str | None:
    """What leads or follows a number, if anything; None if the cell is no number."""
    if any(pattern.fullmatch(_bare(cell, "")) for pattern in _NUMBER.values()):
        return ""
    found = _WITH_UNIT.fullmatch(cell.strip())
    return (found and (found[1] or found[2] or "").strip()) or None


def shown_mark(cells: Sequence[str], unit: str = "") -> str:
    """The decimal mark that a column shows; none if, like 1,234, it could have either."""
    bare = [_bare(cell, unit) for cell in cells]
    points, commas = (sum(map(bool, map(each.fullmatch, bare))) for each in _NUMBER.values())
    return "" if points == commas else "." if points > commas else ","


def likely_mark(cells: Sequence[str], shown: Counter[str], delimiter: str) -> str:
    """For a column that shows none, the mark that others have ``shown``, or the separator's."""
    if delimiter and (shown["."] or shown[","]):
        return max(".,", key=shown.__getitem__)
    has_plain = any(cell.strip().lstrip("-").isdecimal() for cell in cells)  # as 999 and 1,001
    if any("," in cell for cell in cells):
        return "," if delimiter == ";" or not (delimiter in "," or has_plain) else "."
    return "," if delimiter == ";" and has_plain else "."


def parse(cells: Sequence[str], mark: str, unit: str = "") -> Array:
    """The numbers: NaN where one is missing, and infinity for any other text."""
    if mark == "." and "_" not in "".join(cells):
        with suppress(ValueError):  # the usual case, at speed
            return np.array([float(cell or "nan") for cell in cells])

    def value(cell: str) -> float:
        if _NUMBER[mark].fullmatch(bare := _bare(cell, unit)):
            return float(bare.replace(",."[mark == ","], "").replace(",", "."))
        return np.nan if is_missing(cell) else np.inf

    return np.array(list(map(value, cells)), np.float64)


def parse_any(cells: Sequence[str]) -> Array:
    """The same, by the mark and the unit that the first cells show."""
    unit = unit_of(cells[0]) or "" if cells else ""
    return parse(cells, shown_mark(cells[:200], unit) or ".", unit)


def _bare(cell: str, unit: str) -> str:
    bare = _DRESSING.sub("", cell.replace(unit, "")).replace("−", "-")
    return f"-{bare[1:-1]}" if bare[:1] + bare[-1:] == "()" else bare  # as accountants write it
