"""A pretrained network's patches as descriptors, as in AnyLoc (Keetha et al. 2023)."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, ClassVar, Self

import numpy as np
from PIL import Image
from pydantic import Field
from sklearn.base import clone

from bovw._core.errors import require
from bovw._core.estimator import estimator, keyword
from bovw._core.registry import register
from bovw._core.schema import Array
from bovw._runtime.disk_cache import DiskCache
from bovw.features.base import BuiltInExtractor, Features
from bovw.features.weights import Weights, find_weights
lazy from bovw.features import network

_CONVOLUTION_STRIDE, _LONGEST_SHAPE = 32, 3
_SIGMAS = 4.5  # of a unit vector's entries, that a byte spans either side of 128
_VERSION = 1  # of what the cache holds
_cache = DiskCache("learned")


@register("learned", "extractor")
@estimator
class Learned(BuiltInExtractor):
    """A pretrained network's patches, as bytes, and its pooled vector. Needs the ``learned`` extra.

    Args:
        model: A Hugging Face name, or a folder that holds such a model.
        side: The whole image is resized to about as many pixels as a square of this side has.
        revision: Its commit on the hub; by default the one in the cache, or the latest.
        checksum: The SHA-256 that its files must have. Fitting records this and the revision.
    """

    model: str = "facebook/dinov2-small"
    side: Annotated[int, Field(ge=32, le=1400)] = 224
    revision: str | None = keyword(None)
    checksum: str | None = keyword(None)

    sees_color: ClassVar[bool] = True
    is_dense: ClassVar[bool] = True

    def pinned(self) -> Self:
        """A copy that takes no other weights than its present ones, fetched if need be."""
        self.check_settings()
        weights = self._weights
        name = self.model if weights.revision else str(weights.folder)
        return clone(self).set_params(
            model=name, revision=weights.revision, checksum=weights.checksum
        )

    def prepare(self, images: Sequence[Array]) -> None:
        """Run the network on several RGB images at once, ahead of their `extract`."""
        pending = defaultdict(list)
        for rgb in images:
            if _cache.get(key := self._key(rgb)) is None:
                pending[self._grid(rgb)].append((key, rgb))
        for grid, batch in pending.items():
            self._run(grid, dict(batch))

    @property
    def _weights(self) -> Weights:
        return find_weights(self.model, self.revision, self.checksum)

    def _describe(self, rgb: Array, mask: Array | None) -> Features:
        (columns, rows), size, key = self._grid(rgb), (rgb.shape[1], rgb.shape[0]), self._key(rgb)
        content = _cache.get(key) or self._run((columns, rows), {key: rgb})[0]
        length = len(content) // (4 + columns * rows)
        descriptors = np.frombuffer(content, np.uint8, offset=4 * length).reshape(-1, length)
        steps, keypoints = np.divide(size, (columns, rows)), np.zeros((columns * rows, 4))
        places = np.column_stack(np.divmod(np.arange(columns * rows), columns)[::-1])
        keypoints[:, :2], keypoints[:, 2] = (places + 0.5) * steps - 0.5, 2 * steps.mean()
        kept = (
            slice(None)
            if mask is None
            else mask[tuple(np.rint(keypoints[:, 1::-1].T).clip(0).astype(int))]
        )
        source = f"learned {self._weights.checksum[:12]}"
        pooled = np.frombuffer(content, "<f4", length)
        return Features(
            descriptors[kept].copy(), keypoints[kept], "euclidean", size, source, pooled=pooled
        )

    def _grid(self, rgb: Array) -> tuple[int, int]:
        """The columns and rows of patches."""
        shape = np.clip(rgb.shape[1] / rgb.shape[0], 1 / _LONGEST_SHAPE, _LONGEST_SHAPE) ** 0.5
        count = self.side / self._stride
        return max(1, round(count * shape)), max(1, round(count / shape))

    @property
    def _stride(self) -> int:
        return int(self._weights.settings.get("patch_size", _CONVOLUTION_STRIDE))

    def _key(self, rgb: Array) -> str:
        digest = hashlib.sha256(
            f"{_VERSION} {self._weights.checksum} {self.side} {rgb.shape}".encode()
        )
        digest.update(np.ascontiguousarray(rgb).data)
        return digest.hexdigest()

    def _run(self, grid: tuple[int, int], images: dict[str, Array]) -> list[bytes]:
        size, settings = (grid[0] * self._stride, grid[1] * self._stride), self._weights.settings
        batch = np.array(
            [
                Image.fromarray(rgb).resize(size, Image.Resampling.BICUBIC)
                for rgb in images.values()
            ],
            np.float32,
        )
        mean, spread = (
            255 * np.array(settings.get(name, 0.5), np.float32)
            for name in ("image_mean", "image_std")
        )
        patches, pooled = network.run(
            self._weights.folder, (batch - mean) / spread, grid[0] * grid[1]
        )
        require(
            patches.shape[1] == grid[0] * grid[1],
            f"'{self.model}' is no ViT, DINOv2 or ResNet; choose another",
        )
        patches, pooled = (
            each / np.linalg.norm(each, axis=-1, keepdims=True).clip(1e-9)
            for each in (patches, pooled)
        )
        coded = np.rint(128 + patches * (127 / _SIGMAS * patches.shape[2] ** 0.5)).clip(0, 255)
        found = [
            a.astype("<f4").tobytes() + b.astype(np.uint8).tobytes()
            for a, b in zip(pooled, coded, strict=True)
        ]
        for key, content in zip(images, found, strict=True):
            _cache.put(key, content)
        return found
