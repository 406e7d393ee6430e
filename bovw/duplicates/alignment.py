"""Laying one picture exactly over another. A *view* maps the second's pixels to the first's."""

from typing import NamedTuple

import cv2
import numpy as np

from bovw._core.schema import Array
from bovw.duplicates.robust import quantile, trust

_MARGIN = 3  # pixels at an edge that resampling spoils
_TELLING_PIXELS, _MOST_STEPS, _SETTLED = 3000, 8, 0.02
_FEWEST_PIXELS = 100


class Overlay(NamedTuple):
    """The shared part of two pictures on one grid, no finer than that of either."""

    layers: tuple[Array, Array]
    is_shared: Array
    to_first: Array  # from the grid to the first picture


class Fit(NamedTuple):
    """A view, and how well two pictures agree under it. Both measures are 0 if unknown."""

    view: Array
    correlation: float = 0.0  # of the steepest pixels
    miss: float = 0.0  # the median difference of all pixels, in grey levels


def zoom(x: float, y: float) -> Array:
    """The map from pixel centres to those of a resized picture."""
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def scale_of(view: Array) -> float:
    return float(np.sqrt(abs(np.linalg.det(view[:2, :2]))))


def corners_of(size: tuple[int, ...], view: Array) -> Array:
    """Where a view puts the outline of a picture of this width and height."""
    return (np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size - 0.5) @ view[:2, :2].T + view[:2, 2]


def snapped(view: Array, size: tuple[int, ...], tolerance: float) -> Array:
    """The map from the very pixels to others, if the view is that near to one."""
    whole = np.rint(view)
    return whole if np.abs(view - whole)[:2].max(axis=0) @ (*size, 1) < tolerance else view


def shrunk(pixels: Array, x: float, y: float) -> tuple[Array, Array]:
    """A picture reduced by two factors, and the map to it."""
    height, width = pixels.shape[:2]
    size = max(1, round(width * min(x, 1))), max(1, round(height * min(y, 1)))
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return small, zoom(size[0] / width, size[1] / height)


def warped(
    pixels: Array, to_pixels: Array, size: tuple[int, ...], how: int = cv2.INTER_CUBIC
) -> Array:
    is_whole = np.allclose(to_pixels, np.rint(to_pixels), rtol=0, atol=1e-9)
    flags = (cv2.INTER_NEAREST if is_whole else how) | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, to_pixels[:2], size, None, flags, cv2.BORDER_REPLICATE)


def overlay(first: Array, second: Array, view: Array, side: int) -> Overlay | None:
    """On the grid of the coarser picture, reduced to at most ``side``. None if they hardly meet."""
    is_swapped = scale_of(view) > 1
    base, other = (second, first) if is_swapped else (first, second)
    to_base = np.linalg.inv(view) if is_swapped else view
    outline = corners_of(other.shape[1::-1], to_base) + 0.5
    low = np.rint(outline.min(axis=0)).clip(0).astype(int)
    high = np.minimum(np.rint(outline.max(axis=0)), base.shape[1::-1]).astype(int)
    if (high - low).min() <= 4 * _MARGIN:
        return None
    factor = side / (high - low).max()
    base, to_grid = shrunk(base[low[1] : high[1], low[0] : high[0]], factor, factor)
    to_grid[:2, 2] -= to_grid[:2, :2] @ low
    other, to_small = shrunk(other, *np.linalg.norm((to_grid @ to_base)[:2, :2], axis=0))
    to_other, size = to_small @ np.linalg.inv(to_grid @ to_base), base.shape[1::-1]

    inside = np.zeros(base.shape[:2], np.uint8)
    outline = corners_of(other.shape[1::-1], np.linalg.inv(to_other))
    cv2.fillConvexPoly(inside, np.rint(outline).astype(np.int32), 1)
    square = np.ones((2 * _MARGIN + 1,) * 2, np.uint8)
    is_shared = cv2.erode(inside, square, borderType=cv2.BORDER_CONSTANT, borderValue=0) > 0
    if np.count_nonzero(is_shared) < _FEWEST_PIXELS:
        return None
    layers, to_first = (base, warped(other, to_other, size)), np.linalg.inv(to_grid)
    if is_swapped:
        return Overlay(layers[::-1], is_shared, view @ to_first)
    return Overlay(layers, is_shared, to_first)


def refined(first: Array, second: Array, view: Array, side: int) -> Fit:
    """A view of two grey pictures, to a fraction of a pixel.

    This is Lucas and Kanade's method, on the steepest pixels, with a curve for the tone. Pixels
    that disagree, as under a watermark, lose their say.
    """
    if (laid := overlay(first, second, view, side)) is None:
        return Fit(view)
    fixed, moving = (cv2.GaussianBlur(each.astype(np.float32), (0, 0), 1) for each in laid.layers)
    across, down = (cv2.Sobel(fixed, -1, x, 1 - x, scale=1 / 8) for x in (1, 0))
    steepness = (cv2.magnitude(across, down) * laid.is_shared).ravel()
    step = 1 + len(steepness) // (5 * _TELLING_PIXELS)
    places = step * np.flatnonzero(steepness[::step] > quantile(steepness[::step], 0.7))
    if len(places) < _FEWEST_PIXELS:
        return Fit(view)
    points = _points_at(places, fixed)
    wanted, fix, weights = fixed.take(places), np.eye(3), np.ones(len(places), np.float32)
    motions = np.vstack([across.take(places) * points, down.take(places) * points]).astype(float)
    for _ in range(_MOST_STEPS):
        seen = _sampled(moving, fix[:2] @ points)
        terms = np.vstack([motions, points[2], seen, seen * seen / 255])
        weighted = terms * weights
        solution = np.linalg.lstsq(weighted @ terms.T, weighted @ wanted)[0]
        weights = trust(solution @ terms - wanted, 0.1)
        fix[:2] += (change := solution[:6].reshape(2, 3))
        if np.abs(change @ points).max() < _SETTLED:
            break
    correlation = np.corrcoef(wanted, seen)[0, 1] if np.ptp(seen) and np.ptp(wanted) else 0.0
    if not 0.5 < np.linalg.det(fix) < 2:
        return Fit(view)
    places = step * np.flatnonzero(laid.is_shared.ravel()[::step])[::7]
    seen = _sampled(moving, fix[:2] @ _points_at(places, fixed))
    misses = solution[6] + seen * (solution[7] + seen * solution[8] / 255) - fixed.take(places)
    view = laid.to_first @ np.linalg.inv(laid.to_first @ fix) @ view
    return Fit(view, float(correlation), quantile(np.abs(misses)))


def _points_at(places: Array, pixels: Array) -> Array:
    """Columns of x, y and 1."""
    return np.array([*np.divmod(places, pixels.shape[1])[::-1], np.ones(len(places))], np.float32)


def _sampled(pixels: Array, points: Array) -> Array:
    x, y = points.astype(np.float32)[:, None]
    return cv2.remap(pixels, x, y, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)[0]
