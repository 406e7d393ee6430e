"""The TIFFs of microscopes and maps: deep, signed, in many channels, or newly compressed."""

import logging
import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from html import unescape
from typing import Any, BinaryIO, Literal

import numpy as np
lazy import tifffile

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw.io import depth
from bovw.io.raster import ColorModel, Raster, Samples, check_size

# What a file of several planes gives: the channels that it declares; failing those, its pages as
# channels; or, as for models of format 1, the colours of its first page.
type Planes = Literal["channels", "pages", "first"]

SIGNATURES = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"

# By the number of the photometric interpretation, with the samples that it takes.
_MODELS: dict[int, tuple[ColorModel, int]] = {
    0: ("negative", 1),
    1: ("grey", 1),
    2: ("rgb", 3),
    3: ("grey", 1),
    5: ("cmyk", 4),
    6: ("rgb", 3),
    8: ("rgb", 3),
}
_PALETTE, _YCBCR, _LAB = 3, 6, 8
_PREMULTIPLIED = 1
_PILLOW_COMPRESSIONS = 1, 2, 3, 4, 5, 6, 7, 8, 32773, 32946  # none, fax, LZW, JPEG, zip, PackBits
_CHANNEL_AXES = "CEH"  # channel, wavelength, lifetime
_MOST_UNNAMED_BANDS = 16

_this_thread = threading.local()
logging.getLogger("tifffile").addFilter(lambda _: not getattr(_this_thread, "is_quiet", False))


def read_tiff(file: BinaryIO, planes: Planes) -> Raster | None:
    """The first image of a TIFF, or None for an ordinary picture, which Pillow reads."""
    with _quietly(), tifffile.TiffFile(file, _multifile=False) as tiff:
        require(tiff.pages, "it is cut short, or holds no image")
        page, series = tiff.pages.first, None
        # Pages of no stated meaning are not even listed: there may be thousands.
        is_stack = tiff.flags & {"imagej", "ome", "shaped", "lsm", "stk", "qpi", "fluoview"}
        if planes == "pages" or (planes != "first" and (is_stack or page.is_reduced)):
            series = next((s for s in tiff.series if not s.keyframe.is_reduced), tiff.series[0])
            page = series.keyframe
        require(planes == "first" or not _is_cut(tiff, series), "it is cut short")
        if series is not None and series.kind == "ome" and len(tiff.pages) == 1:
            series = None  # even if it was split from a stack, and has the stack's description
        is_alone = page.index == 0 and (series is None or series.size == page.size)
        if is_alone and _is_ordinary(page, planes):
            return None
        _check_support(page)
        values = _first_plane(page) if series is None else _channels(tiff, series, planes)
        samples = _interpreted(values, page, _names(tiff, values.shape[2]), planes == "first")
        return Raster.of(samples, page.tags.valueof("Orientation"), page.iccprofile)


def _is_cut(tiff: Any, series: Any) -> bool:
    """Whether a stack has lost its end. tifffile would give what is left as plain pages."""
    page, file, layout = tiff.pages.first, tiff.filehandle, tiff.tiff

    def number_at(offset: int, size: int) -> int:
        file.seek(offset)
        return int.from_bytes(file.read(size), "little" if tiff.byteorder == "<" else "big")

    # A page that was split from its stack still has the stack's description, and is whole.
    n_planes = (tiff.imagej_metadata or {}).get("images", 1)
    lacks_planes = series is not None and series.size < n_planes * page.size
    if lacks_planes and len(tiff.pages) == 1 and file.size > 2 * page.nbytes + (1 << 16):
        return True
    lacks_tags = len(page.tags) < number_at(
        page.offset, layout.tagnosize
    )  # as OME's XML, stored last
    if not (lacks_planes or lacks_tags):
        return False
    last = tiff.pages[len(tiff.pages) - 1].aspage().offset
    link = last + layout.tagnosize + number_at(last, layout.tagnosize) * layout.tagsize
    return bool(number_at(link, layout.offsetsize) + layout.tagnosize > file.size)


def _is_ordinary(page: Any, planes: Planes) -> bool:
    is_shallow = np.max(page.bitspersample) <= 8 and page.compression in _PILLOW_COMPRESSIONS
    n_colors = _MODELS.get(page.photometric, ("", 0))[1]
    is_plain = page.samplesperpixel == n_colors and "GDAL_NODATA" not in page.tags
    is_legacy = planes == "first" and page.samplesperpixel <= n_colors + 1
    is_plain &= page.sampleformat == 1 and page.imagedepth == 1  # unsigned, and no volume
    return bool(is_shallow and (is_plain or is_legacy))


def _check_support(page: Any) -> None:
    def refusal(what: str, code: Any) -> str:
        return f"it is a TIFF whose {what}, {getattr(code, 'name', code)}, is not supported"

    is_jpeg = page.compression in (6, 7, 33003, 33005, 34712)  # these decode to RGB
    is_known = page.photometric in _MODELS and page.photometric != _LAB
    is_known &= is_jpeg or page.photometric != _YCBCR
    require(is_known, refusal("colour model", page.photometric) + "; export it as grey or RGB")
    is_known = page.compression in tifffile.TIFF.DECOMPRESSORS
    require(is_known, refusal("compression", page.compression) + "; export it with LZW")
    is_known = page.dtype is not None and page.dtype.kind in "buif"
    require(is_known, refusal("sample format", page.dtype) + "; export it as real numbers")
    check_size(page.imagewidth, page.imagelength, page.samplesperpixel * page.imagedepth)


def _first_plane(page: Any) -> Array:
    # The axes are plane, depth, row, column and sample; channels are planes or samples.
    return np.concatenate(page.asarray(squeeze=False, maxworkers=1)[:, 0], axis=2)


