"""From the bytes of an image file to its pixels, as they are stored."""

import io
import re
import struct
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, PngImagePlugin, UnidentifiedImageError
lazy import imagecodecs

from bovw._core.errors import BovwError, require
from bovw.io import tiff
from bovw.io.raster import Raster, Samples, check_size

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "PPM", "TIFF", "AVIF", "JPEG2000")
_HEAD = 160
_MOST_METADATA = 64 << 20
_PNG, _JPEG, _CODESTREAM = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"\xff\x4f\xff\x51"
_PNG_DEPTH_OFFSET = 24
_PNG_ESSENTIALS = b"IHDR", b"PLTE", b"IDAT", b"IEND"
_HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
_UNSUPPORTED = {
    "a JPEG XL image": rb"\xff\x0a|....JXL ",
    "a JPEG-LS image": rb"\xff\xd8.*\xff\xf7\0",
    "a JPEG XR image": rb"II\xbc",
    "a Photoshop document": rb"8BPS",
    "an OpenEXR image": rb"v/1\x01",
    "a Radiance image": rb"#\?(RADIANCE|RGBE)",
    "a PAM or colour PFM image": rb"P[7F]\s",
    "a QOI image": rb"qoif",
    "an icon": rb"\0\0\x01\0[^\0]\0|icns",
    "a DICOM file": rb".{128}DICM",
    "a FITS file": rb"SIMPLE  =",
    "a Zeiss CZI file": rb"ZISRAWFILE",
    "a Nikon ND2 file": rb"\xda\xce\xbe\x0a",
    "a camera's raw file": rb"FUJIFILMCCD|IIRO|IIU\0|....ftypcrx",
    "a video": rb"....ftyp(isom|mp4|qt)|RIFF....AVI ",
    "a PDF": rb"%PDF",
    "an SVG drawing": rb".*<svg",
}


def decode(file: BinaryIO, max_side: int | None, planes: tiff.Planes) -> Raster:
    """The first image of a file. A JPEG comes no larger than ``max_side`` needs."""
    try:
        if raster := decode_measurements(file, planes):
            return raster
        with opened(file) as image:
            size = image.size
            image.draft(None, fitted(size, max_side))
            image.load()
            return from_pillow(image, None if image.format == "TIFF" else size)
    except (OSError, SyntaxError, ValueError) as error:
        if bare := _without_faulty_metadata(file):
            return decode(bare, max_side, planes)
        if isinstance(error, UnidentifiedImageError):
            return _decode_unusual(file)
        raise


def decode_measurements(file: BinaryIO, planes: tiff.Planes) -> Raster | None:
    """The values that Pillow would clip or drop. An 8-bit picture gives None, by its header."""
    head = _read(file, _HEAD)
    require(head, "the file is empty")
    if head.startswith(tiff.SIGNATURES):
        return tiff.read_tiff(file, planes)
    if head.startswith(_PNG) and head[_PNG_DEPTH_OFFSET:].startswith(b"\x10"):
        with opened(file) as image:
            samples = Samples.of(imagecodecs.png_decode(_read(file)), has_alpha=True)
            return Raster.of(samples, _orientation(image), image.info.get("icc_profile"))
    if planes != "first" and head[:2] in (b"P2", b"P3", b"P5", b"P6", b"Pf"):
        return _deep_netpbm(file)
    if planes != "first" and (head.startswith(_CODESTREAM) or head[4:8] == b"jP  "):
        return _deep_jpeg_2000(_read(file))
    return None


def is_grey(file: BinaryIO) -> bool:
    """Whether the header of an 8-bit picture rules colour out."""
    with suppress(Exception), opened(file) as image:
        return image.mode in ("1", "L", "LA")
    return False


def from_pillow(image: Image.Image, size: tuple[int, int] | None = None) -> Raster:
    """A loaded image, of which ``size`` is the size before any reduction."""
    orientation, profile = _orientation(image), image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        return Raster.of(Samples.of(np.asarray(image)), orientation)
    if image.mode != "CMYK":
        mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
        mode += "A" if image.has_transparency_data else ""
        image = image if mode == image.mode else image.convert(mode)
    return Raster(image, size or image.size, orientation, profile)


