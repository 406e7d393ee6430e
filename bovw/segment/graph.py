"""A photo as a graph: superpixels with histograms of words, and borders with their strengths."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from bovw.cluster import Codebook
from bovw.cluster.assignment import Assignment
from bovw.cluster.lloyd import converge
from bovw.cluster.points import Points
from bovw.schema import Array

N_WORDS = 32

_WORD_SAMPLE = 3000
_WORD_ITERATIONS = 3
_WORD_BLUR = 0.5  # how far a word's count spreads, in typical word gaps
_LIGHTNESS = 0.6  # shading changes lightness within one object


class Graph(NamedTuple):
    """Everything is a sum over pixels, so merging two nodes or two borders is adding them."""

    nodes: Array  # (n, NODE columns): size, L, a, b, gradient, colour words, texture words
    ends: Array  # (borders, 2)
    borders: Array  # (borders, BORDER columns): length, then each measure of strength


def build_graph(lab: Array, patches: Array, clusterer: Any = None) -> Graph:
    n_nodes, is_visible = int(patches.max()) + 1, patches.reshape(-1) >= 0
    owners = patches.reshape(-1)[is_visible].astype(np.intp)

    def visible(image: Array) -> Array:
        rows = image.reshape(len(is_visible), -1)
        return rows if len(owners) == len(rows) else rows[is_visible]

    def total(values: Array | None) -> Array:
        return np.bincount(owners, values, n_nodes)

    fine, coarse = _gradient(lab, 0.8), _gradient(lab, 2.5)
    colors = visible(lab) * np.array([_LIGHTNESS, 1, 1], np.float32)
    histograms = [
        _histograms(colors, owners, n_nodes, clusterer),
        _histograms(visible(_texture(lab)), owners, n_nodes, clusterer),
    ]
    sizes = total(None)
    means = [total(channel) for channel in (*visible(lab).T, visible(fine[0] + fine[1])[:, 0])]
    nodes = np.column_stack([sizes, *means, *histograms]).astype(np.float32)

    one, other = _border_pixels(patches)
    sides = np.sort(patches.reshape(-1)[[one, other]], axis=0).astype(np.intp)
    pairs, border_of = np.unique(sides[0] * n_nodes + sides[1], return_inverse=True)
    ends, lengths = np.column_stack(np.divmod(pairs, n_nodes)), np.bincount(border_of)

    # An edge counts for more where its surroundings are quiet.
    salience = (fine[0] + fine[1]) / (cv2.GaussianBlur(fine[0] + fine[1], (0, 0), 5) + 0.3)
    strengths = [
        np.bincount(border_of, image.reshape(-1)[one] + image.reshape(-1)[other]) / 2
        for image in (*fine, *coarse, salience)
    ]
    for histogram in histograms:
        roots = np.sqrt(histogram / sizes[:, None])
        strengths.append(lengths * (1 - np.einsum("ij,ij->i", *roots[ends.T])).clip(0))
    return Graph(nodes, ends, np.column_stack([lengths, *strengths]).astype(np.float32))


def _border_pixels(patches: Array) -> tuple[Array, Array]:
    """The flat indices of each pair of adjacent pixels that lie in different patches."""
    flat, width = patches.reshape(-1), patches.shape[1]
    ones, others = [], []
    for stride in (1, width):
        here, there = flat[:-stride], flat[stride:]
        found = np.flatnonzero((here != there) & (np.minimum(here, there) >= 0))
        ones.append(found if len(ones) else found[found % width != width - 1])
        others.append(ones[-1] + stride)
    return np.concatenate(ones), np.concatenate(others)


def _derivatives(image: Array, sigma: float) -> tuple[Array, Array]:
    smooth = cv2.GaussianBlur(image, (0, 0), sigma)
    return (
        cv2.Sobel(smooth, -1, 1, 0, ksize=3, scale=sigma / 8),
        cv2.Sobel(smooth, -1, 0, 1, ksize=3, scale=sigma / 8),
    )


def _gradient(lab: Array, sigma: float) -> tuple[Array, Array]:
    """How fast lightness changes, and how fast chroma does, on a compressed scale."""
    across, down = _derivatives(lab, sigma)
    light, a, b = cv2.split(across * across + down * down)
    return np.log1p(np.sqrt(light)), np.log1p(2 * np.sqrt(a + b))


def _texture(lab: Array) -> Array:
    """The local energy of lightness in four directions, at two scales."""
    light, energies = np.ascontiguousarray(lab[..., 0]), []
    for sigma in (0.6, 1.5):
        across, down = _derivatives(light, sigma)
        for response in (across, down, (across + down) * 0.7071, (across - down) * 0.7071):
            energies.append(cv2.GaussianBlur(np.abs(response), (0, 0), 1 + sigma / 2))
    return np.log(cv2.merge(energies) + np.float32(0.3))


def _histograms(points: Array, owners: Array, n_nodes: int, clusterer: Any) -> Array:
    """Each node's soft counts of words, learned from this photo alone."""
    words = _words(_spaced(points, min(_WORD_SAMPLE, len(points))), clusterer)
    nearest = Codebook(words).nearest(points)[0][:, 0]
    counts = np.bincount(owners * N_WORDS + nearest, minlength=n_nodes * N_WORDS)
    gaps = cdist(words, words, "sqeuclidean")
    typical = np.median(np.sort(gaps, axis=1)[:, 3]) + 1e-2
    spread = np.exp(-gaps / (_WORD_BLUR * typical))
    return np.einsum("ij,jk->ik", counts.reshape(-1, N_WORDS), spread / spread.sum(1)[:, None])


def _words(sample: Array, clusterer: Any) -> Array:
    if clusterer is not None and len(np.unique(sample, axis=0)) >= N_WORDS:
        return clusterer.set_params(n_clusters=N_WORDS).fit(sample).cluster_centers_
    # The start is not random, so that a slightly different copy gets nearly the same words.
    points = Points(sample, np.ones(len(sample)), "euclidean", 1)
    assignment = Assignment(points, _spaced(sample, N_WORDS))
    converge(assignment, _WORD_ITERATIONS, 0, lambda: None)
    return assignment.centres


def _spaced(rows: Array, count: int) -> Array:
    return rows[np.linspace(0, len(rows) - 1, count).astype(int)]
