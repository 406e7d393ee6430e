"""Placing one walk along another, by Viterbi's algorithm over the frames' likeness."""

from typing import Any

import numpy as np

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw._native.jit import allocating_kernel
from bovw.io.identity import is_path
from bovw.io.image_set import ImageSet
from bovw.io.inputs import in_natural_order
from bovw.search.index import ImageIndex
from bovw.search.query import Query
from bovw.search.ranking import View, best_hits, hit_of
from bovw.search.results import SearchResult

MAX_CELLS = 1 << 28

_SPEEDS = 0.25, 0.5, 0.7, 1.0, 1.4, 2.0, 3.0, 4.0  # indexed frames to a query's frame
_SURGE, _JUMP, _MOST_SIGMAS = 0.7, 12.0, 5.0  # costs, in the sigmas of a frame's likeness


def follow_route(index: ImageIndex, frames: Any, top: int = 1) -> dict[Any, SearchResult]:
    """Search for each frame of a walk, as ``bovw search --sequence`` does.

    The first hit of each is its place along the indexed route. Files go in natural order and are
    the keys of the result; other images go as they are given, by position.
    """
    given = ImageSet.of(frames)
    are_files = all(map(is_path, given.items))
    frames = given.of_items(in_natural_order(given.items)) if are_files else given
    database = index.database_
    problem = f"{len(frames):,} frames along {len(database.ids):,} are too many"
    require(len(frames) * len(database.ids) <= MAX_CELLS, f"{problem}; take a part at a time")
    id_of = {database.by_id.names[i] or str(i): i for i in database.ids.tolist()}
    route = np.array([id_of[name] for name in in_natural_order(id_of)], int)

    def likeness(position: int) -> Array:
        rankings = index.rank(frames.items[position])[0]
        return (
            rankings[0].votes(route).astype(np.float32)
            if rankings
            else np.zeros(len(route), np.float32)
        )

    found = dict(frames.map(likeness, "Comparing the routes", index.n_jobs))
    places = (
        dict(zip(found, align(np.array([*found.values()])).tolist(), strict=True))
        if len(route)
        else {}
    )

    def result(position: int) -> SearchResult:
        rankings, n_features = index.rank(frames.items[position])
        if position not in places:
            return SearchResult([], n_features)
        image = int(route[places[position]])
        view = (
            rankings[0].views([image])[0]
            if rankings
            else View(image, Query(np.empty((0, 4)), (1, 1)), 0.0)
        )
        others = best_hits(rankings, top, index.n_candidates, 0) if rankings and top > 1 else []
        first = hit_of(view, database)
        return SearchResult(
            [first, *(h for h in others if h.position != first.position)][:top], n_features, True
        )

    results = frames.map(result, "Checking the places", index.n_jobs)
    return {frames.items[position] if are_files else position: each for position, each in results}


def align(likeness: Array) -> Array:
    """For each row, its column on the best path, which keeps a steady speed and seldom jumps."""
    scores = np.sqrt(likeness)
    scores -= np.median(scores, axis=1, keepdims=True)
    if len(scores) > 20:  # some frames are a little like everything
        scores -= np.median(scores, axis=0)
    scores /= scores.std(axis=1, keepdims=True) + 1e-9
    paths = [_best_path(scores.clip(max=_MOST_SIGMAS), speed) for speed in _SPEEDS]
    return max(paths, key=lambda each: each[0])[1]


@allocating_kernel
def _best_path(scores: Array, speed: float) -> tuple[float, Array]:
    n_rows, n_columns = scores.shape
    # Steps are whole numbers, so at some speeds they cannot but vary.
    stiffness, rounding = _SURGE / speed**0.5, speed % 1 * (1 - speed % 1)
    totals, following = np.zeros(n_columns), np.empty(n_columns)
    steps, leaders = np.empty((n_rows, n_columns), np.int8), np.zeros(n_rows + 1, np.int64)
    for row in range(n_rows):
        for column in range(n_columns):
            best, steps[row, column] = totals[leaders[row]] - _JUMP, -1
            for step in range(min(int(2 * speed) + 3, column + 1)):
                total = totals[column - step] - stiffness * ((step - speed) ** 2 - rounding)
                if total > best:
                    best, steps[row, column] = total, step
            following[column] = best + scores[row, column]
            if following[column] > following[leaders[row + 1]]:
                leaders[row + 1] = column
        totals, following = following, totals
    path, place = np.empty(n_rows, np.int64), leaders[n_rows]
    for row in range(n_rows - 1, -1, -1):
        path[row] = place
        place = leaders[row] if steps[row, place] < 0 else place - steps[row, place]
    return totals.max(), path
