"""The region adjacency graph: superpixels with histograms of colours and textons, and borders.

The cues are the brightness, colour and texture gradients of Martin, Fowlkes and Malik (2004).
"""

from typing import Any, NamedTuple

import cv2
import numpy as np
lazy from scipy.spatial.distance import cdist

from bovw._core.schema import Array
from bovw.cluster import Codebook
from bovw.cluster.base import find_centres
from bovw.cluster.kmeans.lloyd import converge
from bovw.cluster.kmeans.yinyang import Assignment
from bovw.cluster.points import Points

N_WORDS = 32

_WORD_SAMPLE = 1500
_WORD_ITERATIONS = 2
_WORD_BLUR = 0.5  # how far a word's count spreads, in typical word gaps
_COLOR_NOISE, _TEXTURE_NOISE = 3.0, 0.5  # and at least this far, or a plain wall would divide
_LAB_WEIGHTS = np.array([0.6, 1, 1], np.float32)  # shading changes lightness within one object


class Graph(NamedTuple):
    """Everything is a sum over pixels, so merging two nodes or two borders is adding them."""

    nodes: Array  # (n, NODE columns): size, L, a, b, gradient, colour words, texture words
    ends: Array  # (borders, 2)
    borders: Array  # (borders, BORDER columns): length, then each measure of strength


def build_graph(lab: Array, patches: Array, clusterer: Any = None) -> Graph:
    """The graph of a Lab image's superpixels. Whatever is smooth is computed at half size."""
    height, width = patches.shape
    n_nodes, owners = int(patches.max()) + 1, patches.reshape(-1).astype(np.intp) + 1
    half = _halved(lab)
    to_half = (np.arange(height)[:, None] // 2 * half.shape[1] + np.arange(width) // 2).ravel()
    is_shown = np.bincount(to_half, owners) > 0

    def totals(image: Array | None) -> Array:
        return np.bincount(owners, None if image is None else image.ravel(), n_nodes + 1)[1:]

    def histograms(image: Array, noise: float) -> Array:
        nearest, spread = _quantised(image.reshape(len(is_shown), -1), is_shown, noise, clusterer)
        counts = np.bincount(owners * N_WORDS + nearest[to_half], minlength=(n_nodes + 1) * N_WORDS)
        return counts.reshape(-1, N_WORDS)[1:].astype(np.float32) @ spread

    fine, coarse = _gradient(lab, 0.7), _gradient(half, 1.0)
    gradient, sizes = fine[0] + fine[1], totals(None).astype(np.float32)
    words = (
        histograms(half * _LAB_WEIGHTS, _COLOR_NOISE),
        histograms(_texture(lab, half), _TEXTURE_NOISE),
    )
    nodes = np.column_stack([sizes, *map(totals, (*cv2.split(lab), gradient)), *words])

    one, other = _border_pixels(patches)
    a, b = owners[one] - 1, owners[other] - 1
    pairs, border_of = np.unique(np.minimum(a, b) * n_nodes + np.maximum(a, b), return_inverse=True)
    ends, lengths = np.column_stack(np.divmod(pairs, n_nodes)), np.bincount(border_of)

    def along(image: Array, here: Array = one, there: Array = other) -> Array:
        return np.bincount(border_of, image.ravel()[here] + image.ravel()[there]) / 2

    def across(counts: Array) -> Array:
        roots = np.sqrt(counts / sizes[:, None])
        return lengths * (1 - np.einsum("ij,ij->i", *roots.take(ends.T, axis=0))).clip(0)

    # An edge counts for more where its surroundings are quiet.
    salience = gradient / (cv2.blur(gradient, (13, 13)) + np.float32(0.3))
    strengths = [
        *map(along, fine),
        *(along(image, to_half[one], to_half[other]) for image in coarse),
        along(salience),
        *map(across, words),
    ]
    return Graph(nodes, ends, np.column_stack([lengths, *strengths]))


def _halved(image: Array) -> Array:
    even = cv2.copyMakeBorder(image, 0, len(image) % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE)
    return cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _border_pixels(patches: Array) -> tuple[Array, Array]:
    """The flat indices of each pair of adjacent pixels that lie in different patches."""
    flat, width = patches.reshape(-1), patches.shape[1]

    def differing(stride: int) -> Array:
        here, there = flat[:-stride], flat[stride:]
        return np.flatnonzero((here != there) & (np.minimum(here, there) >= 0))

    left, upper = differing(1), differing(width)
    left = left[left % width != width - 1]
    return np.concatenate([left, upper]), np.concatenate([left + 1, upper + width])


def _derivatives(image: Array, sigma: float) -> tuple[Array, Array]:
    bell = cv2.getGaussianKernel(2 * round(2 * sigma) + 1, sigma).ravel()
    smooth = np.convolve(bell, [0.25, 0.5, 0.25])
    slope = np.convolve(bell, [-sigma / 2, 0, sigma / 2])
    return cv2.sepFilter2D(image, -1, slope, smooth), cv2.sepFilter2D(image, -1, smooth, slope)


def _gradient(lab: Array, sigma: float) -> tuple[Array, Array]:
    """How fast lightness changes, and how fast chroma does, on a compressed scale."""
    across, down = _derivatives(lab, sigma)
    light, a, b = cv2.split(across * across + down * down)
    return np.log(1 + np.sqrt(light)), np.log(1 + 2 * np.sqrt(a + b))


def _texture(lab: Array, half: Array) -> Array:
    """The local energy of lightness in four directions and at two scales, at half size."""
    energies = []
    for image in (lab, half):
        across, down = _derivatives(cv2.extractChannel(image, 0), 0.6)
        diagonals = (across + down) * 0.5**0.5, (across - down) * 0.5**0.5
        energy = cv2.merge([np.abs(response) for response in (across, down, *diagonals)])
        energies.append(_halved(energy) if image is lab else energy)
    return np.log(cv2.GaussianBlur(cv2.merge(energies), (3, 3), 0) + np.float32(0.3))


def _quantised(points: Array, is_shown: Array, noise: float, clusterer: Any) -> tuple[Array, Array]:
    """Each point's word, learned from this photo alone, and how a count spreads among words."""
    shown, points = np.flatnonzero(is_shown), points.astype(np.float64)  # one kernel to compile
    words = _words(points[_spaced(shown, min(_WORD_SAMPLE, len(shown)))], clusterer)
    gaps = cdist(words, words, "sqeuclidean")
    typical = np.median(np.sort(gaps, axis=1)[:, 3]) + noise**2
    spread = np.exp(-np.minimum(gaps / (_WORD_BLUR * typical), 30))
    spread /= spread.sum(axis=1, keepdims=True)
    return Codebook(words).nearest(points)[0][:, 0], spread.astype(np.float32)


def _words(sample: Array, clusterer: Any) -> Array:
    if clusterer is not None and len(np.unique(sample, axis=0)) >= N_WORDS:
        return find_centres(clusterer, N_WORDS, sample)
    # The start is not random, so that a slightly different copy gets nearly the same words.
    points = Points(sample, np.ones(len(sample)), "euclidean", 1)
    assignment = Assignment(points, _spaced(sample, N_WORDS))
    converge(assignment, _WORD_ITERATIONS, 0, lambda: None)
    return assignment.centres


def _spaced(rows: Array, count: int) -> Array:
    return rows[np.linspace(0, len(rows) - 1, count).astype(int)]
