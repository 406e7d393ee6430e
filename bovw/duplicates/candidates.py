"""The pairs of pictures that are worth laying over each other."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from bovw._core import progress
from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw._runtime.mapped import release, spooled
from bovw.duplicates.alignment import zoom
from bovw.duplicates.sketch import SIDE, Sketch
from bovw.features.base import Features
from bovw.features.sift import mirrored_sift
from bovw.neighbors.codebook import Codebook
from bovw.search import building, postings
from bovw.search.collection import Collection
from bovw.search.database import Database
from bovw.search.embedding import HammingEmbedding
from bovw.search.query import Query
from bovw.search.ranking import Ranking
from bovw.search.segments import Segment

_NEIGHBOURS, _ALWAYS_CHECKED, _FEWEST_POINTS, _ENOUGH_TO_STRETCH = 12, 2, 5, 12
_FEATURES_PER_WORD, _SAMPLED_FEATURES = 32, 1 << 20
_POINT_TOLERANCE, _RIGID_SHARE = 1.3 / SIDE, 0.6  # of the longer side; of the points
_MOST_SHEAR = 0.04
_RELEASE_EVERY = 1000  # pictures, whose postings are read once and would stay in memory
_LEAST_VOTES = 0.002  # of those that a picture gives itself; the weakest copies get ten times that
_FEW_FEATURES, _SAME_THUMBNAIL, _SAME_SHAPE = 60, 2.5, 0.02


class Candidate(NamedTuple):
    """Two pictures that match.

    Attributes:
        view: The map from the second's pixels to the first's; None if no affine one fits.
        inliers: 0 for pictures with too little texture to have any.
        is_verified: Whether they surely show one thing, as copies or not.
    """

    first: int
    second: int
    view: Array | None
    inliers: int
    is_verified: bool


def find_candidates(
    sketch_of: Callable[[int], Sketch], count: int, asked: list[int], n_jobs: int | None
) -> list[Candidate]:
    """The matches of the ``asked`` pictures among all ``count``, each pair once."""
    shapes, thumbnails = np.empty((count, 3), np.int32), []
    for number in range(count):
        sketch = sketch_of(number)
        shapes[number] = *sketch.size, len(sketch.keypoints)
        thumbnails.append(sketch.thumbnail.copy())
    found = list(_by_thumbnails(np.array(thumbnails), shapes, asked, n_jobs))
    if shapes[:, 2].any():
        found += _by_words(sketch_of, shapes, asked, n_jobs)
    found.sort(key=lambda each: (each.view is not None, not each.inliers, each.inliers))
    return list({frozenset(each[:2]): each for each in found}.values())


def _by_words(
    sketch_of: Callable[[int], Sketch], shapes: Array, asked: list[int], n_jobs: int | None
) -> Iterator[Candidate]:
    count, ends = len(shapes), np.append(0, shapes[:, 2].cumsum())
    drawn = np.random.default_rng(0).permutation(count)
    drawn = drawn[: shapes[drawn, 2].cumsum().searchsorted(_SAMPLED_FEATURES) + 1].tolist()
    sample = Features(np.concatenate([sketch_of(number).descriptors for number in drawn]))
    n_words = max(1, min(int(ends[-1]) // _FEATURES_PER_WORD, len(sample) // 8))
    embedding = HammingEmbedding.of(building.learn_tree(sample, n_words, 0, n_jobs), 0)

    def rows_of(number: int) -> Array:
        postings.renumber(
            rows := building.postings_of(sketch_of(number).features, embedding), number
        )
        return rows

    def matches_of(number: int) -> list[Candidate]:
        found, features, least = [], sketch_of(number).features, 0.0
        for is_mirrored, look in enumerate((features, mirrored_sift(features))):
            query = Query(
                postings.frames_of(look), postings.size_of(look), (0, 0), bool(is_mirrored)
            )
            if is_mirrored:
                words, signatures = embedding.quantise(look, 1, 1)
            else:
                own = rows[ends[number] : ends[number + 1]]
                words, signatures = building.words_and_signatures(own)
                if not number % _RELEASE_EVERY:
                    release(rows)
            ranking = Ranking(query, words, signatures, database, keeps_overlays=True)
            least = least or _LEAST_VOTES * ranking.votes(number)
            others = [other for other in ranking.best(_NEIGHBOURS) if other != number]
            n_likely = int(np.count_nonzero(ranking.votes(others) >= least))
            for seen in ranking.views(others[: max(n_likely, _ALWAYS_CHECKED * (not is_mirrored))]):
                if len(seen.points) >= _FEWEST_POINTS:
                    to_other = Query(seen.points, tuple(shapes[seen.image, :2].tolist())).to_pixels
                    view = _affine_view(seen.points)
                    view = (
                        None if view is None else query.to_pixels @ view @ np.linalg.inv(to_other)
                    )
                    found.append(
                        Candidate(number, seen.image, view, len(seen.points), seen.is_verified)
                    )
        return found

    with progress.stage("Matching photos", len(asked)) as advance, parallel.serial_blas():
        rows = spooled(parallel.imap(rows_of, range(count), n_jobs))
        images = Collection.of([""] * count, [""] * count, np.zeros((count, 2)), shapes)
        database = Database.empty().plus(images, Segment.of_features(rows, n_words))
        for found in parallel.imap(matches_of, [n for n in asked if shapes[n, 2]], n_jobs):
            yield from found
            advance()


def _affine_view(points: Array) -> Array | None:
    """From the second of each pair of points to the first, if most of them follow one exactly."""
    first, second = (np.ascontiguousarray(points[:, end]) for end in (0, 1))
    tolerance = _POINT_TOLERANCE * max(
        1, np.sqrt(first.var(axis=0).sum() / second.var(axis=0).sum())
    )
    fit = cv2.estimateAffine2D if len(points) >= _ENOUGH_TO_STRETCH else cv2.estimateAffinePartial2D
    view, agrees = fit(second, first, ransacReprojThreshold=tolerance, maxIters=50)
    if view is None or agrees.mean() < _RIGID_SHARE or not np.linalg.det(view[:, :2]) > 1e-4:
        return None
    across, down = view[:, :2].T / np.linalg.norm(view[:, :2], axis=0)[:, None]
    return np.vstack([view, [0, 0, 1]]) if abs(across @ down) < _MOST_SHEAR else None


def _by_thumbnails(
    thumbnails: Array, shapes: Array, asked: list[int], n_jobs: int | None
) -> Iterator[Candidate]:
    """Pictures with few features match whole, in any of a rectangle's symmetries."""
    plain = [number for number in asked if shapes[number, 2] < _FEW_FEATURES]
    others = np.flatnonzero(shapes[:, 2] < 3 * _FEW_FEATURES)
    if not plain:
        return
    codebook = Codebook(thumbnails[others].reshape(len(others), -1))
    # The last of a pair's candidates counts, and that should be the simplest.
    for is_transposed, down, across in product((True, False), (-1, 1), (-1, 1)):
        turned = thumbnails[plain][:, ::down, ::across]
        rows = (turned.swapaxes(1, 2) if is_transposed else turned).reshape(len(plain), -1)
        nearest, squares = codebook.nearest(rows, min(_NEIGHBOURS, len(others)), n_jobs)
        for row, rank in np.argwhere(squares < _SAME_THUMBNAIL**2 * rows.shape[1]).tolist():
            first, second = plain[row], int(others[nearest[row, rank]])
            width, height = shapes[first, :2].tolist()
            scales = (width, height) / shapes[second, :2][:: -1 if is_transposed else 1]
            if first != second and abs(np.log(scales[0] / scales[1])) < _SAME_SHAPE:
                flip = np.diag([across, down, 1.0])
                flip[:2, 2] = (across < 0) * (width - 1), (down < 0) * (height - 1)
                view = flip @ zoom(*scales) @ np.eye(3)[[1, 0, 2] if is_transposed else [0, 1, 2]]
                yield Candidate(first, second, view, 0, False)
