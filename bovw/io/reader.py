"""Reading images that are compared with each other: the same channels, on the same scale."""

import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from bovw._core.errors import BovwError, BovwWarning, UnreadableImageError, require
from bovw._core.estimator import Estimator, estimator, is_fitted, learned
from bovw._core.registry import register
from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw.io.decode import decode_measurements, is_grey
from bovw.io.depth import CEILINGS, Levels
from bovw.io.identity import file_and_time, is_path
from bovw.io.images import Picture, picture_of
from bovw.io.raster import Channels, ColorModel, Raster, Samples
from bovw.io.sources import (
    ImageLike,
    is_file,
    load_raster,
    name_of,
    open_file,
    planes_for,
    unwrapped,
)

MEASURED_IMAGES = 500
_COLOR_SAMPLE, _COLOR_SIDE = 128, 64
_LEAST_CHROMA = 3  # root mean square, in levels of 255; the noise of a grey JPEG stays below
_LARGEST_FRACTION = 2  # filters overshoot 1


class _Survey(NamedTuple):
    """What ``fit`` keeps of one image."""

    model: ColorModel | None = None  # None for an 8-bit picture, which need not be decoded
    n_bands: int = 0
    names: tuple[str, ...] = ()
    levels: Sequence[Levels] = ()  # none for 8 bits
    is_float: bool = False

    @classmethod
    def of(cls, raster: Raster) -> _Survey:
        if not isinstance(data := raster.data, Samples):
            return cls()
        levels = data.levels if data.is_deep else ()
        return cls(data.model, data.n_bands, data.names, levels, data.is_float)


