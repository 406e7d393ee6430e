"""A table with a box for each photo."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from bovw._core.errors import require
from bovw.io.identity import folded
from bovw.io.regions import Region
from bovw.io.tables import Row, read_rows

_SPELLINGS = {
    "image": "image file filename path name photo imagename imagepath filepath img",
    "x": "x left xmin x1 x0 bboxx",
    "y": "y top ymin y1 y0 bboxy",
    "width": "width w bboxwidth bboxw",
    "height": "height h bboxheight bboxh",
    "right": "right xmax x2",
    "bottom": "bottom ymax y2",
}


def read_boxes(table: Path, photos: Iterable[Path]) -> dict[Path, Region]:
    """The box of each photo that has a row, by its name or by the end of its path."""
    rows, _ = read_rows(table)
    first, columns = next(((n, c) for n, r in enumerate(rows) if (c := _columns(r))), (0, {}))
    require(columns, f"{table} needs the columns image, x, y, width and height, by those names")
    by_name, boxes = defaultdict(list), dict[Path, Region]()
    for photo in photos:
        for name in {folded(photo.name), folded(photo.stem)}:
            by_name[name].append(photo)
    for row in rows[first + 1 :]:
        where = f"{table}, line {row.line}"
        given = PurePosixPath(folded(row.cell(columns["image"]).replace("\\", "/")))
        options = by_name[given.name]
        options = [p for p in options if _ends_alike(p, given)] if len(options) > 1 else options
        require(len(options) < 2, f"{where}: several photos are '{given}'; add the folder")
        if options and (box := _box(row, columns, where)):
            problem = f"{where}: {options[0]} has a second box; keep one"
            require(boxes.setdefault(options[0], box) == box, problem)
    require(boxes, f"{table} has a box for none of the photos; check its column of names")
    return boxes


def _columns(row: Row) -> dict[str, int]:
    cells = [re.sub(r"\(.*\)|[\W_]", "", cell.lower()) for cell in row.cells]
    spellings = dict(_SPELLINGS)
    if "x0" in cells:  # then x1 is the far side
        spellings |= {"x": "x0", "y": "y0", "right": "x1", "bottom": "y1"}
    found = {
        name: cells.index(word)
        for name, words in spellings.items()
        for word in reversed(words.split())
        if word in cells
    }
    has_extent = found.keys() >= {"width", "height"} or found.keys() >= {"right", "bottom"}
    return found if has_extent and found.keys() >= {"image", "x", "y"} else {}


def _box(row: Row, columns: dict[str, int], where: str) -> Region | None:
    """Beside corners, a width and a height are the photo's own, as in Pascal VOC."""
    by_corners = columns.keys() >= {"right", "bottom"}
    names = "x", "y", *(("right", "bottom") if by_corners else ("width", "height"))
    cells = [row.cell(columns[name]) for name in names]
    if not any(cells):
        return None
    try:
        x, y, a, b = (float(re.sub(r",(?=\d\d?$)", ".", cell)) for cell in cells)
    except ValueError:
        x = y = a = b = math.nan
    require(math.isfinite(x + y + a + b), f"{where}: a box is four plain numbers, not {cells}")
    require(max(a, b) > 1, f"{where}: this box is in shares of the photo; give pixels")
    return (x, y, a - x, b - y) if by_corners else (x, y, a, b)


def _ends_alike(photo: Path, given: PurePosixPath) -> bool:
    ours = PurePosixPath(folded(photo.absolute().as_posix())).parts[-2::-1]
    return all(a == b for a, b in zip(ours, given.parts[-2::-1], strict=False))
