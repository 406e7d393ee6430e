"""What a picture has outside the part that it shares with another."""

from typing import Literal

import cv2
import numpy as np

from bovw._core.schema import Array
from bovw.duplicates.alignment import corners_of, shrunk

type Surround = Literal["nothing", "border", "screen", "picture"]

_SIDE = 400
_SLIVER = 0.004  # of the area
_SEAM_LEVELS, _SEAM_SHARE = 8, 0.5
_PLAIN_BORDER, _PLAIN_SCREEN, _SMALLEST_ON_SCREEN = 0.993, 0.6, 0.15


def surround_of(pixels: Array, other_size: tuple[int, ...], view: Array) -> Surround:
    """What lies around another picture, which ``view`` puts into this one.

    A border or a screen is mostly plain, and meets the other picture in a seam. Anything else is
    more of the picture.
    """
    outline = corners_of(other_size, view).astype(np.float32)
    frame = corners_of(pixels.shape[1::-1], np.eye(3)).astype(np.float32)
    if cv2.intersectConvexConvex(outline, frame)[0] > (1 - _SLIVER / 2) * pixels[..., 0].size:
        return "nothing"
    small, to_small = shrunk(pixels, *[_SIDE / max(pixels.shape[:2])] * 2)
    corners, inside = corners_of(other_size, to_small @ view), np.zeros(small.shape[:2], np.uint8)
    cv2.fillConvexPoly(inside, np.rint(corners).astype(np.int32), 1)
    if 1 - inside.mean() < _SLIVER:
        return "nothing"

    def colors(points: Array) -> Array:
        x, y = np.rint(points).clip(0, np.subtract(small.shape[1::-1], 1)).astype(int).T
        return small[y, x].astype(int)

    sides = np.roll(corners, -1, axis=0) - corners
    points = (corners + np.linspace(0.02, 0.98, 60)[:, None, None] * sides).reshape(-1, 2)
    outward = np.tile(sides[:, ::-1] * (1, -1) / np.linalg.norm(sides, axis=1)[:, None], (60, 1))
    outward *= np.sign(((points - corners.mean(axis=0)) * outward).sum(axis=1))[:, None]
    beyond = points + 1.5 * outward
    is_seen = ((beyond > -0.5) & (beyond + 0.5 < small.shape[1::-1])).all(axis=1)
    before, after, further = (colors(points + step * outward)[is_seen] for step in (-1.5, 1.5, 4.5))
    across, along = (np.abs(after - each).max(axis=1) for each in (before, further))
    if not is_seen.any():
        return "nothing"
    if np.mean(across > 2 * along + _SEAM_LEVELS) < _SEAM_SHARE:
        return "picture"
    square = np.ones((3, 3), np.uint8)
    is_outside = cv2.dilate(inside, square, iterations=3) == 0
    ranges = cv2.morphologyEx(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), cv2.MORPH_GRADIENT, square)
    plain = np.mean(ranges[is_outside] <= 4) if is_outside.any() else 1.0
    if inside.mean() < _SMALLEST_ON_SCREEN or plain < _PLAIN_SCREEN:
        return "picture"
    return "border" if plain > _PLAIN_BORDER else "screen"
