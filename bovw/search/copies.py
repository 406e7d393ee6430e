"""Telling a copy of a photo, however resized, recompressed, cropped or turned, from another shot.

Matching points propose a shift, turn and scale; the pixels then decide. Another shot of the same
scene differs in perspective or, if the scene is flat, in how the light falls on it.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np

from bovw._core.schema import Array
from bovw.io.images import load_picture

_READ_SIDE, _COMPARED_SIDE = 640, 256
_POINT_TOLERANCE, _RIGID_SHARE = 0.012, 0.6  # of the longer side; of the points
_FILL_TOLERANCE = 12
_MOST_DISTORTION = 0.025
_COVERED, _SMALLEST_CROP = 0.7, 0.1
_WINDOW, _TEXTURED = 15, 4.0
_SHARE, _CORRELATION, _SHADING = 0.9, 0.88, 2.0  # this share of windows; in grey levels


class _View(NamedTuple):
    grey: Array
    scale: float  # its pixels to one of the original's


def rigid_view(points: Array, sizes: Array) -> Array | None:
    """The shift, turn and scale from the second image to the first, if the points suit one.

    ``points`` is (pairs, 2, 2), and ``sizes`` holds the two images' widths and heights.
    """
    first, second = (np.ascontiguousarray(points[:, end]) for end in (0, 1))
    scale = np.sqrt(first.var(axis=0).sum() / second.var(axis=0).sum())
    tolerance = max(_POINT_TOLERANCE * min(sizes[0].max(), scale * sizes[1].max()), scale, 1.0)
    view, agrees = cv2.estimateAffinePartial2D(second, first, ransacReprojThreshold=tolerance)
    return None if view is None or agrees.mean() < _RIGID_SHARE else np.vstack([view, [0, 0, 1]])


def is_copy(first: Any, second: Any, view: Array) -> bool:
    """Whether one image is a copy of the other, or of part of it, given a :func:`rigid_view`."""
    pair = [_read(first), _read(second)]
    view = _zoom(pair[0].scale) @ view @ _zoom(1 / pair[1].scale)
    scale = np.sqrt(abs(np.linalg.det(view[:2, :2])))
    if pair[0].grey.size < pair[1].grey.size * scale**2:  # compare in the frame of the crop
        pair, view, scale = pair[::-1], np.linalg.inv(view), 1 / scale
    whole, part = (each.grey for each in pair)
    if part.size * scale**2 < _SMALLEST_CROP * whole.size:
        return False

    shrink = min(1.0, scale, _COMPARED_SIDE / max(part.shape))
    whole, to_whole = _shrunk(whole, shrink / scale)
    part, to_part = _shrunk(part, shrink)
    view = (to_whole @ view @ np.linalg.inv(to_part))[:2].astype(np.float32)
    has_whole, has_part = _content(whole), _content(part)
    is_inside = has_part & _warped(np.ones_like(whole), view, part.shape, cv2.INTER_NEAREST)
    if is_inside.sum() < _COVERED * min(has_part.sum(), has_whole.sum()):
        return False

    def seen(view: Array) -> tuple[Array, Array]:
        is_shared = has_part & _warped(has_whole, view, part.shape, cv2.INTER_NEAREST)
        return _warped(whole, view, part.shape, cv2.INTER_CUBIC), is_shared

    fix = _correction(part, *seen(view))
    return fix is not None and _are_alike(part, *seen(view @ fix))


def is_slanted(view: Array) -> bool:
    """Whether a view turns by something other than right angles."""
    return bool(abs(np.sin(2 * np.arctan2(view[1, 0], view[0, 0]))) > 0.02)


def plain_share(image: Any) -> float:
    """How much of an image is plain corners. Of two slanted copies, the turned one has more."""
    return 1 - float(_content(load_picture(image, _COMPARED_SIDE).grey).mean())


def _read(image: Any) -> _View:
    picture = load_picture(image, _READ_SIDE)
    return _View(picture.grey, max(picture.grey.shape) / max(picture.full_size))


def _zoom(x: float, y: float | None = None) -> Array:
    """The map from pixel centres to those of a resized image."""
    y = y or x
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def _shrunk(grey: Array, factor: float) -> tuple[Array, Array]:
    size = np.maximum(np.rint(np.multiply(grey.shape[::-1], factor)), 1).astype(int)
    small = cv2.resize(grey, size.tolist(), interpolation=cv2.INTER_AREA)
    return small, _zoom(*size / grey.shape[::-1])


def _content(grey: Array) -> Array:
    """1 where the picture is, away from its edge and from the plain corners that turning leaves."""
    height, width = grey.shape
    fill = np.zeros((height + 2, width + 2), np.uint8)
    how = 4 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY
    for x, y in ((0, 0), (width - 1, 0), (0, height - 1), (width - 1, height - 1)):
        is_black_or_white = min(grey[y, x], 255 - grey[y, x]) <= _FILL_TOLERANCE
        tolerance = _FILL_TOLERANCE if is_black_or_white else _FILL_TOLERANCE // 4
        cv2.floodFill(grey, fill, (x, y), 0, tolerance, tolerance, how)
    fill[[0, -1]], fill[:, [0, -1]] = 1, 1
    return 1 - cv2.dilate(fill, np.ones((5, 5), np.uint8))[1:-1, 1:-1]


def _warped(grey: Array, view: Array, shape: tuple[int, ...], interpolation: int) -> Array:
    return cv2.warpAffine(grey, view, shape[::-1], flags=interpolation | cv2.WARP_INVERSE_MAP)


def _correction(fixed: Array, moved: Array, is_shared: Array) -> Array | None:
    """What lines the pixels up, unless that takes more than a shift, turn and scale."""
    stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-5
    same = np.eye(2, 3, dtype=np.float32)
    try:
        fix = cv2.findTransformECC(fixed, moved, same, cv2.MOTION_AFFINE, stop, is_shared, 3)[1]
    except cv2.error:  # which is how it says that they do not line up
        return None
    longer, shorter = np.linalg.svd(fix[:, :2], compute_uv=False)
    return np.vstack([fix, [0, 0, 1]]) if longer < shorter * (1 + _MOST_DISTORTION) else None


def _are_alike(first: Array, second: Array, is_shared: Array) -> bool:
    """Whether nearly all windows agree in texture and, after one curve of tone, in brightness."""
    if is_shared.sum() < _WINDOW**2:
        return False
    weights, shared = is_shared.astype(np.float32), is_shared > 0
    a, b = (cv2.GaussianBlur(each.astype(np.float32), (0, 0), 0.8) for each in (first, second))
    cover = cv2.blur(weights, (_WINDOW, _WINDOW))

    def mean(values: Array) -> Array:
        return cv2.blur(values * weights, (_WINDOW, _WINDOW)) / np.maximum(cover, 1e-3)

    mean_a, mean_b = mean(a), mean(b)
    spread_a, spread_b = mean(a * a) - mean_a**2, mean(b * b) - mean_b**2
    is_telling = (cover > 0.5) & (np.maximum(spread_a, spread_b) > _TEXTURED**2)
    correlations = (mean(a * b) - mean_a * mean_b) / np.sqrt(np.maximum(spread_a * spread_b, 1))
    if not is_telling.any() or np.mean(correlations[is_telling] > _CORRELATION) < _SHARE:
        return False
    powers = (b[..., None] / 128 - 1) ** np.arange(4, dtype=np.float32)
    tone = np.linalg.lstsq(powers[shared][::3], a[shared][::3])[0]
    return bool(np.mean(np.abs(mean(a - powers @ tone))[cover > 0.5] < _SHADING) >= _SHARE)
