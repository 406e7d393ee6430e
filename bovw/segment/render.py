"""Pictures of a segmentation."""

import numpy as np
from PIL import Image, ImageDraw

from bovw._core.schema import Array
from bovw.segment.base import Segmentation

_OUTLINE = 255, 221, 0
_STRIP_SIZE = 800, 80
_PIXELS_PER_LINE_WIDTH = 1200


def label_image(result: Segmentation) -> Image.Image:
    """One integer a pixel: 8-bit, or 16-bit past 255 labels. The highest value means left out."""
    return Image.fromarray(
        result.labels.astype(np.uint8 if len(result.palette) < 256 else np.uint16)
    )


def recolored(result: Segmentation) -> Image.Image:
    """Each pixel in its label's colour, and transparent where it was left out."""
    colors = np.zeros((max(256, len(result.palette) + 1), 4), np.uint8)
    colors[: len(result.palette)] = np.pad(result.palette, ((0, 0), (0, 1)), constant_values=255)
    if len(colors) > 256:
        return Image.fromarray(colors[result.labels])
    image = label_image(result)
    image.putpalette(colors[:, :3].tobytes())
    if result.areas.sum() < result.labels.size:
        image.info["transparency"] = 255
    return image


def outlined(rgb: Array, labels: Array) -> Image.Image:
    """The photo, with a line wherever two labels meet, and white where pixels were left out."""
    width = max(1, round(max(labels.shape) / _PIXELS_PER_LINE_WIDTH))
    is_edge = np.zeros(labels.shape, bool)
    is_edge[:, :-width] = labels[:, :-width] != labels[:, width:]
    is_edge[:-width] |= labels[:-width] != labels[width:]
    image = Image.fromarray(rgb).copy()
    image.paste("white", mask=Image.fromarray(labels < 0))
    image.paste(_OUTLINE, mask=Image.fromarray(is_edge))
    return image


def palette_strip(result: Segmentation) -> Image.Image:
    """The colours side by side, each as wide as its share, with any names that fit."""
    width, height = _STRIP_SIZE
    owners = np.searchsorted(np.cumsum(result.shares), (np.arange(width) + 0.5) / width)
    colors = np.vstack([result.palette, np.full((1, 3), 255, np.uint8)])
    pen = ImageDraw.Draw(strip := Image.fromarray(np.repeat(colors[owners][None], height, axis=0)))
    for label, name in enumerate(result.names):
        span = np.flatnonzero(owners == label)
        ink = "black" if colors[label].mean() > 110 else "white"
        if pen.textlength(name := " ".join(name.split()), font_size=16) < len(span):
            pen.text((span.mean(), height / 2), name, ink, anchor="mm", font_size=16)
    return strip
