"""The affine map from a descriptor, and where it lies, to the point that an encoder works on."""

import numpy as np

from bovw import parallel
from bovw.cluster import panels
from bovw.cluster.panels import TILE, score_tile
from bovw.jit import kernel, read_only
from bovw.schema import Array

_FITTED_ROWS = 50_000
_BYTE_SIGMAS = 3.5  # how much of the widest component a byte spans, either side of the mean
_NOWHERE = np.empty((0, 2), np.float32)


def fit_projection(descriptors: Array, n_components: int | None, position: float) -> Array:
    """A matrix that takes (descriptor, x, y, 1) to principal components, then x and y.

    The result is scaled to fit bytes. ``position`` weighs the image's width against the spread
    of the descriptors; at 0, x and y are left out.
    """
    from sklearn.decomposition import PCA

    rows = descriptors[:: -(-len(descriptors) // _FITTED_ROWS)].astype(np.float64)
    length = rows.shape[1]
    axes = np.eye(length)
    if n_components:
        # Fewer rows than components still need that many axes.
        padded = np.resize(rows, (len(rows) * (length // len(rows) + 1), length))
        with parallel.serial_blas(), np.errstate(invalid="ignore"):
            pca = PCA(min(n_components, length), svd_solver="covariance_eigh").fit(padded)
        axes = pca.components_.T
    variances = np.einsum("ij,jk->ik", rows[:5000], axes).var(axis=0)
    width = position * np.sqrt(variances.sum())

    matrix = np.zeros((length + 3, axes.shape[1] + (2 if position else 0)))
    matrix[:length, : axes.shape[1]] = axes
    if position:
        matrix[length : length + 2, -2:] = width * np.eye(2)
    matrix *= 127 / (max(_BYTE_SIGMAS * np.sqrt(variances.max()), width / 2) or 1)
    centre = np.append(rows.mean(axis=0), [0.5, 0.5])
    matrix[-1] = 128 - np.einsum("i,ij->j", centre, matrix[:-1])
    return matrix.astype(np.float32)


class Projector:
    """Applies :func:`fit_projection`'s matrix. Bytes give bytes, and float32 gives float32."""

    def __init__(self, matrix: Array, kind: np.dtype, is_placed: bool) -> None:
        self._length = matrix.shape[1]
        count, is_bytes = self._length - 2 * is_placed, kind == np.uint8
        axes, unit, bias = matrix[:-3, :count].T, 1.0, matrix[-1] + np.float32(0.5 * is_bytes)
        if is_bytes:
            axes, unit = panels.rounded_for_bytes(axes, np.int16)
        self._element, self._factors = axes.dtype, np.full(TILE, unit, np.float32)
        self._layout = panels.lay_out(axes, bias[:count], panels.width_for(axes.dtype.name))
        self._placing = np.stack([matrix[-3:-1, count:].diagonal(), bias[count:]])

    def __call__(self, descriptors: Array, positions: Array | None) -> Array:
        n_panels, n_words, width = self._layout[0].shape
        points = np.empty((len(descriptors), self._length), descriptors.dtype)
        if len(descriptors):
            _project(
                read_only(np.ascontiguousarray(descriptors)),
                _NOWHERE if positions is None else positions,
                *self._layout,
                self._factors,
                self._placing,
                np.arange(TILE, dtype=np.uint32),
                np.zeros((TILE, n_words), np.uint32).view(self._element),
                np.empty((TILE, n_panels * width + 2), np.float32),
                np.empty(TILE, np.float32),
                points,
            )
        return points


@kernel
def _project(
    rows: Array,
    positions: Array,
    axes: Array,
    bias: Array,
    factors: Array,
    placing: Array,
    tile: Array,
    words: Array,
    scores: Array,
    minima: Array,
    points: Array,
) -> None:
    width, first_place = bias.shape[1], points.shape[1] - placing.shape[1]
    for start in range(0, len(rows), TILE):
        count = min(TILE, len(rows) - start)
        for i in range(count):
            for column in range(rows.shape[1]):
                words[i, column] = rows[np.uint64(start + i), column]
        for panel in range(len(axes)):
            score_tile(
                words, tile, axes[panel], bias[panel], factors, scores[:, panel * width :], minima
            )
        for i in range(count):
            row = np.uint64(start + i)
            for axis in range(placing.shape[1]):
                scores[i, first_place + axis] = (
                    positions[row, axis] * placing[0, axis] + placing[1, axis]
                )
            for column in range(points.shape[1]):
                value = scores[i, column]
                if points.itemsize == 1:
                    value = value if value > 0 else np.float32(0)
                    points[row, column] = np.int32(value if value < 255 else np.float32(255))
                else:
                    points[row, column] = value
