"""Which of two copies holds more of the picture. Each answer is 0, 1, or None for neither."""

from itertools import permutations

import cv2
import numpy as np
from scipy import fft

from bovw._core.schema import Array
from bovw.duplicates.alignment import Overlay, scale_of
from bovw.duplicates.photo import Photo
from bovw.duplicates.rounding import block_spectra, is_source_of_larger, patches

_PATCH = 256
_SAME_SCALE, _SOFTER, _ENLARGED, _EMPTY_BAND = 1.04, 0.6, 0.87, 0.15
_MIDDLE, _HIGHEST = (0.35, 0.7), (0.7, 0.95)  # bands
_INHERITED = 0.75  # the correlation of an enlargement with its source, in the highest band
_BOOSTED = 1.15  # how much stronger the detail that both have is in the sharper one
_FEWER_BYTES = 2.5  # more than a newer format saves at the same quality
_NO_DETAIL = 0.8  # in grey levels, where rounding alone gives about as much
_RICHER, _BLOCKS = 1.015, 5000


class _Spectra:
    """Two patches of one place. Frequencies are in shares of the highest that the coarser has."""

    def __init__(self, coarse: Array, fine: Array) -> None:
        self.scale, self.contrast = len(fine) / len(coarse), fine.std() / (coarse.std() + 1e-9)
        self.coarse, self.fine = map(_spectrum, (coarse, fine))

    def power(self, spectrum: Array, low: float, high: float) -> float:
        return float(np.mean(self._band(spectrum, low, high) ** 2)) + 1e-9

    def shared(self, low: float, high: float) -> float:
        return float(np.mean(self._band(self.fine, low, high) * self._band(self.coarse, low, high)))

    def kinship(self, low: float, high: float) -> float:
        powers = self.power(self.fine, low, high) * self.power(self.coarse, low, high)
        return self.shared(low, high) / powers**0.5

    def ratio(self, low: float, high: float) -> float:
        """The fine one's strength over the other's, beside the same in the low frequencies."""
        here, below = (
            self.power(self.fine, *band) / self.power(self.coarse, *band)
            for band in ((low, high), (0.05, 0.3))
        )
        return float(np.sqrt(here / below))

    def _band(self, spectrum: Array, low: float, high: float) -> Array:
        first, stop = np.ceil(np.multiply((low, high), len(self.coarse))).astype(int)
        return np.append(spectrum[first:stop, :stop], spectrum[:first, first:stop])


def _spectrum(patch: Array) -> Array:
    window = np.sin(np.pi * (np.arange(len(patch), dtype=np.float32) + 0.5) / len(patch)) ** 0.5
    return fft.dctn((patch - patch.mean()) * window * window[:, None])


def more_detailed(photos: tuple[Photo, Photo], view: Array, centre: Array) -> int | None:
    """``view`` and ``centre``, a shared place in the first photo, are in full-size pixels."""
    small = int(scale_of(view) > 1)
    large, found = 1 - small, patches(photos, view, centre, small, _PATCH)
    if found is None or np.abs(cv2.Laplacian(found[0], -1)).mean() < _NO_DETAIL:
        return large if max(scale_of(view), 1 / scale_of(view)) > _SAME_SCALE else None
    if (spectra := _Spectra(*found)).scale < _SAME_SCALE:
        return (large if spectra.ratio(*_MIDDLE) > 1 else small) if _is_softened(spectra) else None
    is_from_camera = photos[large].header.has_camera and not photos[small].header.has_camera
    if is_from_camera or not _may_be_enlarged(spectra):
        return large
    is_inherited = spectra.kinship(*_HIGHEST) > _INHERITED
    return small if is_inherited or is_source_of_larger(photos, view, centre, small) else large


def _is_softened(spectra: _Spectra) -> bool:
    """Whether one has less of the detail that both have.

    A soft photo's copy may be the stronger by its artefacts, but the photo has no trace of those.
    """
    ratio = spectra.ratio(*_MIDDLE)
    weaker = spectra.coarse if ratio > 1 else spectra.fine
    boost = max(spectra.shared(*b) / spectra.power(weaker, *b) for b in ((0.1, 0.35), _MIDDLE))
    boost *= 1 / (spectra.contrast + 1e-9) if ratio > 1 else spectra.contrast
    return not _SOFTER <= ratio <= 1 / _SOFTER and bool(boost > _BOOSTED)


def _may_be_enlarged(spectra: _Spectra) -> bool:
    """Whether the fine one has nothing to show for its pixels.

    Every resampling dims the finest detail. So in the highest band that both have, the source is
    the stronger, be it the larger or the smaller; and an enlargement has nothing above that band.
    """
    fine, power = spectra.fine, spectra.power
    is_empty = spectra.scale < 1.3 or power(fine, 1.15, 1.5) < _EMPTY_BAND * power(fine, 0.5, 0.85)
    return is_empty and spectra.ratio(*_HIGHEST) < _ENLARGED


def less_compressed(photos: tuple[Photo, Photo]) -> int | None:
    """The one in which compression, now or earlier, has set fewer frequencies to zero."""
    for number, (own, other) in enumerate(permutations(photo.header for photo in photos)):
        # Formats other than JPEG have other blocks, so their damage looks like detail here.
        if other.is_lossy and other.steps is None and own.n_bytes > _FEWER_BYTES * other.n_bytes:
            return number
    shares = []
    for grey in (photo.whole.grey for photo in photos):
        n_blocks = np.floor_divide(grey.shape, 8).prod()
        spectra = block_spectra(grey, 1 + int(np.sqrt(n_blocks / _BLOCKS)))
        shares.append(np.count_nonzero(np.abs(spectra) > 2) / max(spectra.size, 1))
    return int(shares[1] > shares[0]) if max(shares) > _RICHER * min(shares) else None


def less_clipped(laid: Overlay) -> int | None:
    """The one that tells apart lights or shadows which the other does not; or else is less dim."""
    values = [each[laid.is_shared][::3].ravel().astype(int) for each in laid.layers]
    ends = [np.quantile(each[::7], [0.003, 0.997]) for each in values]
    spans = [max(high - low, 1) for low, high in ends]
    lost = [0.0, 0.0]
    for own, (low, high) in enumerate(ends):
        for is_extreme in (values[own] <= low + 3, values[own] >= high - 3):
            others = values[1 - own][is_extreme] / spans[1 - own]
            lost[own] += np.count_nonzero(abs(others - np.median(others)) > 0.06) / len(is_extreme)
    if abs(lost[0] - lost[1]) > 0.001 + min(lost):
        return int(lost[1] < lost[0])
    return int(spans[1] > spans[0]) if max(spans) > 1.08 * min(spans) else None
