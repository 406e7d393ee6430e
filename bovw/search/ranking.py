"""From votes to hits: the best candidates are verified, and ranked again."""

from pathlib import Path

import numpy as np

from bovw._core.schema import Array
from bovw.search import geometry, postings
from bovw.search.collection import Collection
from bovw.search.inverted import Matches
from bovw.search.query import Query
from bovw.search.results import Hit

_INLIER_BONUS = 5  # a match that the geometry bears out counts this many times more


class Ranking:
    """One query's matches with the images of an index."""

    def __init__(self, query: Query, matches: Matches, images: Collection) -> None:
        self._query = query
        self._matches = matches
        self._images = images
        self._norms = np.sqrt(np.maximum(images.shapes[:, 2], 1.0) * len(query.frames))

    def best(self, count: int) -> list[int]:
        """The images with the most votes for their number of features."""
        return _highest(self._matches.scores / self._norms, count)

    def candidates(self, count: int) -> list[int]:
        """Those, and the images with the surest votes: amid clutter, the others drown them."""
        matches = self._matches
        sure = np.bincount(matches.images, matches.weights**2, len(self._norms)) / self._norms
        return list(dict.fromkeys(self.best(count) + _highest(sure, count // 2)))

    def hit(self, image: int, support: float = 0.0, inliers: int = 0) -> Hit:
        votes = (self._matches.scores[image] + _INLIER_BONUS * support) / (1 + _INLIER_BONUS)
        score = min(1.0, float(np.sqrt(votes / self._norms[image]))) / 2
        name = self._images.names[image]
        return Hit(Path(name) if name else None, image, score, inliers)

    def verified(self, images: list[int], min_inliers: int) -> list[Hit]:
        matches, ranks = self._matches, np.full(len(self._norms), len(images))
        ranks[images] = np.arange(len(images))
        chosen = np.flatnonzero(ranks[matches.images] < len(images))
        owners = ranks[matches.images[chosen]]
        chosen = chosen[np.lexsort((-matches.weights[chosen], owners))]
        ends = np.bincount(owners, minlength=len(images)).cumsum()[:-1]
        sources = np.split(postings.unpack(matches.postings[matches.entries[chosen]]), ends)
        return [
            self._checked(*each, min_inliers)
            for each in zip(images, np.split(chosen, ends), sources, strict=True)
        ]

    def _checked(self, image: int, pairs: Array, source: Array, min_inliers: int) -> Hit:
        target = self._query.frames[self._matches.features[pairs]]
        if (fit := geometry.fit_view(source, target)) is None:
            return self.hit(image)
        support, count = self._matches.weights[pairs[fit.inliers]].sum(), len(fit.inliers)
        hit = self.hit(image, support, count)
        if count < min_inliers:
            return hit

        size, query_size = self._images.shapes[image, :2], self._query.size
        to_hit, to_query = _to_pixels(size, (0, 0)), _to_pixels(query_size, self._query.corner)
        boxes = [(0, 0, *np.divide(each, max(each))) for each in (size, query_size)]
        corners = geometry.project(to_hit, geometry.overlap(fit.homography, *boxes))
        homography = to_query @ fit.homography @ np.linalg.inv(to_hit)
        ends = (to_query, target), (to_hit, source)
        points = np.stack([geometry.project(h, frames[fit.inliers, :2]) for h, frames in ends], 1)
        outlines = geometry.project(homography, corners), corners
        return Hit(hit.path, image, hit.score + 0.5, count, True, homography, *outlines, points)


def _highest(scores: Array, count: int) -> list[int]:
    floor = np.partition(scores, -count)[-count] if 0 < count < len(scores) else 0
    contenders = np.flatnonzero(scores >= floor)
    return contenders[np.argsort(-scores[contenders], kind="stable")][:count].tolist()


def _to_pixels(size: Array | tuple[int, int], corner: tuple[int, int]) -> Array:
    side = max(size)
    return np.array([[side, 0, corner[0] - 0.5], [0, side, corner[1] - 0.5], [0, 0, 1]])
