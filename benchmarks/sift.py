"""Sparse SIFT beside OpenCV's, on one core: its time, and its matches between known views."""

from pathlib import Path

import cv2
import numpy as np

import bovw
from benchmarks.harness import Row, Tables, best_time
from bovw.cluster import Codebook

_RATIO, _PIXELS = 0.8, 3


def run(data: Path) -> Tables:
    cv2.setNumThreads(1)
    scenes = sorted(path for path in (data / "affine").iterdir() if path.is_dir())
    extractors = {
        "bovw": bovw.SIFT(2000),
        "OpenCV, with square roots": bovw.OpenCV("sift", 2000),
        "OpenCV": bovw.OpenCV("sift", 2000, root=False),
    }
    yield "affine", [{"": name} | measure(each, scenes) for name, each in extractors.items()]


def measure(extractor: bovw.SIFT | bovw.OpenCV, scenes: list[Path]) -> Row:
    seconds, row, totals = [], {}, np.zeros(2, int)
    for scene in scenes:
        views = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in bovw.list_images(scene)]
        times, found = zip(
            *(best_time(lambda v=v: extractor.extract(v), 2) for v in views), strict=True
        )
        maps = [np.loadtxt(scene / f"H1to{number}p.txt") for number in range(2, 7)]
        counts = sum(_matches(found[0], *pair) for pair in zip(found[1:], maps, strict=True))
        row[scene.name] = f"{counts[0]:,} ({counts[0] / counts[1]:.0%})"
        seconds, totals = [*seconds, *times], totals + counts
    total = {"Right matches": f"{totals[0]:,}", "Their share": f"{totals[0] / totals[1]:.1%}"}
    return {"ms an image": f"{1000 * np.mean(seconds):.1f}"} | total | row


def _matches(first: bovw.Features, other: bovw.Features, view: np.ndarray) -> np.ndarray:
    """How many matches that pass the ratio test are right, and how many there are."""
    nearest, squares = Codebook(other.descriptors).nearest(first.descriptors, 2)
    passed = squares[:, 0] < _RATIO**2 * squares[:, 1]
    expected = cv2.perspectiveTransform(first.keypoints[None, passed, :2], view)[0]
    misses = np.linalg.norm(expected - other.keypoints[nearest[passed, 0], :2], axis=1)
    return np.array([np.count_nonzero(misses < _PIXELS), len(misses)])
