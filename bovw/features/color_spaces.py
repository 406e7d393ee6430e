"""Colours as points whose Euclidean distances mean something. Black to white is always 100."""

from typing import Literal

import cv2
import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import helper, kernel

type ColorSpace = Literal["lab", "rgb", "hsv"]

_f32 = np.float32
_STEPS = 4096
_DARK = 0.25  # below this value, hue and saturation are mostly noise, and fade out
_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_TO_WHITE_SHARES = (_TO_XYZ / _TO_XYZ.sum(axis=1, keepdims=True) * _STEPS).astype(_f32)
_levels, _shares = np.arange(257) / 255, np.arange(_STEPS + 2) / _STEPS
_LINEAR = np.where(_levels > 0.04045, ((_levels + 0.055) / 1.055) ** 2.4, _levels / 12.92).astype(
    _f32
)
_ROOTS = np.where(_shares > (6 / 29) ** 3, np.cbrt(_shares), _shares * 841 / 108 + 4 / 29).astype(
    _f32
)


def to_space(rgb: Array, space: ColorSpace) -> Array:
    """Rows of sRGB, from 0 to 255, as float32 points."""
    if space == "lab":
        lab = np.empty(rgb.shape, _f32)
        _to_lab(np.ascontiguousarray(rgb, _f32), lab)
        return lab
    if space == "rgb" or not len(rgb):
        return rgb.astype(_f32) * _f32(100 / 255)
    hue, saturation, value = cv2.cvtColor(rgb[None].astype(_f32) / 255, cv2.COLOR_RGB2HSV)[0].T
    radius, angle = saturation * np.minimum(value / _DARK, 1), np.radians(hue)
    return 100 * np.column_stack([radius * np.cos(angle), radius * np.sin(angle), value])


@helper
def _interpolate(table: Array, position: float) -> float:
    below = np.uint32(position)
    return table[below] + (position - _f32(below)) * (table[below + np.uint32(1)] - table[below])


@kernel
def _to_lab(rgb: Array, lab: Array) -> None:
    """CIE Lab under D65. OpenCV's interpolates more coarsely, and is slow to start."""
    m = _TO_WHITE_SHARES
    for i in range(len(rgb)):
        r, g = _interpolate(_LINEAR, rgb[i, 0]), _interpolate(_LINEAR, rgb[i, 1])
        b = _interpolate(_LINEAR, rgb[i, 2])
        x = _interpolate(_ROOTS, m[0, 0] * r + m[0, 1] * g + m[0, 2] * b)
        y = _interpolate(_ROOTS, m[1, 0] * r + m[1, 1] * g + m[1, 2] * b)
        z = _interpolate(_ROOTS, m[2, 0] * r + m[2, 1] * g + m[2, 2] * b)
        lab[i, 0], lab[i, 1], lab[i, 2] = 116 * y - 16, 500 * (x - y), 200 * (y - z)
