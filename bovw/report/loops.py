"""The page of a route's loops: how alike all its frames are, and each closure's two frames."""

from pathlib import Path

import cv2
import numpy as np

from bovw._runtime import parallel
from bovw.io.pictures import embedded, thumbnail
from bovw.places.loops import Loops
from bovw.report.page import MAX_PHOTOS_SHOWN, write_page

_CELLS, _MATRIX_SIDE, _SIDE, _FULL_LIKENESS = 600, 600, 220, 0.5


def write_loops_report(path: Path, found: Loops, n_jobs: int | None) -> None:
    shown = found.closures[:: len(found) // MAX_PHOTOS_SHOWN + 1]
    numbers = sorted({number for each in shown for number in each[:2]})
    pictures = parallel.map_all(
        lambda n: embedded(thumbnail(found.frames.get(n), _SIDE).pixels), numbers, n_jobs
    )
    keyframes = found.detector.keyframes_
    shades = (255 - 255 * (found.detector.similarities(_CELLS) / _FULL_LIKENESS).clip(0, 1)).astype(
        np.uint8
    )
    matrix = cv2.resize(
        np.dstack([shades] * 3), (_MATRIX_SIDE,) * 2, interpolation=cv2.INTER_NEAREST_EXACT
    )
    for each in found:
        row, column = (
            (keyframes.searchsorted(each[:2], "right") - 0.5) / len(keyframes) * _MATRIX_SIDE
        )
        cv2.circle(matrix, (int(column), int(row)), 2, (229, 32, 44), -1)
    sources = dict(zip(numbers, pictures, strict=True))
    write_page(
        path,
        "loops.html",
        found=found,
        shown=shown,
        sources=sources,
        matrix=embedded(matrix, "png"),
    )
