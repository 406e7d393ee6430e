"""The one rule that brings deep and floating-point pixels to 8 bits."""

import numpy as np

from bovw._core.schema import Array

_FEWEST_LEVELS = 16


def to_bytes(pixels: Array) -> Array:
    """Scale pixels to 0..255.

    White is 1 for fractions, and for whole numbers the top of the fewest bits, at least 8, that
    hold them all. A picture that does not fit that range, or would keep under 16 levels in it,
    is stretched from its darkest value to its brightest. NaN is black.
    """
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == bool:
        return pixels.astype(np.uint8) * np.uint8(255)
    is_whole = pixels.dtype.kind in "iu"
    known = pixels if is_whole or np.isfinite(pixels).all() else pixels[np.isfinite(pixels)]
    darkest, brightest = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    is_whole = is_whole or (brightest > 1 and np.array_equal(known, np.rint(known)))

    black, white = 0.0, float(2 ** max(8, int(brightest).bit_length()) - 1) if is_whole else 1.0
    fits = black <= darkest and brightest <= white
    is_faint = (brightest - darkest) * 255 < _FEWEST_LEVELS * white
    if darkest < brightest and (is_faint or not fits):
        black, white = darkest, brightest
    scaled: Array = pixels.astype(np.float32 if pixels.itemsize <= 2 else np.float64)
    scaled -= black
    scaled *= 255 / (white - black)
    return np.rint(np.nan_to_num(scaled, copy=False).clip(0, 255, out=scaled)).astype(np.uint8)


def opacity_to_bytes(alpha: Array) -> Array:
    """Scale an alpha channel to 0..255. Unlike brightness, it is never stretched."""
    top = float(alpha.max())
    opaque = 1 if top <= 1 and alpha.dtype != np.uint8 else 255 if top <= 255 else top
    return np.rint(np.nan_to_num(alpha / opaque).clip(0, 1) * 255).astype(np.uint8)
