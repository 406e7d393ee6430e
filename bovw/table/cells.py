"""What a cell holds, judged by its spelling alone."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from bovw.table import numbers, times

_SAMPLED_CELLS = 200


class Form(NamedTuple):
    kind: Literal["blank", "number", "time", "text"]
    unit: str = ""


BLANK, NUMBER, TIME, TEXT = Form("blank"), Form("number"), Form("time"), Form("text")


def form_of(cell: str) -> Form:
    if numbers.is_missing(cell):
        return BLANK
    if (unit := numbers.unit_of(cell)) == "":
        return NUMBER
    if times.is_moment(cell) or (unit is None and times.is_duration(cell)):
        return TIME
    return Form("number", unit) if unit else TEXT


def usual_form(cells: Sequence[str]) -> Form:
    """The form of at least half of the cells that hold anything; otherwise, text."""
    forms = {cell: form for cell in cells if (form := form_of(cell)) != BLANK}
    counts = Counter(forms[cell] for cell in cells if cell in forms)
    if len(counts) > 1 and all(form == TIME or times.is_duration(c) for c, form in forms.items()):
        return TIME  # as "45 min" beside "2 h"
    usual = max(counts, key=lambda form: (counts[form], form != TEXT), default=BLANK)
    return usual if 2 * counts[usual] >= counts.total() else TEXT


def sample_of(cells: Sequence[str], n_columns: int) -> list[str]:
    """Some filled cells of a column; in a wide table, fewer."""
    filled = list(filter(None, cells))
    return filled[:: len(filled) // max(8, min(_SAMPLED_CELLS, 50_000 // n_columns)) + 1]
