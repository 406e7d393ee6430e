"""Whether two frames show one rigid scene, flat or not."""

from typing import NamedTuple

import cv2
import numpy as np

from bovw._core.schema import Array
from bovw.neighbors.codebook import Codebook

_RATIO, _MOST_TURN = 0.85, 25
_TOLERANCE = 1 / 200  # of the longer side
_FEWEST_PAIRS = 10


class Landmarks(NamedTuple):
    """A frame's sparse features, with x, y and size as shares of its longer side."""

    descriptors: Array
    keypoints: Array


class Agreement(NamedTuple):
    """How the points of two frames agree.

    Attributes:
        zoom: The logarithm of how much larger they look in the first.
    """

    inliers: int = 0
    zoom: float = 0.0


def matched(first: Landmarks, second: Landmarks) -> tuple[Array, Array]:
    """The pairs that pass Lowe's ratio test, each point once, and that keep the camera upright."""
    if len(first.descriptors) < 2 or len(second.descriptors) < 2:
        return np.empty(0, int), np.empty(0, int)
    nearest, squares = Codebook(second.descriptors).nearest(first.descriptors, 2)
    turns = (first.keypoints[:, 3] - second.keypoints[nearest[:, 0], 3] + 180) % 360 - 180
    ours = np.flatnonzero((squares[:, 0] < _RATIO**2 * squares[:, 1]) & (abs(turns) < _MOST_TURN))
    ours = ours[squares[ours, 0].argsort(kind="stable")]
    theirs, firsts = np.unique(nearest[ours, 0], return_index=True)
    return ours[firsts], theirs


def agreement(first: Landmarks, second: Landmarks) -> Agreement:
    """By a fundamental matrix, which RANSAC finds."""
    ours, theirs = matched(first, second)
    if len(ours) < _FEWEST_PAIRS:
        return Agreement()
    here, there = first.keypoints[ours].astype(float), second.keypoints[theirs].astype(float)
    if (moves := np.linalg.norm(here[:, :2] - there[:, :2], axis=1)).max() < _TOLERANCE:
        return Agreement(len(ours))  # no matrix is defined
    ends = here[:, :2], there[:, :2]
    _, flags = cv2.findFundamentalMat(*ends, cv2.USAC_FAST, _TOLERANCE, 0.99, 200)
    fits = moves < _TOLERANCE if flags is None else flags.ravel() > 0
    if not fits.any():
        return Agreement()
    zoom = np.median(np.log(here[fits, 2] / there[fits, 2]))
    return Agreement(int(fits.sum()), float(zoom))
