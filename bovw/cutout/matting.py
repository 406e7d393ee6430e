"""From a reduced mask to a soft edge at full size, with the background's colour taken out of it.

An edge pixel is a mix of the colours on its two sides. Its own colour follows Forte (2021).
"""

import cv2
import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import helper, kernel, read_only

_f32 = np.float32
_TRUST = _f32(600)  # the squared contrast at which a pixel's colour counts as much as the mask
_SNAP = _f32(0.1)


def matte(full: Array, small: Array, mask: Array, rgba: Array, corner: tuple[int, int]) -> None:
    """Write the object in ``full``, of which ``mask`` is a reduced mask, into ``rgba``."""
    square, is_set = np.ones((3, 3), np.uint8), mask.astype(np.uint8)
    soft = cv2.GaussianBlur(is_set.astype(_f32), (3, 3), 0)
    colors = cv2.merge([small, np.ones_like(is_set)]).astype(_f32)
    sides = []
    for side in (is_set, 1 - is_set):
        weights = (
            cv2.erode(side, square).astype(_f32) + _f32(1e-3) * side
        )  # thin parts have no core
        sides.append(cv2.blur(colors * weights[..., None], (7, 7)))
    _matte(read_only(full), soft, sides[0], sides[1], rgba, *corner)


@helper
def _between(image: Array, y: int, x: int, down: float, across: float) -> float:
    top = image[y, x] + across * (image[y, x + 1] - image[y, x])
    return top + down * (image[y + 1, x] + across * (image[y + 1, x + 1] - image[y + 1, x]) - top)


@kernel
def _matte(
    full: Array, soft: Array, front: Array, back: Array, rgba: Array, left: int, top: int
) -> None:
    height, width = soft.shape
    y_step, x_step = height / full.shape[0], width / full.shape[1]
    for row in range(full.shape[0]):
        y_at = min(max((row + 0.5) * y_step - 0.5, 0), height - 1.001)
        for column in range(full.shape[1]):
            x_at = min(max((column + 0.5) * x_step - 0.5, 0), width - 1.001)
            y, x = int(y_at), int(x_at)
            alpha = prior = _between(soft, y, x, y_at - y, x_at - x)
            if prior < 0.01:
                continue
            y, x, out = int(y_at + 0.5), int(x_at + 0.5), rgba[top + row, left + column]
            if prior > 0.99 or min(front[y, x, 3], back[y, x, 3]) < 1e-6:
                for channel in range(3):
                    out[channel] = full[row, column, channel]
                out[3] = 255
                continue
            along, square = _TRUST * (prior > 0.5), _TRUST + 0.0
            for channel in range(3):
                behind = back[y, x, channel] / back[y, x, 3]
                span = front[y, x, channel] / front[y, x, 3] - behind
                along += (full[row, column, channel] - behind) * span
                square += span * span
            alpha = np.minimum((along / square - _SNAP) / (1 - 2 * _SNAP), 1.0)
            for channel in range(3 if alpha > 0 else 0):
                ahead, behind = front[y, x, channel] / front[y, x, 3], back[y, x, channel]
                mixed = alpha * ahead + (1 - alpha) * behind / back[y, x, 3]
                own = ahead + alpha * (full[row, column, channel] - mixed)
                out[channel], out[3] = min(max(own + 0.5, 0), 255), 255 * alpha + 0.5
