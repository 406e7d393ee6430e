"""GrabCut (Rother, Kolmogorov and Blake 2004) on a small picture, then once more on a larger one.

It gains a geodesic prior, as in Price, Morse and Cohen (2010), and expects a fairly tight box.
"""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from scipy import special

from bovw._core.schema import Array
from bovw.cutout.appearance import Backdrop, ColorWords, LearnedWords
from bovw.cutout.geodesic import geodesic_distances
from bovw.cutout.hints import BACKGROUND, OBJECT, Hints
from bovw.cutout.mincut import STEPS, minimum_cut
from bovw.features.color_spaces import to_space
from bovw.features.learned import Learned

_COARSE_PIXELS, _FINE_PIXELS = 10_000, 60_000  # inside the box
_ROUNDS, _UNIT, _CERTAIN = 5, 32, 1000
_LIGHTNESS, _TEXTURE = 0.7, 5.0
_SMOOTHNESS, _FINE_SMOOTHNESS, _EDGE_SCALE, _LEAST_BOND = 10.0, 14.0, 0.3, 0.05
_GEODESIC, _CENTRE, _LOOSEST = 0.75, 1.0, 0.7
_LEARNED, _UNLIKE = 2.0, 2.0
_HOLD, _MOST_HOLD = 0.6, 2.0  # by how much a pixel keeps its side, a coarse pixel from the edge
_LEAST_PIECE, _NOTICEABLE = 0.1, 2.5
_NEAR = 0.1  # of the box: how far around it the background counts most
_NOISE = 2.5  # a step of less than this many median ones is texture, and no edge


class Cut(NamedTuple):
    """Of the window, perhaps reduced. ``certainty`` is how much of it the colours bear out."""

    rgb: Array
    mask: Array
    certainty: float


class _Level:
    """The window at one size."""

    def __init__(self, window: Array, hints: Hints, n_pixels: int) -> None:
        box = hints.window if hints.box is None else hints.box
        share = np.prod((box[2:] - box[:2]) / (hints.window[2:] - hints.window[:2]))
        factor = min(1, (3 * n_pixels / (share * window.size)) ** 0.5)
        size = [max(3, round(side * factor)) for side in window.shape[1::-1]]
        self.rgb = cv2.resize(window, size, interpolation=cv2.INTER_AREA)
        self.lab = to_space(self.rgb.reshape(-1, 3), "lab").reshape(self.rgb.shape)
        self.lab[..., 0] *= _LIGHTNESS
        self.is_inside, self.marks = hints.drawn(self.rgb.shape)
        padded = cv2.copyMakeBorder(self.lab, 0, 1, 1, 1, cv2.BORDER_REPLICATE)
        shifted = (padded[y : y + size[1], 1 + x : 1 + x + size[0]] for y, x in STEPS)
        gaps = (cv2.absdiff(each, self.lab) for each in shifted)
        self.squares = np.stack([cv2.transform(gap * gap, np.ones((1, 3))) for gap in gaps])

    @property
    def is_boxed(self) -> bool:
        return bool(self.is_inside.mean() < 0.95)

    @cached_property
    def is_outside(self) -> Array:
        """With no box, the border stands in, though an object may reach it."""
        is_outside = ~self.is_inside | (self.marks == BACKGROUND)
        if self.is_boxed:
            return is_outside
        border = np.pad(np.zeros_like(is_outside[2:, 2:]), 1, constant_values=True)
        gaps = np.linalg.norm(self.lab - np.median(self.lab[border], axis=0), axis=2)
        is_usual = gaps <= 4 * np.quantile(gaps[border], 0.7) + 2 * _NOTICEABLE
        return is_outside | (border & is_usual & (self.marks != OBJECT))

    def bonds(self, strength: float) -> Array:
        likeness = np.exp(self.squares / np.float32(-_EDGE_SCALE * self.squares.mean() - 1e-3))
        weights = np.array([1, 1, 0.7, 0.7], np.float32) * (strength * _UNIT)
        return ((likeness + _LEAST_BOND) * weights[:, None, None]).astype(np.int32)

    def cut(self, gains: Array, bonds: Array) -> Array:
        gains = np.where(self.is_inside & (self.marks != BACKGROUND), gains, -_CERTAIN)
        return minimum_cut(np.where(self.marks == OBJECT, _CERTAIN, gains) * _UNIT, bonds)


