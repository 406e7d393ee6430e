"""Diagonal Gaussians, and how much each is responsible for each row."""

from collections.abc import Iterator

import numpy as np

from bovw import parallel
from bovw.errors import BovwError
from bovw.jit import kernel, read_only
from bovw.schema import Array

_BLOCK_CELLS = 1 << 16  # of rows × components, or rows × columns, held at a time
_FLOAT32_LIMIT = 1e5  # past this sum of squared standard scores, float32 would blur the filter


class Gaussians:
    """A mixture, ready to be applied. Memory never grows as rows × components.

    A matrix product finds the components that matter for a row; only those are then measured,
    in a form that does not cancel. Shares under ``negligible`` of the largest are dropped.
    """

    def __init__(
        self, weights: Array, means: Array, variances: Array, dtype: type, negligible: float
    ) -> None:
        self.means: Array = np.ascontiguousarray(means, dtype)
        self.precisions: Array = np.ascontiguousarray(variances**-0.5, dtype)
        self._heights = np.log(weights) - 0.5 * np.log(2 * np.pi * variances).sum(axis=1)
        self._reach = -np.log(negligible)
        origin = np.average(means, axis=0, weights=weights)
        offsets = means - origin
        squares = (offsets**2 / variances).sum(axis=1)
        is_tame = (
            squares.max() < _FLOAT32_LIMIT and 1e-20 < variances.min() <= variances.max() < 1e20
        )
        rough = np.float32 if is_tame else np.float64
        terms = [offsets / variances, -0.5 / variances, (self._heights - 0.5 * squares)[:, None]]
        self._origin: Array = origin.astype(np.result_type(dtype, rough))
        self._filter: Array = np.hstack(terms).T.astype(rough, order="C")

    def moments(
        self, rows: Array, weights: Array, groups: Array, n_groups: int
    ) -> tuple[Array, Array]:
        """Per group and component, the sums of share × (1, z, z²) for standard scores z.

        Also each row's log-density. The sums are (groups, components, 1 + 2 × columns).
        """
        sums = np.zeros((n_groups, len(self.means), 1 + 2 * rows.shape[1]), self.means.dtype)
        densities = np.empty(len(rows))
        for part, block, shares in self.blocks(rows, densities):
            _add_moments(
                block, *shares, self.means, self.precisions, weights[part], groups[part], sums
            )
        return sums, densities

    def responses(self, rows: Array, groups: Array, coefficients: Array) -> Array:
        """Each row's part in the dot product of :meth:`moments`' sums with ``coefficients``."""
        responses = np.zeros(len(rows))
        for part, block, (owners, components, shares) in self.blocks(rows, np.empty(len(rows))):
            z = (block[owners] - self.means[components]) * self.precisions[components]
            terms = np.hstack([np.ones((len(z), 1), z.dtype), z, z * z])
            products = np.einsum("ij,ij->i", terms, coefficients[groups[part][owners], components])
            responses[part] = np.bincount(owners, shares * products, len(block))
        return responses

    def blocks(
        self, rows: Array, densities: Array
    ) -> Iterator[tuple[slice, Array, tuple[Array, Array, Array]]]:
        """For each block: where it lies, its rows, and their (row, component, share) triples."""
        n_components, columns = self.means.shape
        if rows.shape[1] != columns:
            raise BovwError(f"rows of shape {rows.shape} need {columns} columns")
        size = max(16, _BLOCK_CELLS // max(n_components, 2 * columns))
        terms = np.ones((size, 2 * columns + 1), self._filter.dtype)
        owners, components = np.empty((2, size * n_components), np.uint32)
        shares = np.empty(size * n_components)
        for part in parallel.spans(len(rows), size):
            block = read_only(np.ascontiguousarray(rows[part], self.means.dtype))
            _expand(block, self._origin, terms)
            with np.errstate(over="ignore", invalid="ignore"):
                rough = terms[: len(block)] @ self._filter
                floors = rough.max(axis=1) - self._reach
            count = _share_out(
                *(block, rough, floors, self.means, self.precisions, self._heights),
                *(owners, components, shares, densities[part]),
            )
            yield part, block, (owners[:count], components[:count], shares[:count])


@kernel
def _expand(rows: Array, origin: Array, terms: Array) -> None:
    columns = rows.shape[1]
    for row in range(len(rows)):
        for column in range(columns):
            offset = rows[row, column] - origin[column]
            terms[row, column], terms[row, np.uint64(columns + column)] = offset, offset * offset


@kernel
def _share_out(
    rows: Array,
    rough: Array,
    floors: Array,
    means: Array,
    precisions: Array,
    heights: Array,
    owners: Array,
    components: Array,
    shares: Array,
    densities: Array,
) -> int:
    count = 0
    for row in range(len(rows)):
        first, floor, top, total = count, floors[row], -np.inf, 0.0
        for component in range(len(means)):  # with no branch: a miss is written over
            components[np.uint64(count)] = component
            count += not rough[row, component] < floor
        for i in range(first, count):
            component, square = components[i], rows.dtype.type(0)
            for column in range(rows.shape[1]):
                z = (rows[row, column] - means[component, column]) * precisions[component, column]
                square += z * z
            shares[i], owners[i] = heights[component] - 0.5 * min(square, 1e300), row
            top = max(top, shares[i])
        for i in range(first, count):
            shares[i] = np.exp(shares[i] - top)
            total += shares[i]
        for i in range(first, count):
            shares[i] /= total
        densities[row] = top + np.log(total)
    return count


@kernel
def _add_moments(
    rows: Array,
    owners: Array,
    components: Array,
    shares: Array,
    means: Array,
    precisions: Array,
    weights: Array,
    groups: Array,
    sums: Array,
) -> None:
    columns = rows.shape[1]
    for i in range(len(owners)):
        row, component = owners[i], components[i]
        group, share = np.uint64(groups[row]), rows.dtype.type(shares[i] * weights[row])
        sums[group, component, 0] += share
        for column in range(columns):
            z = (rows[row, column] - means[component, column]) * precisions[component, column]
            sums[group, component, np.uint64(1 + column)] += share * z
            sums[group, component, np.uint64(1 + columns + column)] += share * z * z
