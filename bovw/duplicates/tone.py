"""Changes of tone, which leave a copy a copy, and changes of hue, which do not."""

import cv2
import numpy as np

from bovw._core.schema import Array
from bovw.duplicates.robust import trust

_SAMPLED_PIXELS, _KNOTS = 6000, np.linspace(0, 255, 29)
_TO_CHROMA = np.array([[-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]]).T
_LUMA = np.array([0.299, 0.587, 0.114])
_VIVID, _LEAST_VIVID_SHARE, _MOST_TURN = 14, 0.002, np.radians(17)
_GREY = 1.0  # the chroma of noise, as a root mean square
_SAME_TONE = 2.5
# A curve is a sum of hats, one on each knot, and is charged for its bends.
_HATS = (1 - np.abs(np.arange(256)[:, None] - _KNOTS) / _KNOTS[1]).clip(0)
_BENDS = np.diff(np.eye(len(_KNOTS)), 2, axis=0)
_STIFFNESS = _BENDS.T @ _BENDS + 1e-6 * np.eye(len(_KNOTS))


def samples_of(layers: tuple[Array, Array], is_shared: Array) -> tuple[Array, Array]:
    """The colours of both layers at some places, with their finest detail left out."""
    places = np.flatnonzero(is_shared)
    places = places[np.random.default_rng(0).integers(len(places), size=_SAMPLED_PIXELS)]
    first, second = (cv2.blur(each, (3, 3)).reshape(-1, 3)[places].astype(float) for each in layers)
    return first, second


def colourless(first: Array, second: Array) -> int | None:
    """Which is grey, or of one faint tint as sepia is, where the other is not."""
    strengths, varieties = [], []
    for colors in (first, second):
        basis, chroma = np.vander(colors @ _LUMA / 128 - 1, 5), colors @ _TO_CHROMA
        by_brightness = basis @ np.linalg.lstsq(basis.T @ basis, basis.T @ chroma)[0]
        strengths.append(np.sqrt(np.mean(chroma**2)))
        varieties.append(np.sqrt(np.mean((chroma - by_brightness) ** 2)))
    for own, other in ((0, 1), (1, 0)):
        is_grey = strengths[own] < min(_GREY, (strengths[other] - _GREY) / 3)
        is_tinted = varieties[own] < min(_GREY, (varieties[other] - _GREY) / 3)
        if is_grey or (is_tinted and strengths[own] < _VIVID):
            return own
    return None


def differ_in_hue(first: Array, second: Array) -> bool:
    """Whether the colours that are vivid in both have turned."""
    one, other = (each @ _TO_CHROMA @ (1, 1j) for each in (first, second))
    is_vivid = np.minimum(abs(one), abs(other)) > _VIVID
    for lighter, darker in ((first, second), (second, first)):  # clipping turns a colour too
        is_vivid &= ~((lighter.max(axis=1) > 245) & (lighter > darker).all(axis=1))
    if is_vivid.mean() < _LEAST_VIVID_SHARE:
        return False
    return bool(np.median(abs(np.angle(one[is_vivid] / other[is_vivid]))) > _MOST_TURN)


def are_alike(first: Array, second: Array) -> bool:
    """Whether neither is lighter or more vivid, in its shadows, its middle or its lights."""
    both, gaps = first + second, first - second
    orders = (each.argsort() for each in (both.sum(axis=1), *(both @ _TO_CHROMA).T))
    parts = (part for order in orders for part in np.array_split(gaps[order], 6))
    return all(np.abs(part.clip(-8, 8).mean(axis=0)).max() < _SAME_TONE for part in parts)


def is_clipped(colors: Array) -> bool:
    """Whether most of these colours have a channel at an end of the scale."""
    return bool(np.mean((colors.max(axis=1) > 240) | (colors.min(axis=1) < 10)) > 0.5)


def toned_like(layer: Array, own: Array, wanted: Array, may_mix: bool) -> tuple[Array, float]:
    """A layer under the saturation, and then the curves, that best give the samples ``wanted``.

    ``own`` are its samples, and the error left in them comes back too. For a picture without
    colour, the channels ``may_mix`` in any way.
    """
    is_unclipped = ((wanted > 8) & (wanted < 247)).all(axis=1) + 1e-3
    terms = np.c_[own @ _TO_CHROMA, own @ _LUMA, np.ones(len(own))]
    weighted = terms.T * is_unclipped
    fit = np.linalg.solve(weighted @ terms + np.eye(4), weighted @ wanted)
    if may_mix:
        mixes = [np.c_[(np.c_[_TO_CHROMA, _LUMA] @ fit[:3]).T, fit[3]]]
    else:
        saturation = np.trace(fit[:2] @ _TO_CHROMA) / 2 / max(fit[2] @ _LUMA, 0.1)
        mixes = [np.c_[s * np.eye(3) + (1 - s) * _LUMA, np.zeros(3)] for s in (1, saturation)]
    options = []
    for mix in mixes:
        mixed = np.rint((own @ mix[:, :3].T + mix[:, 3]).clip(0, 255)).astype(int)
        curves, errors = zip(*map(_curve, mixed.T, wanted.T, strict=True), strict=True)
        options.append((float(np.mean(errors)), mix, np.dstack(curves)))
    error, mix, table = min(options, key=lambda option: option[0])
    return cv2.LUT(cv2.transform(layer, mix), np.rint(table.clip(0, 255)).astype(np.uint8)), error


def _curve(levels: Array, wanted: Array) -> tuple[Array, float]:
    """A smooth table from one channel to another, and its error."""
    weights = np.ones(len(levels))
    for _ in range(3):
        counts, sums = (np.bincount(levels, each, 256) for each in (weights, weights * wanted))
        table = _HATS @ np.linalg.solve(_HATS.T * counts @ _HATS + _STIFFNESS, sums @ _HATS)
        weights = trust(misses := table[levels] - wanted, 1)
    return table, float(np.mean(misses.clip(-30, 30) ** 2) / (wanted.var() + 1))
