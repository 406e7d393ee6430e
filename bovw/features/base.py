"""One image's local features, and the base of whatever extracts them."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from bovw._core.errors import BovwError, require
from bovw._core.estimator import Estimator
from bovw._core.schema import Array
from bovw.io.identity import is_path
from bovw.io.images import ImageLike, load_picture
from bovw.neighbors.codebook import Metric

type FeatureCount = Annotated[int, Field(ge=1, le=1_000_000)]

_LARGEST_VALUE = 1e15  # squares stay inside float32


@dataclass(frozen=True, eq=False)
class Features:
    """The descriptors of one image, a row each. No rows at all is legal.

    Attributes:
        descriptors: uint8 or float32; other numbers become float32.
        keypoints: x, y, size and angle of each descriptor, or None. Pixel centres lie on whole
            numbers, size is the side of the described patch, and angles are degrees clockwise.
        metric: ``hamming`` marks bits packed in bytes.
        image_size: Width and height of the image that the keypoints refer to.
        source: What kind of descriptor this is. A vocabulary refuses another kind than its own.
        is_mirrored: Which descriptors are of their patch as a mirror would show it, or None.
        pooled: A unit vector for the whole image, if the extractor has one.
    """

    descriptors: Array
    keypoints: Array | None = None
    metric: Metric = "euclidean"
    image_size: tuple[int, int] | None = None
    source: str | None = None
    is_mirrored: Array | None = None
    pooled: Array | None = None

    def __post_init__(self) -> None:
        descriptors = np.asarray(self.descriptors)
        require(
            descriptors.ndim == 2 and descriptors.dtype.kind in "buif",
            f"descriptors must be a matrix of numbers, not {descriptors.dtype} {descriptors.shape}",
        )
        require(self.metric in ("euclidean", "hamming"), f"there is no metric {self.metric!r}")
        if descriptors.dtype != np.uint8:
            require(self.metric != "hamming", "binary descriptors must be bits packed in uint8")
            is_usable = (np.abs(descriptors) < np.float64(_LARGEST_VALUE)).all(axis=1)
            if not is_usable.all():
                raise BovwError(f"descriptor {is_usable.argmin()} holds NaN or a huge number")
            descriptors = descriptors.astype(np.float32, copy=False)
        object.__setattr__(self, "descriptors", descriptors)
        if self.keypoints is not None:
            keypoints = np.asarray(self.keypoints, np.float32)
            require(
                keypoints.shape == (len(descriptors), 4) and np.isfinite(keypoints).all(),
                f"keypoints must be {len(descriptors)} rows of finite x, y, size and angle",
            )
            object.__setattr__(self, "keypoints", keypoints)

    def __len__(self) -> int:
        return len(self.descriptors)

    def scaled_to(self, image_size: tuple[int, int]) -> Self:
        """The same features, with keypoints in the pixels of a resized image."""
        if self.image_size == image_size:
            return self
        if self.keypoints is None or self.image_size is None:
            return replace(self, image_size=image_size)
        scale = np.divide(image_size, self.image_size)
        keypoints = self.keypoints.copy()
        keypoints[:, :2] = (keypoints[:, :2] + 0.5) * scale - 0.5
        keypoints[:, 2] *= scale.mean()
        return replace(self, keypoints=keypoints, image_size=image_size)

    def positions(self) -> Array:
        """Each keypoint's x and y as a share of the image's size; mirrored, for those that are."""
        if self.keypoints is None or self.image_size is None:
            raise BovwError("a spatial layout needs Features with keypoints and an image_size")
        shares = np.add(self.keypoints.T[:2], np.float32(0.5), order="C")  # long rows are quicker
        shares /= np.array(self.image_size, np.float32)[:, None]
        if self.is_mirrored is not None:
            np.subtract(1, shares[0], out=shares[0], where=self.is_mirrored)
        return shares.T


class Kind(NamedTuple):
    """What descriptors must share to be compared."""

    length: int
    metric: Metric
    source: str | None

    @classmethod
    def of(cls, features: Features) -> Kind:
        return cls(features.descriptors.shape[1], features.metric, features.source)

    def check(self, features: Features) -> None:
        """Refuse features of another kind. Those of unknown source need only fit."""
        other = Kind.of(features)
        is_same_source = None in (self.source, other.source) or self.source == other.source
        if len(features) and not (self[:2] == other[:2] and is_same_source):
            raise BovwError(f"it has {other}, but the vocabulary has {self}; use one extractor")

    def __str__(self) -> str:
        return f"{self.source or self.metric} descriptors of length {self.length}"


def as_features(item: Any, metric: Metric = "euclidean") -> Features:
    """Features as they are, or from a bare matrix of descriptors, or from OpenCV's None."""
    if isinstance(item, Features):
        return item
    require(not is_path(item), "give descriptors here; for files, use ImageVectorizer(encoder=...)")
    return Features(np.empty((0, 0), np.uint8) if item is None else item, metric=metric)


@runtime_checkable
class Extractor(Protocol):
    """Anything with this method can extract. It is called from several threads at once."""

    def extract(self, image: Array) -> Features | Array | None:
        """Describe an RGB uint8 image, as features or as a bare matrix of descriptors."""


class BuiltInExtractor(Estimator):
    """The base of our own extractors, which take any image and a mask."""

    takes_grey: ClassVar[bool] = True  # any other extractor is always given RGB
    sees_color: ClassVar[bool] = False
    is_dense: ClassVar[bool] = False  # its keypoints lie on a grid, and not on what the image shows

    def extract(self, image: ImageLike, mask: ArrayLike | None = None) -> Features:
        """Describe an image at full size, keeping only keypoints where ``mask`` is not zero."""
        self.check_settings()
        picture = load_picture(image)
        pixels = picture.rgb if self.sees_color else picture.grey
        return self._describe(pixels, None if mask is None else picture.fitting(mask))

    def pinned(self) -> Self:
        """This extractor, as a model should record it."""
        return self

    def _describe(self, pixels: Array, mask: Array | None) -> Features:
        raise NotImplementedError
