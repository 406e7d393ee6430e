"""Lloyd's iteration: move each centre to the mean of its rows, until little moves."""

import numpy as np

from bovw._core.progress import Advance
from bovw.cluster.kmeans.yinyang import Assignment


def converge(assignment: Assignment, max_iter: int, tol: float, advance: Advance) -> list[float]:
    """Iterate until no label changes, or the error falls by less than the share ``tol``.

    Returns the error after each iteration.
    """
    fill_empty_clusters(assignment)
    errors = [assignment.error]
    for _ in range(max_iter):
        n_changed = assignment.move_to(assignment.points.centres_at(assignment.means()))
        n_changed += fill_empty_clusters(assignment)
        errors.append(assignment.error)
        advance()
        if not n_changed or (tol and errors[-1] >= errors[-2] * (1 - tol)):
            break
    return errors[1:]


def fill_empty_clusters(assignment: Assignment) -> int:
    """Move the centres of empty clusters onto the worst-served rows; count the changed labels.

    Each round lowers the error, so it ends: with no empty cluster, or no row off its centre.
    """
    n_changed = 0
    while len(empty := np.flatnonzero(assignment.tally.members == 0)):
        points = assignment.counted
        # Copies of one row share a distance, and must not take more than one centre.
        gaps, rows = np.unique(assignment.distances * (points.weights > 0), return_index=True)
        worst = rows[gaps > 0][::-1][: len(empty)]
        if not len(worst):
            break
        centres = assignment.centres.copy()
        centres[empty[: len(worst)]] = points.rows[worst]
        n_changed += assignment.move_to(centres)
    return n_changed
