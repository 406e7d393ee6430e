"""Results go to standard output; progress, warnings and errors go to standard error."""

import io
import json
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

lazy from rich import progress as rich
lazy from rich.cells import cell_len
lazy from rich.console import Console

from bovw._core import progress
from bovw._core.errors import BovwWarning
lazy from bovw._native import jit
lazy from bovw.app.base import Outcome, Table

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_NUMBER = re.compile(r"[\d.,%± -]*")


def use_lenient_streams() -> None:
    """A name that the terminal cannot encode must not lose the result."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def complain(message: str) -> None:
    print(f"error: {_printable(message)}", file=sys.stderr)


def warn(message: object, *_: object) -> None:
    print(f"warning: {_printable(str(message))}", file=sys.stderr)


def show(outcome: Outcome, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(outcome.data, indent=2, default=str))
        return
    for block in outcome.text:
        print(_printable(block) if isinstance(block, str) else _aligned(block))


@contextmanager
def showing_warnings() -> Iterator[None]:
    with warnings.catch_warnings(action="default", category=BovwWarning):
        warnings.showwarning = warn  # type: ignore[assignment]
        yield


@contextmanager
def showing_progress(*, enabled: bool) -> Iterator[None]:
    """Bars on a terminal; elsewhere, such as in a log, a line for each stage."""
    if not enabled:
        yield
        return
    with jit.announcing(_say_compiling), progress.listening(_bar if sys.stderr.isatty() else _line):
        yield


def _say_compiling() -> None:
    print("Compiling for this processor, which happens only once...", file=sys.stderr)


@contextmanager
def _line(description: str, total: int | None) -> Iterator[progress.Advance]:
    print(f"{description}...", file=sys.stderr)
    yield lambda: None


@contextmanager
def _bar(description: str, total: int | None) -> Iterator[progress.Advance]:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    columns = [
        rich.TextColumn("{task.description:<28}", markup=False),
        rich.BarColumn(),
        *([rich.MofNCompleteColumn(), rich.TimeRemainingColumn()] if total else []),
    ]
    with rich.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bars:
        task = bars.add_task(description, total=total)
        yield lambda: bars.advance(task)


def _aligned(table: Table) -> str:
    body = [list(map(_printable, row)) for row in table.rows]
    rows = [list(map(_printable, table.header)), *body] if table.header else body
    for column, cells in enumerate(zip(*rows, strict=True)):
        width = max(map(cell_len, cells))
        is_numeric = all(_NUMBER.fullmatch(row[column]) for row in body)
        for row, cell in zip(rows, cells, strict=True):
            padding = " " * (width - cell_len(cell))
            row[column] = padding + cell if is_numeric else cell + padding
    return "\n".join("  ".join(row).rstrip() for row in rows)


def _printable(text: str) -> str:
    """Text in which no file's name can move the cursor or start a line."""
    return _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)