@register("image_reader")
@estimator
class ImageReader(Estimator):
    """Reads a set of images, and any met later, so that one measured value gives one byte.

    Unfitted, it scales each deep image by itself. 8-bit images are never scaled.

    Args:
        channels: The channels to use, by name or by number from 0; all by default.

    Attributes:
        n_bands_: How many channels the images have; 0 if they are grey or RGB.
        band_names_: Their names, by which channels stored in another order are put in this one.
        has_color_: Whether any image of an evenly spread sample, or its composite, has colour.
        scale_: The values of black and white: a row for each band, or one row. None for 8 bits.
        is_float_: Whether the scale is that of floating-point images alone.
        first_page_: Whether it takes only a file's first page, scaled by its own extremes, as the
            models of format 1 do.
    """

    channels: Channels = None

    n_bands_: int = learned()
    band_names_: tuple[str, ...] = learned()
    has_color_: bool = learned()
    scale_: Array | None = learned()
    is_float_: bool = learned()
    first_page_: bool = learned()

    def fit(self, images: Sequence[Any], n_jobs: int | None = None) -> Self:
        """Learn from up to 500 evenly spread images, passing over whatever cannot be read."""
        self.check_settings()
        images = _spread(images, MEASURED_IMAGES)
        surveys = parallel.map_all(self._survey, images, n_jobs)
        self._learn([survey for survey in surveys if survey])
        found = [(image, each.model) for image, each in zip(images, surveys, strict=True) if each]
        sample = _spread(found, _COLOR_SAMPLE)  # of which the first settles it for most photos
        with closing(parallel.imap(self._has_color, sample[1:], n_jobs)) as rest:
            self.has_color_ = any(map(self._has_color, sample[:1])) or any(rest)
        return self

    def fit_read(self, image: ImageLike, flatten: bool = True) -> Picture:
        """Learn from one image, and give it at full size, having decoded it once."""
        self.check_settings()
        raster = load_raster(image, None, self.channels)
        self._learn([_Survey.of(raster)])
        picture = picture_of(raster, None, flatten, self.scale_)
        step = 1 + max(picture.full_size) // _COLOR_SIDE
        self.has_color_ = _is_colored(picture.pixels[::step, ::step])
        return picture

    def read(self, image: ImageLike, max_side: int | None = None, flatten: bool = True) -> Picture:
        """One image, reduced to ``max_side``. Once fitted, it has ``n_bands_`` bands or none."""
        if not is_fitted(self):
            return picture_of(load_raster(image, max_side, self.channels), max_side, flatten)
        raster, scale = load_raster(image, max_side, self.channels, self.first_page_), None
        if self.n_bands_ or isinstance(raster.data, Samples):
            name = name_of(image) or "the image"
            raster = replace(raster, data=self._conformed(raster.samples, name))
            scale = self._scale_for(raster.samples, name)
        picture = picture_of(raster, max_side, flatten, scale)
        return picture if self.n_bands_ else replace(picture, bands=None)

    def check_learned(self) -> None:
        if (scale := self.scale_) is not None:
            is_whole = scale.shape == (self.n_bands_ or 1, 2) and (scale[:, 0] < scale[:, 1]).all()
            require(is_whole, "the scale of its images has the wrong shape")

    def _survey(self, image: Any) -> _Survey | None:
        with suppress(BovwError):
            if is_path(image) and file_and_time(image)[1] is not None:
                return _Survey("rgb")
            if is_file(source := unwrapped(image)):
                with open_file(source) as file:
                    raster = decode_measurements(file, planes_for(self.channels))
                if raster is None and self.channels is None:
                    return _Survey()
                return _Survey.of((raster or load_raster(source, 1)).chosen(self.channels))
            if isinstance(source, np.ndarray | Image.Image):
                return _Survey.of(load_raster(source, None, self.channels))
        return None

    def _learn(self, surveys: list[_Survey]) -> None:
        """The commonest number of bands, and the scale of the deep images that have it."""
        votes = Counter(survey.n_bands for survey in surveys)
        self.n_bands_ = max(votes, key=lambda count: (votes[count], count), default=0)
        surveys = [survey for survey in surveys if survey.n_bands == self.n_bands_]
        self.band_names_ = next((each.names for each in surveys if each.n_bands and each.names), ())
        surveys = [survey for survey in surveys if not all(map(_is_blank, survey.levels))]
        self.is_float_, self.first_page_ = all(survey.is_float for survey in surveys), False
        levels = [
            [survey.levels[i] for i in self._order(survey.names) or range(len(survey.levels))]
            for survey in surveys
            if self.is_float_ or not (survey.is_float and _are_fractions(survey.levels))
        ]
        merged = [reduce(Levels.merged, band) for band in zip(*levels, strict=True)]
        self.scale_ = np.array([band.scale(self.is_float_) for band in merged]) if merged else None

    def _has_color(self, found: tuple[Any, ColorModel | None]) -> bool:
        image, model = found
        with suppress(BovwError):
            if model is None and is_file(source := unwrapped(image)):
                with open_file(source) as file:
                    model = "grey" if is_grey(file) else None
            if model not in ("grey", "negative"):
                return _is_colored(self.read(image, _COLOR_SIDE).pixels)
        return False

    def _order(self, names: tuple[str, ...]) -> tuple[int, ...] | None:
        """Where an image has each of our bands, if it names them as we do."""
        is_same = names and sorted(set(names)) == sorted(self.band_names_)
        return tuple(map(names.index, self.band_names_)) if is_same else None

    def _conformed(self, samples: Samples, name: str) -> Samples:
        """An image with our bands, in our order."""
        if not self.n_bands_:
            return samples
        if samples.alpha is not None and samples.values.shape[2] + 1 == self.n_bands_:
            samples = samples.chosen(tuple(range(self.n_bands_)))  # its last band looked like alpha
        if (count := samples.values.shape[2]) != self.n_bands_:
            raise UnreadableImageError(
                f"cannot compare {name}: the other images have {self.n_bands_} channels, and it "
                f"has {count}; leave it out, or choose channels that all have"
            )
        return replace(samples.chosen(self._order(samples.names)), model="bands")

    def _scale_for(self, samples: Samples, name: str) -> Array | None:
        """Our scale, unless the image is in other units: fractions for counts, or the reverse."""
        if self.scale_ is None or not samples.is_deep or samples.n_bands != self.n_bands_:
            return None
        if samples.is_float and not self.is_float_ and _are_fractions(samples.levels):
            return None
        if not samples.is_float and np.abs(self.scale_).max() <= _LARGEST_FRACTION:
            return None
        black, white = self.scale_.T
        values, is_known = samples.values[::8, ::8], np.dstack(list(samples.has_data[:, ::8, ::8]))
        is_beyond = np.abs(values - (black + white) / 2) > white - black
        if (is_beyond & is_known).sum() > is_known.sum() / 2:
            problem = (
                f"most values of {name} are far outside those that were fitted, and are clipped"
            )
            warnings.warn(f"{problem}; fit again with such images", BovwWarning, stacklevel=1)
        return self.scale_


def _is_colored(pixels: Array) -> bool:
    planes = np.ascontiguousarray(np.atleast_3d(pixels).transpose(2, 0, 1))
    chroma = np.ptp(planes, axis=0).astype(np.float32)
    return bool(np.mean(chroma**2) > _LEAST_CHROMA**2)


def _is_blank(band: Levels) -> bool:
    return band.least > band.most or (band.least == band.most and band.most in CEILINGS)


def _are_fractions(levels: Sequence[Levels]) -> bool:
    return all(max(-band.low, band.high) <= _LARGEST_FRACTION for band in levels)


def _spread(images: Sequence[Any], count: int) -> list[Any]:
    """One image of each of ``count`` equal runs: at random, since classes may take turns."""
    if len(images) <= count:
        return list(images)
    starts = np.arange(count + 1) * len(images) // count
    return [images[i] for i in np.random.default_rng(0).integers(starts[:-1], starts[1:]).tolist()]
