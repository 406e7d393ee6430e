"""An image as its file stores it: not yet scaled, turned upright or converted."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Literal

import numpy as np
from PIL import Image

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw.io import depth

type Channels = int | str | tuple[int | str, ...] | None
type ColorModel = Literal["grey", "negative", "rgb", "cmyk", "bands"]

MAX_PIXELS = 300_000_000
MAX_VALUES = 4 * MAX_PIXELS

_NAMES = {"rgb": ("red", "green", "blue"), "cmyk": ("cyan", "magenta", "yellow", "black")}


@dataclass(frozen=True, eq=False)
class Samples:
    """Measured values, of any type and in any number of channels.

    Attributes:
        values: (height, width, channels).
        model: What the channels mean. ``bands`` are measurements, and make no colour together.
        alpha: Opacity, as stored.
        names: Of the channels, where the file has them.
        no_data: The value that the file declares to be no measurement.
        is_legacy: Whether to take every value at its word, as models of format 1 do.
    """

    values: Array
    model: ColorModel
    alpha: Array | None = None
    names: tuple[str, ...] = ()
    no_data: float | None = None
    is_legacy: bool = False

    @classmethod
    def of(cls, pixels: Array, has_alpha: bool | None = None) -> Samples:
        """Grey, RGB or bands, by their number. The last of two or four is alpha if it looks so."""
        count = pixels.shape[2] if pixels.ndim == 3 else 1
        is_image = pixels.ndim in (2, 3) and pixels.size and count <= max(4, min(pixels.shape[:2]))
        require(
            is_image and pixels.dtype.kind in "buif",
            "an image is (height, width) or (height, width, channels) numbers, "
            f"not {pixels.dtype} of shape {pixels.shape}",
        )
        values = np.atleast_3d(pixels * np.uint8(255) if pixels.dtype == bool else pixels)
        if has_alpha is None:
            is_rgba = count == 4 and values.dtype == np.uint8
            has_alpha = is_rgba or (count in (2, 4) and depth.is_opacity(values[..., -1]))
        if has_alpha and count in (2, 4):
            return cls(values[..., :-1], "grey" if count == 2 else "rgb", values[..., -1])
        return cls(values, "grey" if count == 1 else "rgb" if count == 3 else "bands")

    @property
    def n_bands(self) -> int:
        return self.values.shape[2] if self.model == "bands" else 0

    @property
    def is_float(self) -> bool:
        return self.values.dtype.kind == "f"

    @property
    def is_deep(self) -> bool:
        return self.values.dtype != np.uint8

    @cached_property
    def opacity(self) -> Array | None:
        """Alpha from 0 to 255."""
        if self.alpha is None or self.alpha.dtype == np.uint8:
            return self.alpha
        shares = depth.opacity(self.alpha)
        if self.is_legacy and self.alpha.max() > 255:
            shares /= shares.max()
        return np.rint(shares * 255).astype(np.uint8)

    @cached_property
    def has_data(self) -> Array:
        """Which values are measurements: (channels, height, width)."""
        planes = np.moveaxis(self.values, 2, 0)
        if self.is_legacy:
            return np.isfinite(planes)
        return np.stack([depth.has_data(plane, self.no_data) for plane in planes])

    @cached_property
    def levels(self) -> list[depth.Levels]:
        """One for each band. Colours share one, which keeps their hues."""
        is_shown = True if self.opacity is None else self.opacity > 0
        levels = [
            depth.Levels.of(self.values[..., i], is_known & is_shown, robust=not self.is_legacy)
            for i, is_known in enumerate(self.has_data)
        ]
        return levels if self.n_bands else [reduce(depth.Levels.merged, levels)]

    def chosen(self, channels: Channels) -> Samples:
        """Some of the channels, by number or name. Alpha may be chosen, as the last."""
        if channels is None:
            return self
        planes = [*np.moveaxis(self.values, 2, 0), *([] if self.alpha is None else [self.alpha])]
        names = self.names or _NAMES.get(self.model, ())
        known: dict[int | str, int] = {name.casefold(): i for i, name in enumerate(names)}
        known |= {key: i for i in range(len(planes)) for key in (i, str(i))}
        listed = ", ".join(f"{i} {''.join(names[i : i + 1])}".strip() for i in range(len(planes)))
        wanted = [channels] if np.isscalar(channels) else list(np.asarray(channels, object))
        require(wanted, "no channel is chosen; give at least one")
        numbers = [
            known.get(each.casefold() if isinstance(each, str) else each, -1) for each in wanted
        ]
        for each, number in zip(wanted, numbers, strict=True):
            require(number >= 0, f"it has no channel {each!r}; choose from {listed}")
        if numbers == list(range(self.values.shape[2])) and not self.n_bands:
            return self
        return replace(
            self,
            values=np.dstack([planes[number] for number in numbers]),
            model="bands" if len(numbers) > 1 else "grey",
            alpha=None if self.values.shape[2] in numbers else self.alpha,
            names=(),
        )

    def to_bytes(self, scale: Array | None = None) -> Array:
        """The values from 0 to 255, by rows of black and white, or else by their own levels."""
        planes = list(np.moveaxis(self.values, 2, 0))
        if self.is_deep:
            if scale is None:
                scale = np.array([each.scale(self.is_float) for each in self.levels])
            ends = np.broadcast_to(scale, (len(planes), 2)).tolist()
            planes = [depth.to_bytes(plane, *end) for plane, end in zip(planes, ends, strict=True)]
        pixels = np.dstack(planes)
        return 255 - pixels if self.model == "negative" else pixels


@dataclass(frozen=True, eq=False)
class Raster:
    """A decoded image.

    Attributes:
        data: An 8-bit picture in mode L, LA, RGB, RGBA or CMYK, perhaps reduced; or measurements.
        size: The full width and height, as stored.
        orientation: EXIF's number for how it is stored.
        profile: Its ICC profile.
    """

    data: Image.Image | Samples
    size: tuple[int, int]
    orientation: object = None
    profile: bytes | None = None

    @classmethod
    def of(
        cls, samples: Samples, orientation: object = None, profile: bytes | None = None
    ) -> Raster:
        height, width = samples.values.shape[:2]
        return cls(samples, (width, height), orientation, profile)

    @property
    def samples(self) -> Samples:
        if isinstance(self.data, Samples):
            return self.data
        pixels = np.asarray(self.data)
        return Samples(pixels, "cmyk") if self.data.mode == "CMYK" else Samples.of(pixels, True)

    def chosen(self, channels: Channels) -> Raster:
        return self if channels is None else replace(self, data=self.samples.chosen(channels))


def check_size(width: int, height: int, channels: int = 1) -> None:
    limit = f"{MAX_PIXELS // 10**6} megapixels"
    require(width * height <= MAX_PIXELS, f"{width} × {height} is over {limit}; reduce it first")
    problem = f"{width} × {height} × {channels} is over {MAX_VALUES:,} values; reduce it first"
    require(width * height * channels <= MAX_VALUES, problem)
