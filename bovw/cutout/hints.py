"""What the user says of the object: a box around it, and strokes on it and beside it."""

from typing import Any, NamedTuple

import numpy as np

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw.io.regions import Region, corners_of
from bovw.segment.names import color_names
from bovw.segment.strokes import Strokes, find_strokes

OBJECT, BACKGROUND, UNKNOWN = 1, 0, -1

_MARGIN = 0.25  # of a box's size: the surroundings that are looked at


class Hints(NamedTuple):
    """``box`` and ``window`` are left, top, right and bottom. Only the window is looked at."""

    size: tuple[int, int]
    box: Array | None
    window: Array
    strokes: Strokes | None  # whose owners are OBJECT and BACKGROUND

    @classmethod
    def of(cls, rgb: Array, box: Region | None, painted: Any) -> Hints:
        size = rgb.shape[1], rgb.shape[0]
        corners, window = None, np.array([0, 0, *size])
        strokes = None if painted is None else _sided(find_strokes(painted, rgb), box is not None)
        if box is not None:
            corners = np.array(corners_of(box, size, "box"))
            if strokes and len(marks := strokes.places[strokes.owners == OBJECT] * size):
                corners[:2] = np.minimum(corners[:2], marks.min(axis=0))
                corners[2:] = np.maximum(corners[2:], marks.max(axis=0) + 1)
            margin = 1 + int(_MARGIN * np.prod(corners[2:] - corners[:2]) ** 0.5)
            window = (corners + margin * np.array([-1, -1, 1, 1])).clip(0, size * 2)
        return cls(size, corners, window, strokes)

    def drawn(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        """For the window at this size: what lies inside the box, and what the strokes say."""
        start, extent = self.window[:2], self.window[2:] - self.window[:2]
        is_inside, marks = np.ones(shape[:2], bool), np.full(shape[:2], UNKNOWN)
        if self.box is not None:
            ends = np.rint((self.box.reshape(2, 2) - start) / extent * shape[1::-1]).astype(int)
            (left, top), (right, bottom) = ends[0], np.maximum(ends[1], ends[0] + 1)
            is_inside[:] = False
            is_inside[top:bottom, left:right] = True
        if self.strokes:
            marks = self.strokes.drawn(shape, np.append(start, extent) / (self.size * 2))
        return is_inside, marks


def _sided(strokes: Strokes, has_box: bool) -> Strokes:
    """Green or else white marks the object; failing those, the paint furthest from the border."""
    names = [color_names(paint[None])[0] for paint in strokes.paints]
    listed = ", ".join(names)
    require(
        len(names) <= 2, f"the strokes are {listed}; use green on the object, and red beside it"
    )
    depths = np.minimum(strokes.places, 1 - strokes.places).min(axis=1)
    middle = np.bincount(strokes.owners, depths) / np.bincount(strokes.owners)
    chosen = next((names.index(n) for n in ("green", "white") if n in names), int(middle.argmax()))
    is_eraser = has_box and names in (["red"], ["black"])
    return strokes._replace(owners=((strokes.owners == chosen) & (not is_eraser)).astype(int))