def _channels(tiff: Any, series: Any, planes: Planes) -> Array:
    """Every channel at the first time and place, as the maximum-intensity projection along Z."""
    page, axes, shape = series.keyframe, series.axes, series.shape
    if axes == "QYX" and shape[2] <= _MOST_UNNAMED_BANDS < shape[0]:
        axes = "YXC"  # an array of (height, width, bands), which tifffile stores a row to a page
    if not axes.removesuffix("S").endswith("YX"):
        check_size(shape[axes.index("X")], shape[axes.index("Y")], series.size // page.size)
        stack = series.asarray(maxworkers=1)
        kept = [axes.index(axis) for axis in f"YX{_CHANNEL_AXES}S" if axis in axes]
        stack = stack.max(axes.index("Z"), keepdims=True) if "Z" in axes else stack
        stack = np.moveaxis(stack, kept, range(-len(kept), 0))[(0,) * (len(axes) - len(kept))]
        return stack.reshape(*stack.shape[:2], -1)

    count = series.size // page.size
    n_axes = next(n for n in range(len(shape)) if math.prod(shape[:n]) == count)
    axes = axes[:n_axes]
    if planes == "pages" and page.samplesperpixel == 1 and not set(axes) & set(_CHANNEL_AXES):
        axes = "C" * n_axes
    numbers = np.arange(count).reshape(shape[:n_axes])
    numbers = numbers[tuple(slice(None if a in _CHANNEL_AXES + "Z" else 1) for a in axes)]
    numbers = np.moveaxis(numbers, axes.index("Z"), -1) if "Z" in axes else numbers[..., None]
    stacks = numbers.reshape(-1, numbers.shape[-1]).tolist()
    check_size(page.imagewidth, page.imagelength, page.samplesperpixel * len(stacks))

    def read(number: int) -> Array:
        if series.dataoffset is None:
            require(series[number] is not None, "some of its planes are missing")
            return series[number].asarray(maxworkers=1).reshape(page.shaped)
        # ImageJ lists only the first page of a large stack.
        tiff.filehandle.seek(series.dataoffset + number * page.nbytes)
        dtype = tiff.byteorder + page.dtype.char
        return tiff.filehandle.read_array(dtype, page.size).reshape(page.shaped)

    channels = []
    for first, *rest in stacks:
        projection = read(first)
        for number in rest:
            np.fmax(projection, read(number), out=projection)
        channels += list(np.fmax.reduce(projection, axis=1))
    return np.concatenate(channels, axis=2)


def _interpreted(values: Array, page: Any, names: tuple[str, ...], is_legacy: bool) -> Samples:
    """What the channels mean: colour, opacity or bands."""
    model, n_colors = _MODELS[page.photometric]
    is_one_page = values.shape[2] == page.samplesperpixel
    if page.photometric == _PALETTE and is_one_page and page.colormap is not None:
        colors = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        return Samples.of(
            np.dstack([colors[values[..., 0].astype(np.uint16)], values[..., 1:]]).astype(np.uint8)
        )
    if values.dtype == bool or np.max(page.bitspersample) < 8:
        values = values.astype(np.uint8) * np.uint8(255 // (2 ** np.max(page.bitspersample) - 1))

    alpha, kind = None, page.extrasamples[-1] if page.extrasamples else 0
    is_certain = is_legacy or kind == _PREMULTIPLIED
    if kind and is_one_page and (is_certain or depth.is_opacity(values[..., -1])):
        values, alpha = values[..., :-1], values[..., -1]
    if is_legacy:
        model, n_colors = ("rgb", 3) if n_colors == 1 and values.shape[2] > 2 else (model, n_colors)
        return Samples(values[..., :n_colors], model, alpha, is_legacy=True)
    if alpha is not None and kind == _PREMULTIPLIED:
        straight = values / np.maximum(depth.opacity(alpha), 1e-6)[..., None]
        if values.dtype.kind != "f":
            straight = np.rint(straight).clip(max=np.iinfo(values.dtype).max)
        values = straight.astype(values.dtype)
    # Photoshop keeps selections in further channels, and Pillow pads RGBX with one.
    is_padded = model == "rgb" and values.dtype == np.uint8 and (values[..., 3:] == 255).all()
    if is_padded or ("ImageResources" in page.tags and is_one_page):
        values = values[..., :n_colors]
    no_data = None
    with suppress(ValueError):
        no_data = float(page.tags.valueof("GDAL_NODATA", "").replace(",", "."))
    return Samples(values, model if values.shape[2] == n_colors else "bands", alpha, names, no_data)


def _names(tiff: Any, count: int) -> tuple[str, ...]:
    """The channels' names in OME's, ImageJ's or GDAL's metadata, if each has one."""
    gdal = tiff.pages.first.tags.valueof("GDAL_METADATA", "")
    names = re.findall(r'<Item [^>]*role="description"[^>]*>([^<]*)', gdal)
    names = names or re.findall(r'<(?:\w+:)?Channel [^>]*\bName="([^"]*)', tiff.ome_metadata or "")
    names = names or np.atleast_1d((tiff.imagej_metadata or {}).get("Labels", [])).tolist()
    is_named = len(names) == count or len(names) > count > 1  # a lone page may be any of them
    return tuple(map(unescape, names[:count])) if is_named else ()


@contextmanager
def _quietly() -> Iterator[None]:
    """Drop tifffile's remarks, as on GDAL's usual no-data value. What matters is raised."""
    _this_thread.is_quiet = True
    try:
        yield
    finally:
        _this_thread.is_quiet = False
