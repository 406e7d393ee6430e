"""Bringing deep and floating-point values to 8 bits, on a linear scale that faults do not set."""

from typing import NamedTuple

import numpy as np

from bovw._core.schema import Array

CEILINGS = 9999, 32767, 65535, 99999, 2**31 - 1, 2**32 - 1  # what saturation and gaps are given

_FEWEST_LEVELS = 16
_SAMPLE = 30_000
_GOLDEN = (5**0.5 - 1) / 2  # steps of this share favour no row or column
_MOST_STUCK = 0.01  # of the pixels
_FILL_VALUES = -999, -9999, -32767, -32768, -99999, -999999, -(2**31) + 1, -(2**31)
_HUGE = 1e30  # GDAL and netCDF fill floats with numbers near the type's limit
_OFFSETS = np.mgrid[-2:3, -2:3]
_SQUARED_RADIUS = (_OFFSETS**2).sum(axis=0)


class Levels(NamedTuple):
    """The values that one channel spans, in one image or many: all, and without faulty pixels."""

    least: float
    most: float
    low: float
    high: float
    is_whole: bool

    @classmethod
    def of(cls, plane: Array, is_known: Array, robust: bool = True) -> Levels:
        """Measure the known pixels of one channel."""
        known = plane.reshape(-1) if is_known.all() else plane[is_known]
        if not known.size:
            return cls(np.inf, -np.inf, np.inf, -np.inf, True)
        low, high = least, most = float(known.min()), float(known.max())
        is_whole = plane.dtype.kind != "f" or np.array_equal(known, np.rint(known))
        if robust and least < most:
            low, high = _sound_range(plane, is_known, known)
        return cls(least, most, low, high, is_whole)

    def merged(self, other: Levels) -> Levels:
        least, most, low, high, is_whole = zip(self, other, strict=True)
        return Levels(min(least), max(most), min(low), max(high), all(is_whole))

    def scale(self, is_float: bool) -> tuple[float, float]:
        """The values of black and white.

        White is 1 for fractions, and for whole numbers the top of the fewest bits, at least 8,
        that hold them all. Values that do not fit that range, or would keep under 16 levels in
        it, are stretched from the lowest to the highest.
        """
        low, high = (self.low, self.high) if self.low < self.high else (self.least, self.most)
        if low > high:
            low = high = 0
        is_count = not is_float or (self.is_whole and high > 1)
        white = float(2 ** max(8, int(high).bit_length()) - 1) if is_count else 1.0
        is_faint = (high - low) * 255 < _FEWEST_LEVELS * white
        return (low, high) if low < high and (is_faint or low < 0 or high > white) else (0.0, white)


def to_bytes(values: Array, black: float, white: float) -> Array:
    """Scale values to 0..255. NaN is black."""
    scaled: Array = values.astype(np.float32 if values.itemsize <= 2 else np.float64)
    scaled.clip(black, white, out=scaled)
    scaled -= black
    scaled *= 255 / (white - black)
    return np.rint(np.fmax(scaled, 0, out=scaled), out=scaled).astype(np.uint8)


def opacity(alpha: Array) -> Array:
    """An alpha channel as fractions. Unlike brightness, it is never stretched."""
    top = float(np.nan_to_num(alpha).max())
    opaque = 1 if top <= 1 and alpha.dtype != np.uint8 else 2 ** max(8, int(top).bit_length()) - 1
    return np.nan_to_num(alpha / np.float32(opaque)).clip(0, 1)


def is_opacity(channel: Array) -> bool:
    """Whether a last channel is alpha. Many writers call any fourth band so."""
    top = channel.max()
    opaque = np.iinfo(channel.dtype).max if channel.dtype.kind in "iu" else 1
    return bool(np.mean(channel == top) >= (0.001 if top == opaque else 0.25))


def has_data(plane: Array, no_data: float | None) -> Array:
    """The pixels that hold neither NaN, nor the declared no-data value, nor a customary one."""
    is_known = np.abs(plane) < np.float64(_HUGE) if plane.dtype.kind == "f" else plane == plane
    if no_data is not None:
        with np.errstate(over="ignore"):
            is_known &= plane != no_data
    if plane.dtype.kind in "if" and plane.min(initial=0, where=is_known) <= max(_FILL_VALUES):
        rest = plane[is_known & ~(is_fill := np.isin(plane, _FILL_VALUES))]
        low, high = (float(rest.min()), float(rest.max())) if rest.size else (0, 0)
        # Among its neighbours on the scale, such a number is a measurement like any other.
        is_known &= ~(is_fill & (plane < np.float64(low - (high - low) / 4)))
    return is_known


def _sound_range(plane: Array, is_known: Array, known: Array) -> tuple[float, float]:
    """The lowest and highest value, leaving out dead, hot and saturated pixels."""
    if (top := known.max()).item() in CEILINGS:
        rest = known[known < top]
        if 0 < 3 * (float(rest.max()) - float(rest.min())) < float(top) - float(rest.max()):
            known, is_known = rest, is_known & (plane < top)  # true highlights would lead up to it
    if (sample := known).size > _SAMPLE:
        sample = known[(np.arange(_SAMPLE) * _GOLDEN % 1 * known.size).astype(np.intp)]
    sample = np.sort(sample).astype(np.float64)
    tail = int(len(sample) * _MOST_STUCK)
    low, middle, high = sample[[tail, len(sample) // 2, -1 - tail]]
    values = plane.astype(np.result_type(plane, np.float32))
    values[~is_known] = middle
    margin = (high - low) / 16
    return -_peak(-values, margin - low), _peak(values, high + margin)


def _peak(values: Array, usual: float) -> float:
    """The highest value that is no stuck pixel. Optics spread a true point over its neighbours."""
    if (top := float(values.max())) <= usual or min(values.shape) < len(_SQUARED_RADIUS):
        return top
    pairs = np.minimum(values[1:], values[:-1])
    usual = max(usual, np.minimum(pairs[:, 1:], pairs[:, :-1]).max())  # what fills 2 × 2 pixels
    if top <= usual:
        return top
    places = np.divmod(np.flatnonzero(is_high := values > usual), values.shape[1])
    rows, columns = (
        last - np.abs(last - np.abs(at[:, None, None] + offsets))  # mirrored at the edges
        for at, offsets, last in zip(places, _OFFSETS, np.subtract(values.shape, 1), strict=True)
    )
    spots = values[rows, columns]
    centre = spots[:, 2, 2]
    near = np.sort(spots[:, _SQUARED_RADIUS == 1])[:, 1]  # a stuck column has two bright neighbours
    far = np.sort(spots[:, _SQUARED_RADIUS >= 4])[:, -3]
    is_spread = near - far > np.abs(centre - far) / 5
    ordinary = values.max(where=~is_high, initial=-np.inf)
    return float(centre.max(where=is_spread, initial=ordinary))
