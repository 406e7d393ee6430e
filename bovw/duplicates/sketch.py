"""The little that is kept of each file, to find its likely copies by."""

from typing import Any, NamedTuple, Self

import cv2
import numpy as np

from bovw._core.schema import Array
from bovw.features.base import Features
from bovw.features.sift import SIFT
from bovw.io.identity import fingerprint
from bovw.io.images import load_picture

SIDE, THUMBNAIL_SIDE = 320, 8

_QUALITY = 70
_SIFT = SIFT(300, 0.008)


class Sketch(NamedTuple):
    fingerprint: int
    size: tuple[int, int]
    thumbnail: Array
    descriptors: Array
    keypoints: Array
    preview: Array  # the bytes of a grey JPEG

    @classmethod
    def of(cls, image: Any) -> Self:
        mark, picture = fingerprint(image), load_picture(image, SIDE)
        features = _SIFT.extract(picture.grey).scaled_to(picture.full_size)
        side = (THUMBNAIL_SIDE,) * 2
        thumbnail = cv2.resize(picture.rgb, side, interpolation=cv2.INTER_AREA)
        preview = cv2.imencode(".jpg", picture.grey, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1]
        keypoints = np.asarray(features.keypoints)
        return cls(mark, picture.full_size, thumbnail, features.descriptors, keypoints, preview)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        mark, width, height, count = np.frombuffer(content, "<u8", 4).tolist()
        start = 32 + 16 * count
        rest = np.frombuffer(content, np.uint8, offset=start)
        descriptors, rest = rest[: 128 * count].reshape(-1, 128), rest[128 * count :]
        thumbnail = rest[: 3 * THUMBNAIL_SIDE**2].reshape(THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3)
        keypoints = np.frombuffer(content, "<f4", 4 * count, 32).reshape(-1, 4)
        return cls(mark, (width, height), thumbnail, descriptors, keypoints, rest[thumbnail.size :])

    def __bytes__(self) -> bytes:
        head = np.array([self.fingerprint, *self.size, len(self.keypoints)], "<u8")
        parts = head, self.keypoints.astype("<f4"), self.descriptors, self.thumbnail, self.preview
        return b"".join(part.tobytes() for part in parts)

    @property
    def grey(self) -> Array:
        return np.asarray(cv2.imdecode(self.preview, cv2.IMREAD_GRAYSCALE))

    @property
    def features(self) -> Features:
        return Features(self.descriptors, self.keypoints, "euclidean", self.size, "RootSIFT")