def grab_cut(rgb: Array, hints: Hints, network: Learned | None) -> Cut:
    left, top, right, bottom = hints.window
    fine = _Level(rgb[top:bottom, left:right], hints, _FINE_PIXELS)
    coarse = _Level(fine.rgb, hints, _COARSE_PIXELS)
    patches = network and LearnedWords(network, fine.rgb)
    backdrop = Backdrop.of(coarse.lab, coarse.is_outside)
    mask = _coarse_cut(coarse, hints, patches, backdrop)
    if not mask.any():
        return Cut(coarse.rgb, mask, 0.0)

    depth = _depth(mask) - _depth(~mask)
    depth = cv2.resize(depth, fine.rgb.shape[1::-1])
    words = ColorWords(fine.lab)
    odds = words.log_odds(depth > 0, depth < 0)
    gains = odds + (_HOLD * depth).clip(-_MOST_HOLD, _MOST_HOLD)
    gains += backdrop.log_odds(fine.lab) if backdrop else 0
    mask = _without_crumbs(fine.cut(gains, fine.bonds(_FINE_SMOOTHNESS)), fine.marks, 0.02)
    agreement = np.tanh(odds / 2)
    certainty = agreement[mask].mean() - agreement[~mask].mean() if 0 < mask.mean() < 1 else 0
    return Cut(fine.rgb, mask, float(np.clip(certainty / 2, 0, 1)))


def _coarse_cut(
    level: _Level, hints: Hints, patches: LearnedWords | None, backdrop: Backdrop | None
) -> Array:
    steps, is_marked = np.sqrt(level.squares), level.marks == OBJECT
    is_outside, is_boxed = level.is_outside, level.is_boxed
    lengths = (steps - _NOISE * np.median(steps[0])).clip(0)
    remoteness = geodesic_distances(lengths, is_outside)
    if backdrop:  # a soft edge lets a path in for nothing
        odds = backdrop.log_odds(level.lab) * level.is_inside
        remoteness = np.maximum(remoteness, 2 * _NOTICEABLE * cv2.erode(odds, np.ones((3, 3))))
        if (is_erased := level.marks == BACKGROUND).any():  # what is struck out is no backdrop
            erased = geodesic_distances(lengths, is_erased)
            remoteness = np.minimum(remoteness, erased)
            odds = np.where(erased < _NOTICEABLE, np.minimum(odds, -1), odds)
    if is_marked.any():
        remoteness /= remoteness + geodesic_distances(lengths, is_marked) + 1e-3
        remoteness = np.where(is_marked, 1, remoteness)
    elif remoteness.max() < _NOTICEABLE:
        return is_marked
    else:
        usual = np.quantile(remoteness[level.is_inside], 0.7 if is_boxed else 0.99)
        remoteness = (remoteness / max(usual, _NOTICEABLE)).clip(0, 1)

    rows, columns = (np.flatnonzero(level.is_inside.any(axis=axis)) for axis in (1, 0))
    y, x = (
        np.arange(n) - at.mean() for n, at in zip(is_marked.shape, (rows, columns), strict=True)
    )
    radius = np.hypot(2 * y[:, None] / len(rows), 2 * x / len(columns))
    prior = _GEODESIC * (remoteness - 0.6) + is_boxed * _CENTRE * (0.8 - radius)
    if is_marked.any():
        prior += 4 * (remoteness - 0.5)
    inside = level.is_inside * (remoteness + 0.05 * is_boxed) * (1.5 - radius).clip(0.1)
    if backdrop:
        prior += odds
        inside *= special.expit(odds)
    if patches:
        unlike = patches.unlikeness(is_outside)
        prior, inside = prior + _UNLIKE * (unlike - 0.5), inside * unlike**2
    near = is_outside * np.exp(-_depth(is_outside) / (_NEAR * level.is_inside.sum() ** 0.5))

    texture = _TEXTURE * np.log1p(cv2.GaussianBlur(np.hypot(steps[0], steps[1]), (0, 0), 1.5))
    words, bonds = ColorWords(np.dstack([level.lab, texture])), level.bonds(_SMOOTHNESS)
    outside = near if is_boxed else near + (remoteness < 0.1) * 0.1
    learned = np.zeros_like(prior)
    for _ in range(_ROUNDS):
        gains = words.log_odds(inside, outside) + prior + learned
        for lift in (0, 0.5, 1, 2):
            mask = level.cut(gains + lift, bonds)
            reach = mask.any(axis=1).sum() / len(rows), mask.any(axis=0).sum() / len(columns)
            if min(reach) > _LOOSEST or not is_boxed or hints.strokes:
                break
        inside, outside = mask * (0.5 + remoteness), near + 0.5 * (level.is_inside & ~mask)
        learned = _LEARNED * patches.log_odds(mask) if patches and mask.any() else learned
    return _without_crumbs(mask, level.marks, _LEAST_PIECE if is_boxed else 0.02)


def _depth(mask: Array) -> Array:
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3).clip(0, sum(mask.shape))


def _without_crumbs(mask: Array, marks: Array, least: float) -> Array:
    _, pieces, sizes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    is_kept = sizes[:, cv2.CC_STAT_AREA] > least * sizes[1:, cv2.CC_STAT_AREA].max(initial=0)
    is_kept[np.asarray(pieces[marks == OBJECT], int)], is_kept[0] = True, False
    return is_kept.take(pieces.astype(int))
