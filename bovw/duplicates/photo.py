"""A file whose pixels are about to be compared, and what its header says."""

import os
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags

from bovw._core.schema import Array
from bovw.io.decode import opened
from bovw.io.images import Picture, picture_of
from bovw.io.raster import Samples
from bovw.io.sources import load_raster, open_file

COMPARED_SIDE = 1600

_TAGS = ExifTags.Base
_EXPOSURE = _TAGS.DateTimeOriginal, _TAGS.SubsecTimeOriginal, _TAGS.ExposureTime, _TAGS.FNumber


class Header(NamedTuple):
    """What a file says of itself.

    Attributes:
        exposure: What the camera noted of the shot, by tag.
        steps: A JPEG's 8 × 8 quantisation steps for brightness.
        has_more: Whether there are further pages or frames.
    """

    exposure: dict[int, str]
    has_camera: bool = False
    steps: Array | None = None
    is_lossy: bool = False
    has_more: bool = True
    n_bytes: int = 0

    @classmethod
    def of(cls, image: Any) -> Header:
        with suppress(Exception), open_file(image) as file, opened(file) as found:
            exposure, has_camera = {}, False
            with suppress(Exception):  # malformed EXIF fails in many ways
                noted = (exif := found.getexif()).get_ifd(ExifTags.IFD.Exif)
                exposure = {int(tag): str(noted[tag]) for tag in _EXPOSURE if noted.get(tag)}
                has_camera = bool(exposure or exif.get(_TAGS.Model) or exif.get(_TAGS.Make))
            tables = getattr(found, "quantization", None)
            steps = np.reshape(tables[0], (8, 8)) if tables else None
            has_more = found.format != "MPO" and getattr(found, "n_frames", 1) > 1
            is_lossy = found.format in ("JPEG", "MPO", "WEBP", "AVIF", "HEIF", "GIF")
            return cls(exposure, has_camera, steps, is_lossy, has_more, file.seek(0, os.SEEK_END))
        return cls({})


class Photo:
    def __init__(self, image: Any) -> None:
        self.image, raster = image, load_raster(image, COMPARED_SIDE)
        self.picture = picture_of(raster, COMPARED_SIDE)
        self.is_deep = isinstance(raster.data, Samples) and raster.data.is_deep
        self.rgb, self.grey = np.ascontiguousarray(self.picture.rgb), self.picture.grey

    @cached_property
    def header(self) -> Header:
        return Header.of(self.image)

    @cached_property
    def whole(self) -> Picture:
        """At its full size."""
        is_reduced = self.picture.full_size != self.grey.shape[::-1]
        return picture_of(load_raster(self.image, None), None) if is_reduced else self.picture

    @property
    def has_hidden_content(self) -> bool:
        """Whether the file holds more than the one picture that is compared."""
        return self.header.has_more or self.picture.bands is not None

    @property
    def has_alpha(self) -> bool:
        return self.picture.alpha is not None and bool(self.picture.alpha.min() < 255)
