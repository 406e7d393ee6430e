"""The page that shows photos beside their segmentations."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bovw import catalog
from bovw.io.images import load_picture
from bovw.report.page import embedded, write_page
from bovw.segment import render
from bovw.segment.base import Photo, Segmentation

_SIDE = 560


def preview(photo: Photo, result: Segmentation) -> dict[str, str]:
    """Small pictures of one photo, by their captions."""
    rgb = np.array(load_picture(photo.rgb, _SIDE).rgb)
    labels = cv2.resize(result.labels, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    rgb[labels < 0] = 255
    return {
        "Photo": embedded(rgb),
        "Recoloured": embedded(render.recolored(replace(result, labels=labels)), "png"),
        "Boundaries": embedded(render.outlined(rgb, labels)),
    }


def write_segmentation_report(
    path: Path, segmenter: Any, photos: list[dict[str, Any]], previews: list[dict[str, str] | None]
) -> None:
    settings = catalog.describe(segmenter)
    shown = [
        photo | {"views": views} for photo, views in zip(photos, previews, strict=True) if views
    ]
    write_page(path, "segmentation.html", photos=shown, total=len(photos), settings=settings)
