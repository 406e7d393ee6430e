"""Rows that summarise others. A name only says what to check: the numbers decide."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from bovw._core.schema import Array
from bovw.io.tables import Row
from bovw.table import numbers

_STATISTICS: dict[str, Any] = {
    r".*\b(?:sub)?total\w*.*|sum(?:me|a)?|gesamt\w*|all|overall|合計|合计": (np.sum, np.mean),
    r"average|avg|mean|median|mittelwert|moyenne|media|promedio": (np.mean, np.median),
    r"min(?:imum)?": (np.min,),
    r"max(?:imum)?": (np.max,),
    r"count|n": (len,),
    r"sd|st(?:an)?(?:dard|d)?\.? ?(?:dev\w*)?": (np.std, partial(np.std, ddof=1)),
}
_LABEL = re.compile(rf"(?i)(?:({')|('.join(_STATISTICS)}))[.:]?")
_MOST_TOTALS, _LEAST_UNNAMED = 200, 6


def totals_among(rows: list[Row], columns: list[int]) -> Iterator[Row]:
    """The rows that summarise all the others, or those since the last such row, in ``columns``."""
    labels = (_LABEL.fullmatch(next(filter(None, map(str.strip, row.cells)))[:40]) for row in rows)
    claims = {i: [*_STATISTICS.values()][(m.lastindex or 1) - 1] for i, m in enumerate(labels) if m}
    if len(claims) > min(_MOST_TOTALS, len(rows) / 2):
        claims = {}  # then it is a category
    last = np.nan_to_num(abs(_values(rows[-_LEAST_UNNAMED:], columns[:20])), posinf=0)
    if len(last) == _LEAST_UNNAMED and (last[-1] > 2 * last[:-1].max(axis=0)).any():
        claims.setdefault(len(rows) - 1, (np.sum,))  # a sum needs no name
    values, start = _values(rows, columns if claims else []), 0
    is_plain = ~np.isin(range(len(rows)), list(claims))
    for place, statistics in claims.items():
        spans, cells = (values[is_plain], values[start:place]), [*map(rows[place].cell, columns)]
        is_plain[place] = not any(_agree(cells, values[place], each, statistics) for each in spans)
        if not is_plain[place]:
            start = place + 1
            yield rows[place]


def _agree(cells: list[str], claims: Array, rows: Array, statistics: Any) -> bool:
    """Whether most of a row's numbers are such statistics, to the digits that they show."""
    votes = 0
    for cell, claim, values in zip(cells, claims, rows.T, strict=True):
        if np.isfinite(claim) and len(values := values[np.isfinite(values)]) > 1:
            rounding = 0.51 * 10.0 ** -len("".join(re.findall(r"[.,](\d+)\D*$", cell)))
            is_near = np.isclose([each(values) for each in statistics], claim, 1e-4, rounding)
            votes += 1 if is_near.any() else -1
    return votes > 0


def _values(rows: list[Row], columns: list[int]) -> Array:
    by_column = ([row.cell(column) for row in rows] for column in columns)
    return np.reshape(list(map(numbers.parse_any, by_column)), (len(columns), len(rows))).T
