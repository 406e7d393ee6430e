"""Synthetic walks: a window that moves along a strip of the bundled photos."""

from pathlib import Path

import cv2
import numpy as np

import bovw

PHOTOS = Path(__file__).parents[1] / "data/photos"
STEP = 56


def walk(places, seed=0, size=(256, 192)):
    """A frame at each place, turned, moved and lit a little. Place 42 is place 0."""
    names = "astronaut", "coffee", "camera", "rocket", "cat", "galaxies"
    strip = np.hstack([cv2.resize(bovw.read_image(PHOTOS / f"{n}.jpg"), (392, 300)) for n in names])
    rng, frames = np.random.default_rng(seed), []
    for place in places:
        view = cv2.getRotationMatrix2D((128, 96), rng.normal(0, 2), rng.uniform(0.95, 1.05))
        view[:, 2] += STEP * place + rng.normal(0, 3), 54 + rng.normal(0, 8)
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        frame = cv2.warpAffine(strip, view, (256, 192), None, flags, cv2.BORDER_WRAP)
        frame = frame * rng.uniform(0.7, 1) + rng.normal(0, 2, (192, 256, 1))
        frames.append(
            cv2.resize(frame.clip(0, 255).astype(np.uint8), size, interpolation=cv2.INTER_AREA)
        )
    return frames


def write_video(path, frames, rate=10, codec="mp4v"):
    writer = cv2.VideoWriter(
        str(path), cv2.VideoWriter.fourcc(*codec), rate, frames[0].shape[1::-1]
    )
    for frame in frames:
        writer.write(np.ascontiguousarray(frame[..., ::-1]))
    writer.release()
    return path
