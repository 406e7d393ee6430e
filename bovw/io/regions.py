"""A rectangle of an image, as users give it."""

import re

import numpy as np

from bovw._core.errors import BovwError, require

type Region = tuple[float, float, float, float]


def region_of(given: Region | str | None, noun: str = "region") -> Region | None:
    if not isinstance(given, str):
        return given
    try:
        x, y, width, height = map(float, re.split(r"[,; ]+", given.strip(" ()[]")))
    except ValueError:
        raise BovwError(f"the {noun} '{given}' should be X,Y,WIDTH,HEIGHT") from None
    require(width > 0 and height > 0, f"the {noun} needs a positive width and height")
    return x, y, width, height


def corners_of(
    region: Region, size: tuple[int, ...], noun: str = "region"
) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of the part of a region that lies inside the image."""
    is_numbers = np.shape(region) == (4,) and np.isfinite(region).all()
    require(is_numbers, f"a {noun} is x, y, width and height, not {region}")
    x, y, width, height = region
    left, top, right, bottom = np.clip(np.rint([x, y, x + width, y + height]), 0, size * 2)
    problem = f"the {noun} {tuple(region)} holds no pixel of this {size[0]} × {size[1]} image"
    require(left < right and top < bottom, f"{problem}; give x, y, width and height")
    return int(left), int(top), int(right), int(bottom)
