"""How results show in a notebook."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice
from typing import Any

_SHOWN_ROWS = 50


def html_table(
    header: Sequence[object], rows: Iterable[Sequence[object]], caption: str = ""
) -> str:
    """The first rows as a table, for ``_repr_html_``. Text in a cell stays text."""

    def shown(cell: Any) -> str:
        return cell._repr_html_() if hasattr(cell, "_repr_html_") else escape(str(cell))

    def line(tag: str, cells: Sequence[object]) -> str:
        return f"<tr>{''.join(f'<{tag}>{shown(cell)}</{tag}>' for cell in cells)}</tr>"

    rest = iter(rows)
    body = "".join(line("td", row) for row in islice(rest, _SHOWN_ROWS))
    if n_more := sum(1 for _ in rest):
        body += line("td", [f"and {n_more:,} more"])
    return f"<table><caption>{escape(caption)}</caption>{line('th', header)}{body}</table>"
