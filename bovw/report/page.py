"""Writing a page: a template, with its pictures inside it."""

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
lazy import jinja2

from bovw._core.schema import Array
from bovw.io.output import FileKind, replacing

MAX_PHOTOS_SHOWN = 200
REPORT_FILE = FileKind("report", rb'<!DOCTYPE html>.*<meta name="generator" content="bovw">')


def write_page(path: Path, template: str, **context: Any) -> None:
    """Fill a template. Whatever it is given is escaped, so a name stays text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bovw.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["count"] = "{:,}".format
    environment.filters["percent"] = percent
    environment.filters["figure"] = figure
    page = environment.get_template(template).render(context)
    with replacing(path, REPORT_FILE) as temporary:
        temporary.write_text(page, "utf-8", "backslashreplace")


def shortener(paths: Iterable[object]) -> Callable[[object], str]:
    """Spells paths from the folder that holds them all, since a page may be passed on."""
    folders = {Path(str(path)).parent.parts for path in paths}
    shared = takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))
    depth = max(0, len(list(shared)) - 1)
    return lambda path: Path(*Path(str(path)).parts[depth:]).as_posix()


def percent(share: float | None, digits: int = 1) -> str:
    return "-" if share is None else f"{share:.{digits}%}"


def file_size(n_bytes: int) -> str:
    power = min(4, (len(str(n_bytes)) - 1) // 3)
    return (
        f"{n_bytes / 1000**power:.{3 if power else 4}g} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"
    )


def figure(value: float) -> str:
    """A number to about four digits."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def contact_sheet(tiles: Sequence[Array], rows: int, columns: int, side: int) -> Array:
    """Square RGB tiles in a grid, with a white line between them."""
    pitch = side + 2
    sheet = np.full((rows * pitch - 2, columns * pitch - 2, 3), 255, np.uint8)
    for number, tile in enumerate(tiles):
        top, left = number // columns * pitch, number % columns * pitch
        sheet[top : top + side, left : left + side] = tile
    return sheet
