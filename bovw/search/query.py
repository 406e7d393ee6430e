"""From a query image, or a region of one, to its features."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from bovw._core.errors import BovwError, require
from bovw._core.schema import Array
from bovw.features.base import Features
from bovw.features.channels import Channels
from bovw.features.sift import is_sift, mirrored_sift
from bovw.io.images import load_picture

type Region = tuple[float, float, float, float]

# What is sought may be a small part of a query, so a query is looked at more closely.
_CLOSER = 2
_MOST_FEATURES = 1_000_000


class Query(NamedTuple):
    """Where a query's features lie in its region, and where that region lies in the whole."""

    frames: Array
    size: tuple[int, int]
    corner: tuple[int, int] = (0, 0)
    is_mirrored: bool = False  # the frames are then those of the region's mirror image

    @property
    def to_pixels(self) -> Array:
        """The map from the frames' places to the whole image's pixels."""
        side, (left, top) = max(self.size), self.corner
        across = (
            (-side, 0, left + self.size[0] - 0.5) if self.is_mirrored else (side, 0, left - 0.5)
        )
        return np.array([across, (0, side, top - 0.5), (0, 0, 1)])


def read_query(
    image: Any, region: Region | None, channels: Channels, with_mirror: bool
) -> tuple[list[Features], tuple[int, int]]:
    """The features of the region, and then perhaps of its mirror image; and the region's corner."""
    if isinstance(image, Features):
        features, corner = _cropped(image, region) if region is not None else (image, (0, 0))
        mirror = mirrored_sift(features) if with_mirror and is_sift(features) else None
        return [features, *filter(None, [mirror])], corner
    (extractor,), max_side, corner = channels.extractors, channels.max_side, (0, 0)
    side = max_side and _CLOSER * max_side
    picture = channels.reader.read(image, side if region is None else None)
    if region is not None:
        left, top, right, bottom = _box(region, picture.full_size)
        picture, corner = load_picture(picture.pixels[top:bottom, left:right], side), (left, top)
    if max_side and hasattr(extractor, "get_params") and "max_features" in extractor.get_params():
        # More than in proportion to the area: clutter must not crowd out a faint object.
        most = extractor.max_features * max(1, max(picture.pixels.shape[:2]) / max_side) ** 4
        extractor = clone(extractor).set_params(max_features=min(int(most), _MOST_FEATURES))
    describe = channels._replace(extractors=(extractor,)).describe
    features = describe(picture)
    if not with_mirror:
        return [features], corner
    if is_sift(features):
        return [features, mirrored_sift(features)], corner
    flipped = replace(picture, pixels=np.ascontiguousarray(picture.pixels[:, ::-1]))
    return [features, describe(flipped)], corner


def _cropped(features: Features, region: Region) -> tuple[Features, tuple[int, int]]:
    if features.keypoints is None or features.image_size is None:
        raise BovwError("a region needs Features with keypoints and an image_size")
    left, top, right, bottom = _box(region, features.image_size)
    size, keypoints = (right - left, bottom - top), features.keypoints - (left, top, 0, 0)
    inside = np.all((keypoints[:, :2] >= -0.5) & (keypoints[:, :2] + 0.5 < size), axis=1)
    parts: dict[str, Any] = {
        "descriptors": features.descriptors[inside],
        "keypoints": keypoints[inside],
    }
    return replace(features, **parts, image_size=size, is_mirrored=None), (left, top)


def _box(region: Region, size: tuple[int, ...]) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of the part of a region that lies inside the image."""
    is_numbers = np.shape(region) == (4,) and np.isfinite(region).all()
    require(is_numbers, f"a region is x, y, width and height, not {region}")
    x, y, width, height = region
    left, top, right, bottom = np.clip(np.rint([x, y, x + width, y + height]), 0, size * 2)
    problem = f"the region {tuple(region)} holds no pixel of this {size[0]} × {size[1]} image"
    require(left < right and top < bottom, f"{problem}; give x, y, width and height")
    return int(left), int(top), int(right), int(bottom)
