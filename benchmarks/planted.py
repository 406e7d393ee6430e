"""Queries and duplicates with a known answer, made from photos."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

import bovw
from bovw._core.schema import Array

_PHONE = 3648, 2736


def phone_photo(flat: Array, clutter: Sequence[Path], rng: np.random.Generator) -> Array:
    """10 megapixels of other photos, with a flat object on them: turned, and tilted up to 50°."""
    tile = _PHONE[0] // 3, _PHONE[1] // 3
    tiles = [cv2.resize(bovw.read_image(clutter[i]), tile) for i in rng.choice(len(clutter), 9)]
    photo = np.vstack([np.hstack(tiles[row : row + 3]) for row in (0, 3, 6)])

    height, width = flat.shape[:2]
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    axis, tilt = rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(20, 50))
    lean = cv2.Rodrigues(tilt * np.array([np.cos(axis), np.sin(axis), 0]))[0]
    turn = cv2.Rodrigues(np.array([0, 0, rng.uniform(0, 2 * np.pi)]))[0]
    placed = (corners - corners.mean(axis=0)) / max(width, height) @ (turn @ lean)[:, :2].T
    seen = placed[:, :2] / (1 + placed[:, 2:] / 2.5) * rng.uniform(0.25, 0.5) * _PHONE[0]
    seen += rng.uniform(0.35, 0.65, 2) * _PHONE
    view = cv2.getPerspectiveTransform(corners, seen.astype(np.float32))
    cv2.warpPerspective(flat, view, _PHONE, photo, cv2.INTER_CUBIC, cv2.BORDER_TRANSPARENT)

    light = np.linspace(*rng.uniform(0.6, 1.1, 2), _PHONE[0], dtype=np.float32)[:, None]
    noise = 4 * rng.standard_normal((*photo.shape[:2], 1), np.float32)
    return np.clip(cv2.GaussianBlur(photo, (0, 0), 1.5) * light + noise, 0, 255).astype(np.uint8)
