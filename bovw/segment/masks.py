"""Reading which pixels of a photo count."""

from typing import Any

import numpy as np

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw.io.identity import is_path
from bovw.segment.base import Photo


def read_mask(path: Any) -> Array:
    """The pixels that count: the opaque ones of a cut-out, or else the brighter ones."""
    photo = Photo.of(path)
    brightness = photo.rgb.max(axis=2)
    return brightness > brightness.max() // 2 if photo.visible is None else photo.visible


def mask_for_all(mask: Any) -> Array | None:
    if not is_path(mask):
        return None if mask is None else np.asarray(mask)
    found = read_mask(mask)
    require(found.any() and not found.all(), f"{mask} is no mask: it needs dark and bright pixels")
    return found
