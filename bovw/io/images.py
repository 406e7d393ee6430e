"""Reading an image, from a file or from an array."""

import os
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from bovw._core.errors import UnreadableImageError, require
from bovw._core.schema import Array
from bovw.io.decode import decode, from_pixels, reduce, with_plain_mode
from bovw.io.identity import is_path

type PathLike = str | os.PathLike[str]
type ImageLike = PathLike | Array | Image.Image


@dataclass(frozen=True, eq=False)
class Picture:
    """A decoded image, perhaps reduced.

    Attributes:
        pixels: uint8, grey or RGB, laid over white where the image is transparent.
        alpha: The opacity of each pixel, or None for an opaque image.
        full_size: The width and height before reducing.
    """

    pixels: Array
    alpha: Array | None
    full_size: tuple[int, int]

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


def read_image(path: ImageLike, max_side: int | None = None) -> Array:
    """An image as upright sRGB: uint8, (height, width, 3), with white behind any transparency.

    With ``max_side``, a larger image is reduced until its longer side has that many pixels.
    Raises :class:`UnreadableImageError`, which names the file, for anything less than a whole one.
    """
    return np.require(load_picture(path, max_side).rgb, requirements=["C", "W"])


def load_picture(source: ImageLike, max_side: int | None = None, flatten: bool = True) -> Picture:
    """Decode a file, or check an array, and reduce it to ``max_side``.

    Without ``flatten``, pixels keep their own colours however transparent they are.
    """
    require(max_side is None or max_side >= 1, f"max_side must be at least 1, not {max_side}")
    if is_path(source):
        image, size = _decode_file(Path(source), max_side)
    elif isinstance(source, np.ndarray) and _is_ready(source, max_side):
        return Picture(np.ascontiguousarray(source), None, (source.shape[1], source.shape[0]))
    else:
        is_list = isinstance(source, list | tuple) and any(map(is_path, source))
        require(not is_list, "give one image here, not a list of them")
        image = source if isinstance(source, Image.Image) else from_pixels(np.asarray(source))
        image = with_plain_mode(image.convert("RGB") if image.mode == "CMYK" else image)
        image, size = reduce(image, max_side, image.size), image.size
    if not image.mode.endswith("A"):
        return Picture(np.asarray(image), None, size)
    alpha = image.getchannel("A")
    flat = image.convert(image.mode[:-1])
    if flatten:
        flat = Image.composite(flat, Image.new(flat.mode, flat.size, "white"), alpha)
    return Picture(np.asarray(flat), np.asarray(alpha), size)


def _is_ready(pixels: Array, max_side: int | None) -> bool:
    is_plain = pixels.dtype == np.uint8 and pixels.ndim >= 2 and pixels.shape[2:] in ((), (3,))
    return is_plain and pixels.size > 0 and (not max_side or max(pixels.shape[:2]) <= max_side)


def _decode_file(path: Path, max_side: int | None) -> tuple[Image.Image, tuple[int, int]]:
    try:
        with path.open("rb") as file:
            return decode(file, max_side)
    except MemoryError:
        raise
    except Exception as error:  # decoders raise every kind of error on a damaged file
        cause = getattr(error, "strerror", None) or str(error) or "the file is damaged"
        raise UnreadableImageError(f"cannot read {path}: {cause}") from error
