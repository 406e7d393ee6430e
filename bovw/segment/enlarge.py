"""Carrying labels from a reduced photo to the full one, with edges where the full one has them."""

import cv2
import numpy as np

from bovw import parallel
from bovw.jit import kernel
from bovw.schema import Array

_REACH = 2  # small pixels searched on each side
_PLACE_WEIGHT = 40.0  # the squared colour difference that one small pixel of distance is worth
_ROWS_A_TASK = 128


def enlarge(labels: Array, small: Array, full: Array, n_jobs: int | None) -> Array:
    """Give each full pixel the label of the most similar small pixel nearby. Labels below 0 lose."""
    window = np.ones((2 * _REACH + 1,) * 2, np.uint8)
    is_mixed = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, window) != 0
    rows, columns = (
        (np.arange(full.shape[axis], dtype=np.float32) + 0.5)
        * (labels.shape[axis] / full.shape[axis])
        for axis in (0, 1)
    )
    result = np.empty(full.shape[:2], labels.dtype)
    parallel.map_all(
        lambda part: _match(labels, is_mixed, small, full[part], rows[part], columns, result[part]),
        parallel.spans(len(full), _ROWS_A_TASK),
        n_jobs,
    )
    return result


@kernel
def _match(
    labels: Array, is_mixed: Array, small: Array, full: Array, ys: Array, xs: Array, result: Array
) -> None:
    height, width = labels.shape
    for y in range(len(ys)):
        row = min(int(ys[y]), height - 1)
        for x in range(len(xs)):
            column = min(int(xs[x]), width - 1)
            label, least = labels[row, column], np.inf
            if is_mixed[row, column]:
                for j in range(max(row - _REACH, 0), min(row + _REACH + 1, height)):
                    for i in range(max(column - _REACH, 0), min(column + _REACH + 1, width)):
                        cost = _PLACE_WEIGHT * ((j + 0.5 - ys[y]) ** 2 + (i + 0.5 - xs[x]) ** 2)
                        for channel in range(3):
                            cost += (np.int64(small[j, i, channel]) - full[y, x, channel]) ** 2
                        if cost < least and labels[j, i] >= 0:
                            label, least = labels[j, i], cost
            result[y, x] = label
