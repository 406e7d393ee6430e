"""From a query image, or a region of one, to its features."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from bovw._core.errors import BovwError
from bovw._core.schema import Array
from bovw.features.base import Features
from bovw.features.channels import Channels
from bovw.features.sift import is_sift, mirrored_sift
from bovw.io.images import Picture, load_picture
from bovw.io.regions import Region, corners_of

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
) -> tuple[list[Features], tuple[int, int], Picture | None]:
    """The features of the region, then perhaps of its mirror image; its corner; and its pixels."""
    if isinstance(image, Features):
        features, corner = _cropped(image, region) if region is not None else (image, (0, 0))
        mirror = mirrored_sift(features) if with_mirror and is_sift(features) else None
        return [features, *filter(None, [mirror])], corner, None
    (extractor,), max_side, corner = channels.extractors, channels.max_side, (0, 0)
    side = max_side and _CLOSER * max_side
    picture = channels.reader.read(image, side if region is None else None)
    if region is not None:
        left, top, right, bottom = corners_of(region, picture.full_size)
        picture, corner = load_picture(picture.pixels[top:bottom, left:right], side), (left, top)
    if max_side and hasattr(extractor, "get_params") and "max_features" in extractor.get_params():
        # More than in proportion to the area: clutter must not crowd out a faint object.
        most = extractor.max_features * max(1, max(picture.pixels.shape[:2]) / max_side) ** 4
        extractor = clone(extractor).set_params(max_features=min(int(most), _MOST_FEATURES))
    describe = channels._replace(extractors=(extractor,)).describe
    features = describe(picture)
    if not with_mirror:
        return [features], corner, picture
    if is_sift(features):
        return [features, mirrored_sift(features)], corner, picture
    flipped = replace(picture, pixels=np.ascontiguousarray(picture.pixels[:, ::-1]))
    return [features, describe(flipped)], corner, picture


def _cropped(features: Features, region: Region) -> tuple[Features, tuple[int, int]]:
    if features.keypoints is None or features.image_size is None:
        raise BovwError("a region needs Features with keypoints and an image_size")
    left, top, right, bottom = corners_of(region, features.image_size)
    size, keypoints = (right - left, bottom - top), features.keypoints - (left, top, 0, 0)
    inside = np.all((keypoints[:, :2] >= -0.5) & (keypoints[:, :2] + 0.5 < size), axis=1)
    parts: dict[str, Any] = {
        "descriptors": features.descriptors[inside],
        "keypoints": keypoints[inside],
    }
    return replace(features, **parts, image_size=size, is_mirrored=None), (left, top)
