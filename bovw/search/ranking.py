"""From votes to hits: the best candidates are verified, vouch for others, and are ranked again."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bovw._core.schema import Array
from bovw.io.identity import file_and_time
from bovw.search import geometry, postings
from bovw.search.collection import read_key
from bovw.search.database import Database
from bovw.search.diffusion import diffuse
from bovw.search.evidence import VERIFIED, extent_of, weigh
from bovw.search.likeness import likeness_to
from bovw.search.query import Query
from bovw.search.results import Hit
from bovw.search.voting import vote

_INLIER_BONUS = 5  # a match that the geometry bears out counts this many times more
_LIKENESS_WEIGHT, _LIKENESS_POWER = 3, 6
_FEWEST_WORTH_FITTING = 6
_MIRROR_MARGIN = 1.5  # a symmetric thing matches both ways, and is no mirror image


class View(NamedTuple):
    """How an indexed image agrees with a query, in the places of their frames."""

    image: int
    query: Query
    similarity: float
    points: Array = np.empty((0, 2, 2))
    homography: Array | None = None
    probability: float = 0.0
    is_verified: bool = False


class Ranking:
    """One query's matches with the images of an index, which go by their ids."""

    def __init__(
        self,
        query: Query,
        words: Array,
        signatures: Array,
        database: Database,
        min_inliers: int | None = None,
        keeps_overlays: bool = False,
        code: Array | None = None,
    ) -> None:
        self._keeps_overlays = keeps_overlays or bool(min_inliers)
        self.query, self.database, self._min_inliers = query, database, min_inliers
        self._matches = vote(database.segments_, database.is_live, words, signatures)
        self._root_size = np.sqrt(max(len(query.frames), 1))
        self._places = np.ascontiguousarray(query.frames[:, :2])
        self._extent = extent_of(self._places)
        self._likeness, self._voted = None, np.flatnonzero(self._matches.scores > 0)
        if code is not None:
            alike = likeness_to(code, database.codes_, database.mean_code)
            self._likeness = _LIKENESS_WEIGHT * alike**_LIKENESS_POWER

    def votes(self, images: Any) -> Any:
        """The votes for one image or an array of them, for their numbers of features."""
        return self._matches.scores[images] / self._norms(images)

    def best(self, count: int) -> list[int]:
        """The images with the most votes, and the most alike."""
        images = self._voted if self._likeness is None else self.database.ids
        return self._highest(images, self._similarities(images), count)

    def candidates(self, count: int) -> list[int]:
        """Those, and the images with the surest votes: amid clutter, the others drown them."""
        matches, voted = self._matches, self._voted
        sure = np.bincount(matches.images, matches.weights**2)[voted] / self._norms(voted)
        return list(dict.fromkeys(self.best(count) + self._highest(voted, sure, count // 2)))

    def unchecked(self, image: int) -> View:
        return View(image, self.query, self._similarities(image) / (1 + _INLIER_BONUS))

    def views(self, images: list[int]) -> list[View]:
        """Check the geometry of some images."""
        if not images:
            return []
        matches, ranks = self._matches, np.zeros(len(self._matches.scores), np.int32)
        ranks[images] = 1 + np.arange(len(images))
        chosen = np.flatnonzero(ranks[matches.images] > 0)
        owners = ranks[matches.images[chosen]] - 1
        chosen = chosen[np.lexsort((-matches.weights[chosen], owners))]
        ends = np.append(0, np.bincount(owners, minlength=len(images)).cumsum()).tolist()
        source = postings.unpack(matches.postings[matches.entries[chosen]])
        target = self.query.frames[matches.features[chosen]]
        parts = map(slice, ends, ends[1:], strict=False)
        return [
            self._checked(image, chosen[part], source[part], target[part])
            for image, part in zip(images, parts, strict=True)
        ]

    def _checked(
        self, image: int, pairs: Array, source: Array, target: Array, may_retry: bool = True
    ) -> View:
        fewest = 4 if self._min_inliers else _FEWEST_WORTH_FITTING
        if (fit := geometry.fit_view(source, target, fewest)) is None:
            return self.unchecked(image)
        matches, inliers, size = self._matches, pairs[fit.inliers], self.database.shapes_[image, :2]
        here = target[fit.inliers, :2]
        there = source[fit.inliers, :2]
        rivals = matches.entries[pairs]
        n_rivals = _counts_among(rivals, fit.inliers)  # for the same feature of the hit
        weights = np.sqrt(matches.shares[inliers] / n_rivals)
        n_pairs = min(len(pairs), geometry.MOST_PAIRS)
        evidence = weigh(
            there, here, weights, n_pairs, size / size.max(), self._places, self._extent
        )
        if evidence.is_overlay and not self._keeps_overlays:  # the pictures under it may match too
            rest = ~np.isin(matches.features[pairs], matches.features[inliers])
            if may_retry:
                return self._checked(image, pairs[rest], source[rest], target[rest], False)
            return self.unchecked(image)
        support = _INLIER_BONUS * matches.weights[inliers].sum() / self._norms(image)
        similarity = (self._similarities(image) + support) / (1 + _INLIER_BONUS)
        probability = evidence.probability(len(self.database.ids))
        is_verified = (
            len(inliers) >= self._min_inliers if self._min_inliers else probability >= VERIFIED
        )
        points = np.concatenate([here, there], axis=1).reshape(-1, 2, 2)
        return View(image, self.query, similarity, points, fit.homography, probability, is_verified)

    def _norms(self, images: Any) -> Any:
        return self.database.norms[images] * self._root_size

    def _similarities(self, images: Any) -> Any:
        return self.votes(images) + (0 if self._likeness is None else self._likeness[images])

    def _highest(self, images: Array, scores: Array, count: int) -> list[int]:
        """Of these images, and then of any others."""
        least = np.partition(scores, -count)[-count] if 0 < count < len(scores) else 0
        contenders = np.flatnonzero(scores >= least)
        best = images[contenders[np.argsort(-scores[contenders], kind="stable")]][:count].tolist()
        return list(dict.fromkeys(best + self.database.ids[:count].tolist()))[:count]


def best_hits(rankings: list[Ranking], top: int, n_checked: int, diffusion: float) -> list[Hit]:
    """From the ranking of a query, and perhaps that of its mirror image."""
    direct, database = rankings[0], rankings[0].database
    if not n_checked:
        return [hit_of(direct.unchecked(image), database) for image in direct.best(top)]
    views = {view.image: view for view in direct.views(direct.candidates(n_checked))}
    for mirror in rankings[1:]:
        found = mirror.candidates(n_checked // 4)
        better = [i for i in found if mirror.votes(i) > direct.votes(i)]
        for view in mirror.views(better):
            rival = views.get(view.image) or direct.unchecked(view.image)
            margin = _MIRROR_MARGIN * rival.is_verified
            if view.is_verified and len(view.points) > margin * len(rival.points):
                views[view.image] = view

    vouchers = [view for view in views.values() if view.is_verified]
    if diffusion and vouchers:
        images = np.array([v.image for v in vouchers])
        values = np.array([v.similarity for v in vouchers])
        seeds = np.sqrt(values * values.max())  # so that one near copy does not drown the others
        images, values = diffuse(database.graph, images, seeds, diffusion)
        for image, value in zip(images.tolist(), values.tolist(), strict=True):
            view = views.get(image) or direct.unchecked(image)
            views[image] = view._replace(similarity=view.similarity + value)
    best = sorted(views.values(), key=lambda view: (not view.is_verified, -view.similarity))
    return [hit_of(view, database) for view in best[:top]]


def _counts_among(values: Array, places: Array) -> Array:
    ordered, wanted = np.sort(values), values[places]
    return ordered.searchsorted(wanted, "right") - ordered.searchsorted(wanted)


def hit_of(view: View, database: Database) -> Hit:
    name, key = (texts[view.image] for texts in database.by_id[:2])
    score = (min(1.0, float(np.sqrt(view.similarity))) + view.is_verified) / 2
    position = int(database.ids.searchsorted(view.image))
    name, time = file_and_time(name)
    found = Path(name) if name else None, position, score, len(view.points)
    if view.homography is None or not view.is_verified:
        return Hit(*found, probability=view.probability, key=read_key(key), time=time)

    size = tuple(database.shapes_[view.image, :2].tolist())
    to_hit, to_query = Query(view.points, size).to_pixels, view.query.to_pixels
    boxes = [(0, 0, *np.divide(each, max(each))) for each in (size, view.query.size)]
    corners = geometry.project(to_hit, geometry.overlap(view.homography, *boxes))
    homography = to_query @ view.homography @ np.linalg.inv(to_hit)
    points = np.stack(
        [geometry.project(h, view.points[:, end]) for end, h in enumerate((to_query, to_hit))], 1
    )
    shape = homography, geometry.project(homography, corners), corners, points
    return Hit(*found, True, *shape, view.probability, view.query.is_mirrored, read_key(key), time)
