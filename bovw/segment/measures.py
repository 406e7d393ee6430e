"""Measuring a segmentation: the area of each label, and the shape of each connected object."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from bovw._core.errors import BovwError
from bovw._core.schema import Array
from bovw.segment.base import Segmentation, mean_colors
from bovw.segment.histogram import label_sums

MIN_OBJECT_PIXELS = 16

_NUMBER, _UNIT = r"\s*(\d*[.,]?\d+(?:e-?\d+)?)\s*", r"(?!px|pixel)([^\W\d]+)\s*"
_PIXELS = r"(?:px|pixels?)\s*"
_SCALES = {  # and which of the groups are the length, its unit, and the pixels
    rf"{_NUMBER}{_UNIT}(?:(?:/|per )\s*{_PIXELS})?()": (1, 2, 3),
    rf"{_NUMBER}{_UNIT}={_NUMBER}(?:{_PIXELS})?": (1, 2, 3),
    rf"{_NUMBER}(?:{_PIXELS})?={_NUMBER}{_UNIT}": (2, 3, 1),
    rf"{_NUMBER}{_PIXELS}(?:/|per )\s*(){_UNIT}": (2, 3, 1),
}


class Scale(NamedTuple):
    """The side of a pixel."""

    length: float = 1.0
    unit: str = "px"

    @classmethod
    def of(cls, text: str | None) -> Scale:
        if text is None:
            return cls()
        spelled = re.sub(r"(?i)\s*dpi\s*$", "px/in", str(text))
        if re.search(r"[1-9],\d{3}(?!\d)", spelled):
            raise BovwError(f"the comma in the scale '{text}' is ambiguous; use a point, or none")
        for pattern, groups in _SCALES.items():
            if found := re.fullmatch(pattern, spelled, re.IGNORECASE):
                length, unit, pixels = found.group(*groups)
                length, pixels = (float(each.replace(",", ".") or 1) for each in (length, pixels))
                if length and pixels:
                    return cls(length / pixels, unit)
        raise BovwError(f"'{text}' is no scale; give a pixel's side, as 0.2mm, or as 480px=10cm")


@dataclass(frozen=True)
class Area:
    """The pixels of one label, with any name, and with a scale their area."""

    label: int
    hex: str
    pixels: int
    share: float
    name: str | None = None
    area: float | None = None
    unit: str | None = None

    @classmethod
    def all_of(cls, result: Segmentation, scale: Scale) -> list[Area]:
        columns = zip(result.hex_colors, result.areas.tolist(), result.shares.tolist(), strict=True)
        return [
            cls(
                label,
                color,
                pixels,
                share,
                result.names[label] if result.names else None,
                *(() if scale == Scale() else (_short(pixels * scale.length**2), f"{scale.unit}2")),
            )
            for label, (color, pixels, share) in enumerate(columns)
        ]

    @property
    def cells(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if value is not None}


class Blob(NamedTuple):
    """A connected object. Its length and width are those of the least rectangle around it.

    They and the area go by ``unit``; the centre, ``x`` and ``y``, is in pixels.
    """

    label: int
    name: str
    pixels: int
    area: float
    length: float
    width: float
    unit: str
    x: float
    y: float
    hex: str
    touches_edge: bool


def objects_in(result: Segmentation, rgb: Array, scale: Scale, least: int) -> list[Blob]:
    """The objects of at least so many pixels: by label, and the largest first."""
    found, square = [], np.array([(0, 0), (0, 1), (1, 0), (1, 1)], np.int32)
    for label in np.flatnonzero(result.areas >= least).tolist():
        is_label = (result.labels == label).view(np.uint8)
        count, numbers, boxes, centres = cv2.connectedComponentsWithStats(is_label)
        colors = mean_colors(label_sums(rgb.reshape(-1, 3), numbers.reshape(-1), count))
        for number in 1 + np.argsort(-boxes[1:, 4], kind="stable"):
            x, y, width, height, pixels = boxes[number].tolist()
            if pixels < least:
                break
            shape = (numbers[y : y + height, x : x + width] == number).view(np.uint8)
            (outline,), _ = cv2.findContours(shape, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
            short, long = sorted(cv2.minAreaRect((outline + square).reshape(-1, 2))[1])
            found.append(
                Blob(
                    label,
                    result.names[label] if result.names else "",
                    pixels,
                    _short(pixels * scale.length**2),
                    _short(long * scale.length),
                    _short(short * scale.length),
                    scale.unit,
                    round(float(centres[number, 0]), 1),
                    round(float(centres[number, 1]), 1),
                    "#" + bytes(colors[number]).hex(),
                    min(x, y, rgb.shape[1] - x - width, len(rgb) - y - height) == 0,
                )
            )
    return found


def _short(value: float) -> float:
    return float(f"{value:.8g}")
