"""Joint bilateral upsampling of labels (Kopf et al., 2007), taking the best neighbour's label.

It carries labels from a reduced photo to the full one, with edges where the full one has them.
"""

import cv2
import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import kernel
from bovw._runtime import parallel

_RADIUS = 2  # small pixels searched on each side
_f32, _u64 = np.float32, np.uint64
_PLACE_WEIGHT = _f32(40)  # the squared colour difference that one small pixel of distance is worth
_ROWS_A_TASK = 128


def upsample(labels: Array, small: Array, full: Array, n_jobs: int | None) -> Array:
    """Give each full pixel the label of the most similar labelled small pixel nearby."""
    window = np.ones((2 * _RADIUS + 1,) * 2, np.uint8)
    is_mixed = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, window) != 0
    ys, xs = (
        (np.arange(long, dtype=_f32) + 0.5) * (short / long) - 0.5
        for short, long in zip(labels.shape, full.shape, strict=False)
    )
    colors, result = small.astype(_f32), np.empty(full.shape[:2], labels.dtype)
    parallel.map_all(
        lambda part: _match(labels, is_mixed, colors, full[part], ys[part], xs, result[part]),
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
        row = min(int(ys[y] + 0.5), height - 1)
        for x in range(len(xs)):
            column = min(int(xs[x] + 0.5), width - 1)
            label, least = labels[row, column], _f32(np.inf)
            if is_mixed[row, column]:
                red, green, blue = _f32(full[y, x, 0]), _f32(full[y, x, 1]), _f32(full[y, x, 2])
                for j in range(_u64(max(row - _RADIUS, 0)), _u64(min(row + _RADIUS + 1, height))):
                    for i in range(
                        _u64(max(column - _RADIUS, 0)), _u64(min(column + _RADIUS + 1, width))
                    ):
                        cost = _PLACE_WEIGHT * ((_f32(j) - ys[y]) ** 2 + (_f32(i) - xs[x]) ** 2)
                        cost += (small[j, i, 0] - red) ** 2 + (small[j, i, 1] - green) ** 2
                        cost += (small[j, i, 2] - blue) ** 2
                        if cost < least and labels[j, i] >= 0:
                            label, least = labels[j, i], cost
            result[y, x] = label
