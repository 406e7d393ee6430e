"""Numbers as spreadsheets write them."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from bovw.schema import Array

MISSING = frozenset({"", "na", "n/a", "nan", "null", "?", "#n/a", "<na>"})
_NO_NUMBER = MISSING | {"-", "--", "–", "—", ".", "none", "n.a.", "missing", "#div/0!", "#value!"}  # noqa: RUF001
_DRESSING = re.compile(r"[\s'’%$€£¥]")  # noqa: RUF001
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
