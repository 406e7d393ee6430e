"""The affine map from a descriptor, and where it lies, to the point that an encoder works on."""

import numpy as np

from bovw import parallel
from bovw.schema import Array

_FITTED_ROWS = 50_000
_BYTE_SIGMAS = 3.5  # how much of the widest component a byte spans, either side of the mean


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


def project(matrix: Array, descriptors: Array, positions: Array | None, as_bytes: bool) -> Array:
    """Apply :func:`fit_projection`'s matrix."""
    points = np.empty((len(descriptors), matrix.shape[1]), np.uint8 if as_bytes else np.float32)
    for rows in parallel.spans(len(descriptors), 1024):  # so that the floats stay in the cache
        block = descriptors[rows].astype(np.float32) @ matrix[:-3]
        if positions is not None:
            block[:, -2:] += positions[rows] @ matrix[-3:-1, -2:]
        block += matrix[-1] + np.float32(0.5 if as_bytes else 0)
        points[rows] = block.clip(0, 255, out=block) if as_bytes else block
    return points
