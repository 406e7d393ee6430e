"""The affine map from a descriptor, and where it lies, to the point that an encoder works on."""

import numpy as np
lazy from sklearn.decomposition import PCA

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw._native.jit import inlined, kernel, read_only
from bovw._runtime import parallel
from bovw.neighbors import panels
from bovw.neighbors.panels import TILE, Tile, score_panels

_FITTED_ROWS = 50_000
_BYTE_SIGMAS = 3.5  # how much of the widest component a byte spans, either side of the mean
_NOWHERE = np.empty((0, 0), np.float32)


def fit_projection(descriptors: Array, n_components: int | None, position: float) -> Array:
    """A matrix that takes (descriptor, x, y, 1) to principal components, then x and y.

    The result is scaled to fit bytes. ``position`` weighs the image's width against the spread
    of the descriptors; at 0, x and y are left out.
    """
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
        self._n_columns, self._length = len(matrix) - 3, matrix.shape[1]
        count, is_bytes = self._length - 2 * is_placed, kind == np.uint8
        axes, unit, bias = matrix[:-3, :count].T, 1.0, matrix[-1] + np.float32(0.5 * is_bytes)
        if is_bytes:
            axes, unit = panels.rounded_for_bytes(axes, np.int16)
        self._element, self._unit = axes.dtype, unit
        self._layout = panels.lay_out(axes, bias[:count], panels.width_for(axes.dtype.name))
        self._placing = np.stack([matrix[-3:-1, count:].diagonal(), bias[count:]])

    def __call__(self, descriptors: Array, positions: Array | None) -> Array:
        points = np.empty((len(descriptors), self._length), descriptors.dtype)
        if len(descriptors):
            problem = f"descriptors of length {descriptors.shape[1]} should have {self._n_columns}"
            require(descriptors.shape[1] == self._n_columns, problem)
            rows = read_only(np.ascontiguousarray(descriptors))
            places = _NOWHERE if positions is None else np.ascontiguousarray(positions.T)
            tile = panels.tile_for(self._layout[0], self._element, self._unit)
            _project(rows, places, *self._layout, self._placing, tile, points)
        return points


@kernel
def _project(
    rows: Array, places: Array, axes: Array, bias: Array, placing: Array, tile: Tile, points: Array
) -> None:
    n_axes = np.uint64(points.shape[1] - len(places))
    for start in range(0, len(rows), TILE):
        count = min(TILE, len(rows) - start)
        for i in range(count):
            for column in range(rows.shape[1]):
                tile.words[i, column] = rows[np.uint64(start + i), column]
        score_panels(axes, bias, tile)
        for i in range(count):
            row = np.uint64(start + i)
            for column in range(n_axes):
                _put(points, row, column, tile.scores[i, column])
            for axis in range(np.uint64(len(places))):
                place = places[axis, row] * placing[0, axis] + placing[1, axis]
                _put(points, row, n_axes + axis, place)


@inlined
def _put(points: Array, row: np.uint64, column: int | np.uint64, value: np.float32) -> None:
    if points.itemsize == 1:
        value = value if value > 0 else np.float32(0)
        points[row, column] = np.int32(value if value < 255 else np.float32(255))
    else:
        points[row, column] = value
