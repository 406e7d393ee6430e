"""From verdicts on pairs to sets, in which each copy was compared with the picture that is kept."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from bovw._core.schema import Array
from bovw.duplicates.candidates import Candidate
from bovw.duplicates.comparison import Verdict
from bovw.duplicates.survey import Survey

type Verdicts = dict[tuple[int, int], Verdict | None]

_MOST_RELATIVES = 500


def as_seen_by(picture: int, other: int, verdict: Verdict) -> Verdict:
    """A verdict, with ``picture`` as its first."""
    if picture < other:
        return verdict
    keeper = None if verdict.keeper is None else 1 - verdict.keeper
    return verdict._replace(keeper=keeper, boxes=verdict.boxes[::-1])


def form_sets(
    survey: Survey, candidates: list[Candidate], verdicts: Verdicts
) -> dict[int, dict[int, Verdict]]:
    """Each picture that is kept, with its copies. Further comparisons are added to ``verdicts``."""
    views: defaultdict[int, dict[int, tuple[Array, bool]]] = defaultdict(dict)
    for first, second, view, inliers, _ in candidates:
        if view is not None and (found := verdicts[first, second]) and found.is_copy:
            views[first][second] = view, not inliers
            views[second][first] = np.linalg.inv(view), not inliers
    placed: set[int] = set()

    def relatives(picture: int) -> Iterator[tuple[int, Verdict]]:
        """Its verdict with each free picture that a chain of copies leads to."""
        queue, seen = [(picture, np.eye(3), True)], {picture}
        for here, to_picture, was_plain in queue:
            for other, (view, is_plain) in views[here].items():
                if other not in seen and len(seen) < _MOST_RELATIVES:
                    seen.add(other)
                    queue.append(
                        (other, view := to_picture @ view, is_plain := is_plain and was_plain)
                    )
                    if other in placed:
                        continue
                    pair = min(picture, other), max(picture, other)
                    if pair not in verdicts:
                        ordered = view if picture < other else np.linalg.inv(view)
                        verdicts[pair] = survey.verdict(*pair, ordered, is_plain)
                    if verdict := verdicts[pair]:
                        yield other, as_seen_by(picture, other, verdict)

    sets = {}
    for start in sorted(views):
        while start not in placed:
            keeper, tried = start, {start}
            while better := [n for n, v in relatives(keeper) if v.keeper == 1 and n not in tried][
                :1
            ]:
                tried.add(keeper := better[0])
            sets[keeper] = {other: v for other, v in relatives(keeper) if v.keeper == 0}
            placed |= {keeper, *sets[keeper]}
    return sets
