"""Reading an image, however it is given, as upright 8-bit sRGB."""

import io
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageCms

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw.io.decode import fitted
from bovw.io.raster import Channels, Raster, Samples
from bovw.io.sources import ImageLike, PathLike, load_raster, rereadable

__all__ = ["ImageLike", "PathLike", "Picture", "load_picture", "read_image", "rereadable"]

# ImageJ's colours for channels: red, green, blue, grey, cyan, magenta and yellow.
_BAND_COLORS = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0)
_TO_UPRIGHT: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True, eq=False)
class Picture:
    """A decoded image, perhaps reduced.

    Attributes:
        pixels: uint8, grey or RGB: white where transparent, and black where there is no data.
        alpha: The opacity of each pixel, or None for an opaque image.
        full_size: The width and height before reducing.
        bands: The channels of a multi-channel image, uint8 (height, width, n), or None. ``pixels``
            is then their composite.
    """

    pixels: Array
    alpha: Array | None
    full_size: tuple[int, int]
    bands: Array | None = None

    @property
    def rgb(self) -> Array:
        return self.pixels if self.pixels.ndim == 3 else np.dstack([self.pixels] * 3)

    @property
    def grey(self) -> Array:
        return (
            self.pixels if self.pixels.ndim == 2 else cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)
        )

    def fitting(self, mask: ArrayLike) -> Array:
        """A mask as booleans, which must have this picture's shape."""
        allowed, shape = np.asarray(mask) != 0, self.pixels.shape[:2]
        require(allowed.shape == shape, f"the mask has shape {allowed.shape}, the image {shape}")
        return allowed


def read_image(path: ImageLike, max_side: int | None = None, channels: Channels = None) -> Array:
    """An image as upright sRGB: uint8, (height, width, 3), with white behind any transparency.

    With ``max_side``, a larger image is reduced until its longer side has that many pixels.
    ``channels`` chooses channels, by name or by number from 0; several make a composite.
    Raises :class:`UnreadableImageError`, which names the file, for anything less than a whole one.
    """
    picture = picture_of(load_raster(path, max_side, channels), max_side)
    return np.require(picture.rgb, requirements=["C", "W"])


def load_picture(source: ImageLike, max_side: int | None = None, flatten: bool = True) -> Picture:
    """Decode a file, or check an array, and reduce it to ``max_side``.

    Without ``flatten``, pixels keep their own colours however transparent they are.
    """
    return picture_of(load_raster(source, max_side), max_side, flatten)


def picture_of(
    raster: Raster, max_side: int | None, flatten: bool = True, scale: Array | None = None
) -> Picture:
    """A raster as a picture. Deep values go on ``scale``, or on one of their own."""
    data, size = raster.data, fitted(raster.size, max_side)
    turn = _TO_UPRIGHT.get(raster.orientation)
    full_size = raster.size[::-1] if raster.orientation in (5, 6, 7, 8) else raster.size

    def placed(image: Image.Image) -> Image.Image:
        if image.size != size:
            image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3.0)
        return image if turn is None else image.transpose(turn)

    if isinstance(data, Samples):
        if _is_ready(data) and size == raster.size and turn is None and not raster.profile:
            return Picture(np.ascontiguousarray(_squeezed(data.values)), None, full_size)
        pixels, alpha = _as_bytes(data, scale)
        if data.n_bands:
            planes = map(Image.fromarray, np.moveaxis(pixels, 2, 0))
            bands = np.dstack([np.asarray(placed(plane)) for plane in planes])
            alpha = None if alpha is None else np.asarray(placed(Image.fromarray(alpha)))
            return Picture(composite(bands), alpha, full_size, bands)
        flatten &= data.alpha is not None
        if data.model == "cmyk":
            data = Image.frombytes("CMYK", pixels.shape[1::-1], pixels.tobytes())
        else:
            data = Image.fromarray(_squeezed(pixels))
        if alpha is not None:
            data = _to_srgb(data, raster.profile) if data.mode == "CMYK" else data.copy()
            data.putalpha(Image.fromarray(alpha))
    image = _to_srgb(placed(data), raster.profile)
    if not image.mode.endswith("A"):
        return Picture(np.asarray(image), None, full_size)
    opacity, flat = image.getchannel("A"), image.convert(image.mode[:-1])
    if flatten:
        flat = Image.composite(flat, Image.new(flat.mode, flat.size, "white"), opacity)
    return Picture(np.asarray(flat), np.asarray(opacity), full_size)


def composite(bands: Array) -> Array:
    """Bands as RGB: each of the three is the mean of the bands whose colour has it."""
    colors = np.resize(np.array(_BAND_COLORS, np.float32), (bands.shape[2], 3))
    counts = colors.sum(axis=0).clip(1)  # sums of bytes are exact, in any order
    return np.stack([np.rint(row @ colors / counts).astype(np.uint8) for row in bands])


def _is_ready(samples: Samples) -> bool:
    is_opaque = samples.alpha is None and samples.no_data is None
    return is_opaque and not samples.is_deep and samples.model in ("grey", "rgb")


def _squeezed(pixels: Array) -> Array:
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def _as_bytes(samples: Samples, scale: Array | None) -> tuple[Array, Array | None]:
    """The channels and the opacity. A pixel without data in any channel is black and hidden."""
    pixels, alpha = samples.to_bytes(scale), samples.opacity
    may_lack_data = not samples.is_legacy and (samples.is_deep or samples.no_data is not None)
    if may_lack_data and not (has_data := samples.has_data.any(axis=0)).all():
        pixels[~has_data] = 0
        alpha = has_data * (np.uint8(255) if alpha is None else alpha)
    if samples.n_bands and alpha is not None:
        pixels[alpha == 0] = 0
    return pixels, alpha


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile and image.mode in ("RGB", "RGBA", "CMYK"):
        transform = _srgb_transform(profile, image.mode)
        if transform is not None:
            return transform.apply(image)
    return image.convert("RGB") if image.mode == "CMYK" else image


@lru_cache(16)
def _srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where there is nothing to do: the profile is sRGB, or unusable, as browsers treat it."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (source.profile.profile_description or "").startswith("sRGB"):
            return None
        output_mode = "RGB" if mode == "CMYK" else mode
        srgb, shareable = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE
        return ImageCms.buildTransform(source, srgb, mode, output_mode, flags=shareable)
    except OSError, ImageCms.PyCMSError:
        return None
