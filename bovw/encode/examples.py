"""The patches that visual words stand for."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from bovw.encode.vectorizer import ImageVectorizer
from bovw.features.base import Features
from bovw.io.image_set import ImageSet
from bovw.io.images import Picture, load_picture
from bovw.schema import Array

_MOST_IMAGES = 400


class WordExamples(NamedTuple):
    """How often each word occurs in the images that were searched, and its nearest patches."""

    n_images: int
    counts: Array
    patches: dict[int, list[Array]]


def find_examples(
    vectorizer: ImageVectorizer, images: ImageSet, words: Sequence[int], count: int, side: int
) -> WordExamples:
    """For each of ``words``, up to ``count`` patches of ``side`` pixels, from varied images."""
    kept, encoder = images.kept, vectorizer.encoder_
    searched = images.subset(kept[:: -(-len(kept) // _MOST_IMAGES)])
    per_image = min(count, -(-2 * count // len(searched)))
    is_wanted = np.isin(np.arange(len(encoder.words_)), words)

    def best_in(features: Features) -> tuple[Array, Array]:
        if not len(features) or features.keypoints is None:
            return np.empty(0, int), np.empty((0, 6))
        labels, distances = (column[:, 0] for column in encoder.quantise(encoder.points(features)))
        best = _nearest_of_each(labels, distances, per_image)
        best = best[is_wanted[labels[best]]]
        return labels, np.column_stack([labels[best], distances[best], features.keypoints[best]])

    counts, found = np.zeros(len(is_wanted), int), np.empty((0, 7))
    for position, (labels, best) in vectorizer.corpus(searched).map(best_in, "Finding examples"):
        counts += np.bincount(labels, minlength=len(counts))
        found = np.vstack([found, np.column_stack([best, np.full(len(best), position)])])
        found = found[_nearest_of_each(found[:, 0], found[:, 1], count)]

    def cut_from(position: int) -> dict[int, Array]:
        picture = load_picture(searched.items[position], vectorizer.max_side)
        rows, rgb = np.flatnonzero(found[:, -1] == position), picture.rgb
        return {row: _patch(picture, rgb, found[row, 2:6], side) for row in rows.tolist()}

    cut: dict[int, Array] = {}
    for _, some in searched.map(cut_from, "Cutting patches", vectorizer.n_jobs):
        cut |= some
    patches = defaultdict(list)
    for row in sorted(cut):
        patches[int(found[row, 0])].append(cut[row])
    return WordExamples(len(searched.kept), counts, dict(patches))


def _nearest_of_each(words: Array, distances: Array, count: int) -> Array:
    """The rows of each word's ``count`` smallest distances, by word and then by distance."""
    order = np.lexsort((distances, words))
    ranks = np.arange(len(order)) - np.searchsorted(words[order], words[order])
    return order[ranks < count]


def _patch(picture: Picture, rgb: Array, keypoint: Array, side: int) -> Array:
    """The patch that a keypoint describes, turned so that its own direction points right."""
    scale = rgb.shape[1] / picture.full_size[0]
    centre, size = (keypoint[:2] + 0.5) * scale - 0.5, keypoint[2] * scale
    drawn = max(side, round(size))  # a large patch is cut at its own size, then averaged down
    cos, sin = np.cos(np.radians(keypoint[3])), np.sin(np.radians(keypoint[3]))
    turn = np.array([[cos, -sin], [sin, cos]]) * size / drawn
    to_image = np.column_stack([turn, centre - turn.sum(axis=1) * (drawn - 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(rgb, to_image, (drawn, drawn), None, flags, cv2.BORDER_REPLICATE)
    return cv2.resize(patch, (side, side), interpolation=cv2.INTER_AREA)
