"""A query's features vote for images, through the lists of their words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bovw._core.schema import Array
from bovw.search import _scan, postings
from bovw.search.segments import Segment

_SIGMA, _FARTHEST = 32, 56  # in bits of 128: signatures of unrelated features differ by about 64
_CLOSENESS = np.exp(-((np.arange(_FARTHEST + 1) / _SIGMA) ** 2))


class Matches(NamedTuple):
    """Pairs of a query's feature and a posting, and each image's sum of their weights."""

    features: Array
    entries: Array  # rows of ``postings``
    postings: Array
    images: Array
    weights: Array
    shares: Array  # each pair's part in all that its feature gives to its image
    scores: Array


def vote(segments: Sequence[Segment], is_live: Array, words: Array, signatures: Array) -> Matches:
    """Match a query's words, (features, count), and signatures with those of the live images."""
    distinct, places = np.unique(words.astype(np.int32), return_inverse=True)
    found = [segment.read(distinct) for segment in segments]
    sizes = np.sum([stops - starts for _, starts, stops in found], axis=0)
    starts, lists = sizes.cumsum() - sizes, np.empty((sizes.sum(), 3), np.uint64)
    stops, n_having = starts.copy(), np.zeros(len(distinct), np.int64)
    for own, *ends in found:
        _scan.gather(own, postings.IMAGE_SHIFT, ends[0], ends[1], is_live, stops, n_having, lists)

    # The squared inverse document frequency, kept positive, as a share of a unique word's.
    n_images, starts, stops = np.count_nonzero(is_live), starts[places], stops[places]
    idf = ((np.log((n_images + 1) / (n_having + 0.5)) + 1e-9) / np.log((n_images + 1) / 1.5)) ** 2
    most, scores = int((stops - starts).sum()), np.zeros(len(is_live))
    pairs, (weights, shares) = np.empty((most, 3), np.int64), np.empty((2, most))
    asked = starts, stops, signatures, idf[places]
    count = _scan.vote(
        lists, postings.IMAGE_SHIFT, *asked, _CLOSENESS, scores, pairs, weights, shares
    )
    features, entries, images = pairs[:count].T
    return Matches(features, entries, lists, images, weights[:count], shares[:count], scores)
