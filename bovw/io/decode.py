"""From the bytes of an image file to an upright, 8-bit sRGB Pillow image."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError
lazy import imagecodecs
lazy import tifffile

from bovw._core.errors import BovwError, require
from bovw._core.schema import Array
from bovw.io.depth import opacity_to_bytes, to_bytes

MAX_PIXELS = 300_000_000

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "PPM", "TIFF", "AVIF", "JPEG2000")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
_PNG_DEPTH_OFFSET = 24
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def decode(file: BinaryIO, max_side: int | None) -> tuple[Image.Image, tuple[int, int]]:
    """The first picture of a file in mode L, LA, RGB or RGBA, and its full upright size."""
    head = file.read(32)
    require(head, "the file is empty")
    file.seek(0)
    with _our_pixel_limit():
        if head.startswith(_TIFF_SIGNATURES) and (deep := _deep_tiff(file)):
            image, orientation = deep
            size = image.size
        else:
            image, orientation, size = _with_pillow(file, head, max_side)
        image = _to_srgb(
            reduce(with_plain_mode(image), max_side, size), image.info.get("icc_profile")
        )
    if orientation in _TO_UPRIGHT:
        image = image.transpose(_TO_UPRIGHT[orientation])
    return image, (size[1], size[0]) if orientation in (5, 6, 7, 8) else size


def from_pixels(pixels: Array) -> Image.Image:
    """An image from an array of any depth: grey or RGB, either with or without alpha."""
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    require(
        pixels.ndim in (2, 3) and channels <= 4 and pixels.size and pixels.dtype.kind in "buif",
        f"an image is (height, width) or (height, width, 3) numbers, not {pixels.dtype} "
        f"of shape {pixels.shape}",
    )
    if pixels.dtype != np.uint8 and channels in (2, 4):
        alpha = opacity_to_bytes(pixels[..., -1])
        visible = pixels[..., :-1].copy()
        visible[alpha == 0] = visible.reshape(-1, channels - 1)[alpha.argmax()]  # keeps the range
        pixels = np.dstack([to_bytes(visible), alpha])
    return Image.fromarray(to_bytes(pixels.reshape(pixels.shape[:2]) if channels == 1 else pixels))


def with_plain_mode(image: Image.Image) -> Image.Image:
    """The image as 8-bit grey or RGB, with alpha if it has any. CMYK waits for its profile."""
    if image.mode.startswith(("I", "F")):
        return from_pixels(np.asarray(image))
    if image.mode == "CMYK":
        return image
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return image if mode == image.mode else image.convert(mode)


def reduce(image: Image.Image, max_side: int | None, size: tuple[int, int]) -> Image.Image:
    """Shrink an image, whose full size is ``size``, until its longer side fits."""
    target = _fitted(size, max_side)
    if target == image.size:
        return image
    return image.resize(target, Image.Resampling.BICUBIC, reducing_gap=3.0)


def _fitted(size: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    scale = min(1.0, max_side / max(size)) if max_side else 1.0
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _with_pillow(
    file: BinaryIO, head: bytes, max_side: int | None
) -> tuple[Image.Image, int | None, tuple[int, int]]:
    file.seek(0)
    is_heif = head[4:8] == b"ftyp" and head[8:12] in _HEIF_BRANDS and b"avif" not in head
    try:
        opened = Image.open(file, formats=(_heif_format(),) if is_heif else _FORMATS)
    except UnidentifiedImageError:
        raise BovwError("it is not an image, or its header is damaged") from None
    _check_size(*opened.size)
    size = opened.size
    opened.draft(None, _fitted(size, max_side))  # a JPEG can decode straight to a smaller size
    opened.load()
    if opened.format == "TIFF":  # Pillow turns these upright as it loads them
        return opened, None, opened.size
    image: Image.Image = opened
    if opened.format == "PNG" and head[_PNG_DEPTH_OFFSET] == 16:  # Pillow keeps the top 8 bits
        file.seek(0)
        image = from_pixels(imagecodecs.png_decode(file.read()))
        image.info["icc_profile"] = opened.info.get("icc_profile")
    return image, opened.getexif().get(ExifTags.Base.Orientation), size


def _deep_tiff(file: BinaryIO) -> tuple[Image.Image, int | None] | None:
    """The picture and orientation of a TIFF of more than 8 bits, which Pillow would clip."""
    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        if np.max(page.bitspersample) <= 8:
            return None
        _check_size(page.imagewidth, page.imagelength * page.imagedepth)
        require(page.samplesperpixel <= 4, f"it has {page.samplesperpixel} bands; export three")
        # The axes are plane, depth, row, column and sample; channels are planes or samples.
        pixels = np.concatenate(page.asarray(squeeze=False, maxworkers=1)[:, 0], axis=2)
        kind = tifffile.PHOTOMETRIC
        if page.photometric == kind.SEPARATED:
            image = Image.frombytes("CMYK", pixels.shape[1::-1], to_bytes(pixels).tobytes())
        else:
            is_known = page.photometric in (kind.MINISWHITE, kind.MINISBLACK, kind.RGB)
            require(is_known, "it is a deep TIFF that is neither grey, RGB nor CMYK")
            has_alpha = any(page.extrasamples)  # an unspecified extra band is not alpha
            image = from_pixels(
                pixels if has_alpha else pixels[..., : 3 if pixels.shape[2] > 2 else 1]
            )
            if page.photometric == kind.MINISWHITE:
                image = image.point(lambda level: 255 - level)
        image.info["icc_profile"] = page.iccprofile
        return image, page.tags.valueof("Orientation")


def _check_size(width: int, height: int) -> None:
    limit = f"{MAX_PIXELS // 10**6} megapixels"
    require(width * height <= MAX_PIXELS, f"{width} × {height} is over {limit}; reduce it first")


@cache
def _heif_format() -> str:
    try:
        import pillow_heif
    except ImportError:
        raise BovwError("HEIC needs bovw's 'heic' extra: pip install pillow-heif") from None
    pillow_heif.register_heif_opener()
    return "HEIF"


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


_limit_lock = threading.Lock()
_suspended_limits: list[int | None] = []


@contextmanager
def _our_pixel_limit() -> Iterator[None]:
    """Suspend Pillow's lower limit, which is global, for as long as any thread is decoding."""
    with _limit_lock:
        _suspended_limits.append(Image.MAX_IMAGE_PIXELS)
        Image.MAX_IMAGE_PIXELS = None
    try:
        yield
    finally:
        with _limit_lock:
            Image.MAX_IMAGE_PIXELS = _suspended_limits.pop()