def fitted(size: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    """A size, reduced until its longer side fits."""
    scale = min(1.0, max_side / max(size)) if max_side else 1.0
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _read(file: BinaryIO, count: int = -1) -> bytes:
    file.seek(0)
    content = file.read(count)
    file.seek(0)
    return content


@contextmanager
def opened(file: BinaryIO) -> Iterator[ImageFile.ImageFile]:
    head = _read(file, 32)
    is_heif = head[4:8] == b"ftyp" and head[8:12] in _HEIF_BRANDS and b"avif" not in head
    with _our_limits():
        image = Image.open(file, formats=(_heif_format(),) if is_heif else FORMATS)
        check_size(*image.size)
        yield image


def _orientation(image: Image.Image) -> object:
    with suppress(Exception):  # malformed EXIF fails in many ways, and does the pixels no harm
        return image.getexif().get(ExifTags.Base.Orientation)
    return None


def _deep_netpbm(file: BinaryIO) -> Raster | None:
    with opened(file) as image:
        if image.mode == "F":
            return from_pillow(image)
        start, shape = image.tile[0].offset, (image.height, image.width, len(image.getbands()))
    header = re.sub(rb"#.*", b"", _read(file, start)).split()
    if (top := int(header[-1])) < 256:
        return None
    body, count = _read(file)[start:], int(np.prod(shape))
    if header[0] in (b"P2", b"P3"):
        values = np.array(re.sub(rb"#.*", b"", body).split()[:count], np.uint16)
    else:
        values = np.frombuffer(body, ">u2", min(count, len(body) // 2))
    require(len(values) == count, "it is cut short")
    values = np.rint(values * np.float32((2 ** top.bit_length() - 1) / top)).astype(np.uint16)
    return Raster.of(Samples.of(values.reshape(shape)))


def _deep_jpeg_2000(content: bytes) -> Raster | None:
    start = content.find(_CODESTREAM)
    require(0 <= start < len(content) - 43, "it is cut short")
    width, height, count, precision = struct.unpack_from(">8xII24xHB", content, start)
    if precision < 8 and count <= 4:  # the bits less one, and 128 more if they are signed
        return None
    check_size(width, height, count)
    return Raster.of(Samples.of(imagecodecs.jpeg2k_decode(content)))


def _decode_unusual(file: BinaryIO) -> Raster:
    """What Pillow does not know: read it, or say what it is."""
    head = _read(file, _HEAD)
    if head.startswith(_JPEG):  # perhaps of 12 or 16 bits, as in medicine
        frame = re.search(rb"(?s)\xff[\xc1-\xc3]\0.[\x09-\x10](....)", content := _read(file))
        if frame and content.rstrip(b"\0").endswith(b"\xff\xd9"):
            check_size(*struct.unpack(">HH", frame[1])[::-1])
            return Raster.of(Samples.of(imagecodecs.jpeg_decode(content)))
    for kind, signature in _UNSUPPORTED.items():
        is_kind = re.match(signature, head, re.DOTALL)
        require(not is_kind, f"it is {kind}, which is not supported; convert it to PNG or TIFF")
    raise BovwError("it is not an image, or its header is damaged")


def _without_faulty_metadata(file: BinaryIO) -> BinaryIO | None:
    """A PNG without the text and broken side chunks that Pillow may refuse; None if it has none."""
    if _read(file, len(_PNG)) != _PNG:
        return None
    content, kept, start = _read(file), [_PNG], len(_PNG)
    while start < len(content):
        end = start + 12 + int.from_bytes(content[start : start + 4])
        chunk, start = content[start:end], end
        is_sound = zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])
        if chunk[4:8] in _PNG_ESSENTIALS or (is_sound and chunk[4:8] in b"tRNS eXIf iCCP"):
            kept.append(chunk)
    return io.BytesIO(bare) if len(bare := b"".join(kept)) < len(content) else None


@cache
def _heif_format() -> str:
    try:
        import pillow_heif
    except ImportError:
        raise BovwError("HEIC needs bovw's 'heic' extra: pip install pillow-heif") from None
    pillow_heif.register_heif_opener()
    return "HEIF"


_limit_lock = threading.Lock()
_suspended_limits: list[tuple[int | None, int]] = []


@contextmanager
def _our_limits() -> Iterator[None]:
    """Suspend Pillow's lower limits, which are global, for as long as any thread is decoding."""
    with _limit_lock:
        _suspended_limits.append((Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK))
        Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = None, _MOST_METADATA
    try:
        yield
    finally:
        with _limit_lock:
            Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = _suspended_limits.pop()
