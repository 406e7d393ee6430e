"""The patches that visual words stand for."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from bovw._core.schema import Array
from bovw.encode.vectorizer import ImageVectorizer
from bovw.io.image_set import ImageSet
from bovw.io.images import Picture


class Examples(NamedTuple):
    """Keypoints that might illustrate some groups. The lower its cost, the better one is."""

    groups: Array
    costs: Array
    keypoints: Array
    positions: Array  # of their images

    @classmethod
    def joined(cls, parts: Iterable[Examples]) -> Examples:
        nothing = cls(np.empty(0, int), np.empty(0), np.empty((0, 4)), np.empty(0, int))
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def take(self, rows: Array) -> Examples:
        return Examples(*(column[rows] for column in self))

    def best(self, count: int) -> Examples:
        """The ``count`` best of each group, by group and then by cost."""
        order = np.lexsort((self.costs, self.groups))
        ranks = np.arange(len(order)) - np.searchsorted(self.groups[order], self.groups[order])
        return self.take(order[ranks < count])

    def patches(
        self, vectorizer: ImageVectorizer, images: ImageSet, side: int
    ) -> dict[int, list[Array]]:
        """Each group's patches, as squares of ``side`` pixels."""

        def cut_from(position: int) -> dict[int, Array]:
            picture = vectorizer.reader_.read(images.items[position], vectorizer.max_side)
            rows, rgb = np.flatnonzero(self.positions == position).tolist(), picture.rgb
            return {row: _patch(picture, rgb, self.keypoints[row], side) for row in rows}

        cut: dict[int, Array] = {}
        needed = images.only(self.positions.tolist())
        for _, some in needed.map(cut_from, "Cutting patches", vectorizer.n_jobs):
            cut |= some
        patches: dict[int, list[Array]] = {}
        for row in sorted(cut):
            patches.setdefault(int(self.groups[row]), []).append(cut[row])
        return patches


def word_examples(
    vectorizer: ImageVectorizer, images: ImageSet, channel: int, count: int
) -> tuple[Array, Examples]:
    """How often each word occurs, and its ``count`` nearest descriptors, from varied images."""
    encoder, per_image = vectorizer.encoders_[channel], -(-2 * count // len(images.kept))

    def search(position: int) -> tuple[Array, Examples]:
        features = vectorizer.extract(images.items[position], channel)
        if not len(features) or features.keypoints is None:
            return np.empty(0, int), Examples.joined([])
        words, distances = (column[:, 0] for column in encoder.quantise(encoder.points(features)))
        found = Examples(words, distances, features.keypoints, np.full(len(words), position))
        return words, found.best(per_image)

    counts, nearest = np.zeros(len(encoder.words_), int), Examples.joined([])
    for _, (words, found) in images.map(search, "Finding examples", vectorizer.n_jobs):
        counts += np.bincount(words, minlength=len(counts))
        nearest = Examples.joined([nearest, found]).best(count)
    return counts, nearest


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
