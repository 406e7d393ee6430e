"""Pictures that we make: files that can be told from the user's own, and thumbnails in pages."""

import base64
import io
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, PngImagePlugin

from bovw._core.errors import UnreadableImageError
from bovw._core.schema import Array
from bovw.io.images import PathLike, Picture, load_picture
from bovw.io.output import FileKind

SEGMENT_VIEWS = "labels.png", "recolored.png", "boundaries.jpg", "palette.png"
CUTOUT_VIEWS = "mask.png", "cutout.png"

_MARK = "Made by bovw"
PICTURE_FILE = FileKind("picture", rb"(\x89PNG|\xff\xd8).{0,100}" + _MARK.encode())
_SEGMENT_NAME = re.compile(
    rf".*\.({'|'.join(SEGMENT_VIEWS)}|(cutout|mask(-[\w-]+)?)\.png)", re.DOTALL
)


class Thumbnail(NamedTuple):
    """A file's picture, as a cell of a notebook's table."""

    path: PathLike | None

    def _repr_html_(self) -> str:
        return f'<img src="{embedded(thumbnail(self.path, 120).rgb)}" alt="">' if self.path else ""


def save_picture(path: Path, image: Image.Image, *, as_jpeg: bool) -> bytes:
    """Write a PNG or a JPEG that bears our mark, and give its bytes."""
    note, buffer = PngImagePlugin.PngInfo(), io.BytesIO()
    note.add(b"tEXt", b"Comment\0" + _MARK.encode())
    if as_jpeg:
        image.save(buffer, "JPEG", quality=90, comment=_MARK)
    else:
        image.save(buffer, "PNG", compress_level=1, pnginfo=note)
    with path.open("wb") as file:
        file.write(content := buffer.getvalue())
        file.flush()
        os.fsync(file.fileno())
    return content


def is_segment(path: Path) -> bool:
    """Whether `bovw segment` or `bovw cutout` wrote a file."""
    with suppress(OSError):
        is_named = _SEGMENT_NAME.fullmatch(path.name)
        return bool(is_named and path.is_file() and PICTURE_FILE.describes(path))
    return False


def embedded(picture: Array | Image.Image, image_format: str = "jpeg") -> str:
    """A picture as a data URI."""
    buffer = io.BytesIO()
    image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    image.save(buffer, image_format, quality=85)
    return f"data:image/{image_format};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def thumbnail(path: PathLike | None, side: int) -> Picture:
    """A small picture of a file, or a grey one if the file has gone."""
    with suppress(UnreadableImageError):
        if path is not None:
            return load_picture(path, side)
    return Picture(np.full((side, side), 230, np.uint8), None, (side, side))
