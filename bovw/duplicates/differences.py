"""What one of two aligned pictures has and the other lacks, and whether that is only a mark."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from bovw._core.schema import Array
from bovw.duplicates.robust import quantile

_BLUR, _CHROMA_BLUR, _SHADE_BLUR = 0.8, 2.5, 19
_LEAST_LEVELS, _LEAST_CHROMA, _LEAST_SHADE, _SIGMAS = 5.0, 8.0, 4.5, 6
_VIVID_SHARE, _CLIPPED = 0.12, 235
_EDGE = 15  # grey levels
# What compression and resampling may do to an edge, as a share of its contrast.
_LEAST_SHARE, _MOST_SHARE, _MOST_NOISE = 0.13, 0.3, 3.5
_LEAST_EXCESS = 6  # grey levels, summed over a few pixels
_TILE, _FEWEST_TILES = 32, 16
_LEAST_GRAIN, _SHARED_GRAIN = 0.8, 0.25  # in grey levels; a correlation
_SAMPLED_PIXELS = 20_000
_LARGEST_MARK, _ONE_INK, _FLAT_PAGE = 0.35, 0.85, 0.45


class Differences(NamedTuple):
    where: Array  # of booleans
    is_noisy: bool  # they differ a little everywhere, by more than compression explains


def find_differences(layers: tuple[Array, Array], is_shared: Array, is_toned: bool) -> Differences:
    """Where two RGB pictures differ by more than the rest of them gives reason to expect."""
    first, second = (cv2.split(cv2.cvtColor(each, cv2.COLOR_RGB2YCrCb)) for each in layers)
    places = np.flatnonzero(is_shared)
    places = places[:: len(places) // _SAMPLED_PIXELS | 1]
    one, other = (_blurred(each[0].astype(np.float32), _BLUR) for each in (first, second))
    gap = _less_sharpness(one - other, one + other, places) * is_shared
    contrast = cv2.max(_range_of(one, 5), _range_of(other, 5))
    sizes, edges = np.abs(gap.take(places)), contrast.take(places)
    noise = 1.48 * quantile(sizes)
    share = 9 * quantile((sizes / (edges + 1e-3))[edges > _EDGE]) if (edges > _EDGE).any() else 0
    limit = contrast * float(np.clip(share, _LEAST_SHARE, _MOST_SHARE))
    # A curve for each channel cannot follow what clipping and compression do to vivid colours.
    vividness = _vividness(first, second) * np.float32(_VIVID_SHARE * is_toned)
    limit += vividness
    if is_toned:  # clipping and then reducing is not the same as reducing and then clipping
        brightest = cv2.dilate(np.maximum(*layers), np.ones((7, 7), np.uint8))
        limit += (
            contrast
            * (cv2.inRange(brightest, (0,) * 3, (_CLIPPED,) * 3) == 0)
            * np.float32(_LEAST_SHARE)
        )
    excess = np.abs(gap) - limit - float(max(_LEAST_LEVELS, _SIGMAS * min(noise, _MOST_NOISE) / 2))
    excess = cv2.max(excess, 0)
    where = (excess > 0) & (cv2.blur(excess, (5, 5)) > _LEAST_EXCESS / 25)

    shade = np.abs(cv2.blur(gap, (_SHADE_BLUR, _SHADE_BLUR)))  # as of a shadow, or another light
    is_shaded = shade > vividness + float(_LEAST_SHADE + 2 * noise)
    for own, theirs in zip(first[1:], second[1:], strict=True):
        tint = np.abs(_blurred(cv2.subtract(own, theirs, dtype=cv2.CV_32F), _CHROMA_BLUR))
        least = max(_LEAST_CHROMA, _SIGMAS * quantile(tint.take(places)))
        is_shaded |= (
            tint
            > least
            + 2 * vividness
            + np.float32(0.3) * _range_of(own, 9)
            + np.float32(0.05) * contrast
        )
    is_explained = cv2.dilate(where.view(np.uint8), np.ones((_SHADE_BLUR,) * 2, np.uint8)) > 0
    where |= is_shaded & is_shared & ~is_explained
    return Differences(where, bool(noise > _MOST_NOISE or share > 2 * _MOST_SHARE))


def differ_in_grain(layers: tuple[Array, Array], is_shared: Array) -> bool:
    """Whether each has noise that the other lacks, as two exposures of a still scene do."""
    rows, columns = (side // _TILE for side in is_shared.shape)
    if rows * columns < _FEWEST_TILES:
        return False
    tiled = np.s_[: rows * _TILE, : columns * _TILE]
    greys = (cv2.cvtColor(each[tiled], cv2.COLOR_RGB2GRAY).astype(np.float32) for each in layers)
    one, other = ((grey - cv2.blur(grey, (3, 3))) * is_shared[tiled] for grey in greys)
    shared, own, theirs = (
        cv2.resize(each, (columns, rows), interpolation=cv2.INTER_AREA)
        for each in (one * other, one * one, other * other)
    )
    least, most = np.minimum(own, theirs), np.maximum(own, theirs)
    is_apart = (least > _LEAST_GRAIN**2) & (least > most / 3) & (shared < _SHARED_GRAIN * least)
    return bool(is_apart.mean() > 0.25)


def marked_layer(layers: tuple[Array, Array], where: Array) -> int | None:
    """Which layer has a mark there, if that is plain: lettering, or a veil, in one colour of ink.

    Ink on a blank page is what the page says, and no mark.
    """
    if where.mean() > _LARGEST_MARK:
        return None
    near = cv2.dilate(where.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    greys: list[Array] = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in layers]
    marked = int(np.argmax([_range_of(each, 3)[near].mean() for each in greys]))
    step = np.count_nonzero(where) // _SAMPLED_PIXELS + 1
    over, under = (
        cv2.blur(layers[i], (3, 3))[where][::step].astype(float) for i in (marked, 1 - marked)
    )
    change = over - under
    sizes = np.linalg.norm(change, axis=1)

    def share_towards(ink: Array | int) -> float:
        way = ink - under
        lengths = np.linalg.norm(way, axis=1)
        is_on_way = (change * way).sum(axis=1) > 0.9 * sizes * lengths
        return float(np.mean(is_on_way & (sizes < 1.15 * lengths + 10)))

    is_neutral = max(share_towards(255), share_towards(0)) > _ONE_INK
    if is_neutral and _is_veil(over, under):
        return marked
    strongest = np.median(over[sizes >= quantile(sizes, 0.9)], axis=0)
    if not is_neutral and max(share_towards(128), share_towards(strongest)) < _ONE_INK:
        return None
    is_page = (
        np.convolve(np.bincount(greys[1 - marked].ravel()), np.ones(7)).max()
        > _FLAT_PAGE * where.size
    )
    return marked if not is_page and _is_lettering(where) else None


def _is_veil(over: Array, under: Array) -> bool:
    """Whether the picture shows through, all of it dimmed alike."""
    over, under = (each - each.mean(axis=0) for each in (over, under))
    if len(under) < 100 or under.std() < 12:
        return False
    through = np.vdot(over, under) / np.vdot(under, under)
    return bool(0.15 < through < 0.95 and (over - through * under).std() < 0.5 * over.std())


def _is_lettering(where: Array) -> bool:
    """Whether there are several strokes, in a row or in numbers, and none is a blot."""
    _, _, boxes, _ = cv2.connectedComponentsWithStats(where.view(np.uint8))
    widths = np.linalg.eigvalsh(np.cov(np.nonzero(where), bias=True) + np.eye(2)) ** 0.5
    depth = cv2.distanceTransform(where.view(np.uint8), cv2.DIST_L2, 3).max()
    n_strokes = np.count_nonzero(boxes[1:, cv2.CC_STAT_AREA] >= 4)
    is_row = widths[1] > 2.2 * widths[0] and (n_strokes >= 3 or widths[1] > 4.5 * widths[0])
    return bool((is_row or n_strokes >= 8) and depth < 0.15 * widths[1] + 1)


def _vividness(first: Sequence[Array], second: Sequence[Array]) -> Array:
    """The most chroma near each pixel, in whichever picture has less there."""
    near = np.ones((5, 5), np.uint8)
    chromas = (
        cv2.add(cv2.convertScaleAbs(red, beta=-128), cv2.convertScaleAbs(blue, beta=-128))
        for _, red, blue in (first, second)
    )
    return cv2.min(*(cv2.dilate(each, near) for each in chromas))


def _less_sharpness(gap: Array, picture: Array, places: Array) -> Array:
    """A difference, less what is due to one picture's being softer all over."""
    soft = _blurred(picture, 1.2)
    bands = picture - soft, soft - _blurred(soft, 2.5)
    terms, wanted = np.array([each.take(places) for each in bands], float), gap.take(places)
    weighted = terms / (1 + (wanted / 8) ** 2)
    amounts = np.linalg.lstsq(weighted @ terms.T, weighted @ wanted)[0].astype(np.float32)
    return gap - amounts[0] * bands[0] - amounts[1] * bands[1]


def _blurred(values: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(values, (2 * round(2.5 * sigma) + 1,) * 2, sigma)


def _range_of(values: Array, side: int) -> Array:
    return cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))
