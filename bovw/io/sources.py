"""The forms in which an image is given: a path, bytes, an open file, a Pillow image or an array."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO
from weakref import WeakKeyDictionary

import numpy as np
from PIL import Image, ImageFile

from bovw._core.errors import UnreadableImageError, require
from bovw._core.schema import Array
from bovw.io.decode import FORMATS, decode, decode_measurements, from_pillow
from bovw.io.identity import file_and_time, is_path
from bovw.io.raster import Channels, Raster, Samples
from bovw.io.tiff import Planes
from bovw.io.video import frame_at

type PathLike = str | os.PathLike[str]
type ImageLike = PathLike | bytes | BinaryIO | Array | Image.Image

_position_lock = threading.RLock()  # a file has one position, whichever thread reads it
_drained: WeakKeyDictionary[Any, bytes] = WeakKeyDictionary()


class _FileContent(bytes):
    """The bytes of an open file, with its name for messages."""

    name: object = None


def rereadable(image: Any) -> Any:
    """An open file as its bytes, which any thread can read again; any other image as it is.

    A file that can seek is read from its start, and left where it was.
    """
    if isinstance(image, bytearray | memoryview):
        return bytes(image)
    if not hasattr(image, "read"):
        return image
    with _blaming(image):
        require(not isinstance(image, io.TextIOBase), "it is open as text; open it with 'rb'")
        if getattr(image, "seekable", bool)():
            with _position_lock:
                position = image.tell()
                image.seek(0)
                content = _FileContent(image.read())
                image.seek(position)
        else:
            content = _FileContent(image.read())
            with suppress(TypeError):  # not every object can be remembered
                return _drained.setdefault(image, content)
    content.name = getattr(image, "name", None)
    return content


def name_of(image: object) -> str | None:
    """The name of an image's file, if it has one."""
    name = image if is_path(image) else getattr(image, "filename", getattr(image, "name", None))
    return os.fspath(name) if is_path(name) and name else None


def is_file(image: object) -> bool:
    return is_path(image) or isinstance(image, bytes)


@contextmanager
def open_file(image: Any) -> Iterator[BinaryIO]:
    """A path or bytes as a file. Whatever fails while it is open makes the image unreadable."""
    with _blaming(image), Path(image).open("rb") if is_path(image) else io.BytesIO(image) as file:
        yield file


def load_raster(
    image: Any, max_side: int | None, channels: Channels = None, first_page: bool = False
) -> Raster:
    """Decode the chosen channels of an image, which will be reduced to ``max_side``."""
    require(max_side is None or max_side >= 1, f"max_side must be at least 1, not {max_side}")
    planes = planes_for(channels, first_page)
    if is_path(image) and (seconds := file_and_time(image)[1]) is not None:
        image = frame_at(file_and_time(image)[0], seconds)
    if is_file(source := unwrapped(image)):
        with open_file(source) as file:
            raster = decode(file, max_side, planes).chosen(channels)
    elif isinstance(source, Image.Image):
        with _blaming(source):
            with _position_lock:
                source.load()
            raster = (_as_in_its_file(source, planes) or from_pillow(source)).chosen(channels)
    else:
        is_list = isinstance(source, list | tuple) and any(map(is_file, source))
        require(not is_list, "give one image here, not a list of them")
        raster = Raster.of(Samples.of(np.asarray(source), first_page or None)).chosen(channels)
    if first_page and isinstance(raster.data, Samples):
        return replace(raster, data=replace(raster.data, is_legacy=True))
    return raster


def planes_for(channels: Channels, first_page: bool = False) -> Planes:
    return "first" if first_page else "channels" if channels is None else "pages"


def unwrapped(image: Any) -> Any:
    """As ``rereadable``, but a Pillow image that is opened and no more stands for its file."""
    if not isinstance(image, ImageFile.ImageFile):
        return rereadable(image)
    with _position_lock:
        is_lazy = image._im is None and image.format in (*FORMATS, "MPO") and image.tell() == 0
        if is_lazy and not image.decoderconfig:  # which a call of draft sets
            if image.fp is None or getattr(image.fp, "closed", False):
                return name_of(image) or image
            return rereadable(image.fp)
    return image


def _as_in_its_file(image: Image.Image, planes: Planes) -> Raster | None:
    """The depth and channels that Pillow dropped in loading, unless the image was edited since."""
    if (name := name_of(image)) and image.tell() == 0:
        with suppress(UnreadableImageError), open_file(name) as file:
            if raster := decode_measurements(file, planes):
                stored = Image.open(file)
                if (stored.tobytes(), stored.size) == (image.tobytes(), image.size):
                    return raster
    return None


@contextmanager
def _blaming(image: object) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # decoders raise every kind of error on a damaged file
        cause = getattr(error, "strerror", None) or str(error) or "the file is damaged"
        raise UnreadableImageError(
            f"cannot read {name_of(image) or 'the image'}: {cause}"
        ) from error
