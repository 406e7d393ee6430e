"""Which of two copies was made from the other, by the traces of JPEG's rounding.

A JPEG holds each frequency of each block as a whole number of *steps*. Its source lies up to half a
step from it, and a quarter on average. A finer copy of it lies nearer, and a coarser one further.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from bovw._core.schema import Array
from bovw.duplicates.alignment import scale_of, snapped, warped
from bovw.duplicates.photo import Photo

_SIDE, _LARGEST_PATCH, _FEWEST, _RINGS = 384, 1024, 60, 24
_ORDERS = np.add.outer(np.arange(8), np.arange(8)).ravel()[1:]  # of a block's frequencies
_NOISE = 1.5  # what the rounding of pixels may add, in grey levels
_NEARER, _AS_A_SOURCE, _FURTHER = 0.215, 0.25, 0.36  # mean gaps, in steps
_NO_SPILL, _LITTLE_SPILL = 0.0005, 0.01
_COARSER, _MUCH_COARSER, _MORE_BYTES = 1.2, 1.7, 1.3
_FINE_STEP, _MOST_STEP = 5, 100  # under the first, the noise hides any spill


class _Trace(NamedTuple):
    """How another picture lies around a JPEG."""

    gap: float  # the mean, in steps
    spill: float  # the share that is over half a step away
    step: float  # the JPEG's own, in the low frequencies
    coarsest: float  # and that of any earlier rounding that it bears

    @property
    def is_rounded(self) -> bool:
        """Whether its own rounding is about all that parts it from the other."""
        return _NEARER < self.gap < _FURTHER

    @property
    def is_rounded_twice(self) -> bool:
        return self.coarsest > _COARSER * self.step


type _Sign = Callable[[_Trace, _Trace], bool]


def source(photos: tuple[Photo, Photo], view: Array, centre: Array, is_toned: bool) -> int | None:
    """Of two pictures of one scale, the one that is nearer to the original; None if unclear."""
    first, second = (_trace(photos, view, centre, number, is_toned) for number in (0, 1))
    if first and second:
        return (_of_toned_jpegs if is_toned else _of_jpegs)(first, second)
    if not (trace := first or second):
        return None
    jpeg, other = (0, 1) if first else (1, 0)
    if trace.gap < _NEARER:
        return jpeg
    if trace.spill < _NO_SPILL:
        return other
    own, theirs = photos[jpeg].header, photos[other].header
    if not theirs.is_lossy or theirs.steps is not None or trace.spill < _LITTLE_SPILL:
        return None
    # The other format has done harm of its own, unless it took more bytes to do less.
    return jpeg if trace.gap > _FURTHER or theirs.n_bytes < _MORE_BYTES * own.n_bytes else other


def is_source_of_larger(
    photos: tuple[Photo, Photo], view: Array, centre: Array, small: int
) -> bool:
    """Whether the larger picture bears the rounding of the small one."""
    found, steps = patches(photos, view, centre, small, _SIDE), photos[small].header.steps
    if found is None or steps is None:
        return False
    own, other = (
        block_spectra(each) / steps.ravel()[1:] for each in (found[0], _reduced_like(*found))
    )
    gaps = np.abs(other - own)[_is_telling(own)]
    return bool(len(gaps) >= _FEWEST and gaps.mean() < _AS_A_SOURCE)


def _of_jpegs(first: _Trace, second: _Trace) -> int | None:
    has_no_spill = max(first.spill, second.spill) < _NO_SPILL
    return _first_to_pass(
        (first, second),
        lambda own, other: other.coarsest > _COARSER * max(other.step, own.coarsest),
        lambda own, other: own.gap < _NEARER <= other.gap and own.step > _MUCH_COARSER * other.step,
        lambda own, other: other.spill < _NO_SPILL and own.spill > 2 * other.spill + _NO_SPILL / 2,
        lambda own, other: has_no_spill and own.step > max(_COARSER * other.step, _FINE_STEP),
        lambda own, other: other.is_rounded and own.gap > _FURTHER and not has_no_spill,
    )


def _of_toned_jpegs(first: _Trace, second: _Trace) -> int | None:
    """A change of tone stretches the steps, and is never quite undone, so less can be told."""
    return _first_to_pass(
        (first, second),
        lambda own, other: other.is_rounded_twice and not own.is_rounded_twice,
        lambda own, other: own.gap < _NEARER and own.gap * _COARSER < other.gap,
        lambda own, other: other.is_rounded and own.gap > _COARSER * _FURTHER,
    )


def _first_to_pass(traces: tuple[_Trace, _Trace], *signs: _Sign) -> int | None:
    """``signs`` that a picture is the source, the surest first."""
    return next((n for sign in signs for n in (0, 1) if sign(traces[n], traces[1 - n])), None)


def _trace(
    photos: tuple[Photo, Photo], view: Array, centre: Array, number: int, is_toned: bool
) -> _Trace | None:
    if (table := photos[number].header.steps) is None:
        return None
    found, steps = patches(photos, view, centre, number, _SIDE), table.ravel()[1:]
    if found is None or found[0].shape != found[1].shape:
        return None
    own, other = (
        block_spectra(found[0]),
        block_spectra(_toned_like(*found) if is_toned else found[1]),
    )
    is_whole = np.abs(own - np.rint(own / steps) * steps).max(axis=1) < _NOISE  # not clipped
    if np.count_nonzero(is_whole) >= _FEWEST:
        own, other = own[is_whole], other[is_whole]
    gaps, is_telling = np.abs(own - other), _is_telling(own / steps) & (steps > 1)
    if np.count_nonzero(is_telling) < _FEWEST:
        return None
    spills = (gaps > steps / 2 + _NOISE)[np.maximum(abs(own), abs(other)) > steps / 2]
    low = np.flatnonzero(_ORDERS <= 3)
    coarsest = np.mean([_coarsest_step(own[:, each], steps[each]) for each in low])
    return _Trace((gaps / steps)[is_telling].mean(), spills.mean(), steps[low].mean(), coarsest)


def _is_telling(multiples: Array) -> Array:
    """Small values crowd towards zero, and large ones magnify any error of tone."""
    return (np.abs(multiples) > 1.5) & (np.abs(multiples) < 7.5)


def _coarsest_step(values: Array, step: int) -> int:
    """The largest number of which most values are nearly multiples."""
    sizes = np.abs(values[np.abs(values) > step / 2 + 1])[:200]
    options = np.arange(step, _MOST_STEP)
    multiples = sizes[:, None] / options.astype(np.float32)
    fits = (np.cos(2 * np.pi * multiples) * (multiples > 0.5)).sum(axis=0)
    return int(options[fits > max(0.55 * len(sizes), 12)].max(initial=step))


def _toned_like(wanted: Array, patch: Array) -> Array:
    levels = np.rint(patch).astype(int)
    powers = np.vander(np.arange(256) / 128 - 1, 5)
    counts, sums = (np.bincount(levels.ravel(), each, 256) for each in (None, wanted.ravel()))
    curve = powers @ np.linalg.lstsq(powers.T * counts @ powers, sums @ powers)[0]
    return curve.astype(np.float32)[levels]


def _reduced_like(wanted: Array, patch: Array) -> Array:
    """At the size of ``wanted``, and with the contrast that resampling took from each frequency."""
    count = len(wanted)
    goal, spectrum = fft.dctn(wanted), fft.dctn(patch)[:count, :count]
    rings = np.ceil(np.hypot(*np.indices(goal.shape)) * (_RINGS / count)).astype(int)
    shared, own = (np.bincount(rings.ravel(), (goal * each).ravel()) for each in (spectrum, goal))
    gains = shared / (own + 1e-9)
    return fft.idctn(spectrum / np.maximum(gains, gains[0] / 4 + 1e-9)[rings])


def block_spectra(grey: Array, step: int = 1) -> Array:
    """A row for each ``step``-th whole block of 8 × 8, of all its frequencies but the mean."""
    rows, columns = np.floor_divide(grey.shape, 8)
    blocks = grey[: 8 * rows, : 8 * columns].reshape(rows, 8, columns, 8).swapaxes(1, 2)
    chosen = blocks[::step, ::step].astype(np.float32, copy=False)
    return fft.dctn(chosen, axes=(2, 3), norm="ortho").reshape(-1, 64)[:, 1:]


def patches(
    photos: tuple[Photo, Photo], view: Array, centre: Array, base: int, side: int
) -> tuple[Array, Array] | None:
    """One square of the picture: from ``base``, on its grid of blocks, and from the other."""
    to_other = view if base else np.linalg.inv(view)
    middle = (np.linalg.inv(view) @ (*centre, 1))[:2] if base else centre
    own, other = (photos[number].whole.grey for number in (base, 1 - base))
    scale, mapped = scale_of(to_other), (to_other @ (*middle, 1))[:2]
    rooms = (
        np.minimum(at, each.shape[::-1] - at).min() for at, each in ((middle, own), (mapped, other))
    )
    room = min(next(rooms), next(rooms) / np.abs(to_other[0, :2]).sum(), _LARGEST_PATCH / scale / 2)
    if (count := min(side, int(2 * room - 8) // 8 * 8)) < 24:
        return None
    left, top = np.rint((middle - count / 2) / 8).astype(int) * 8
    size = round(count * scale)
    step = count / size
    place = np.array([[step, 0, left + (step - 1) / 2], [0, step, top + (step - 1) / 2], [0, 0, 1]])
    to_pixels = snapped(to_other @ place, (size, size), 0.3)
    seen = warped(other, to_pixels, (size, size), cv2.INTER_LANCZOS4)
    return own[top : top + count, left : left + count].astype(np.float32), seen.astype(np.float32)
