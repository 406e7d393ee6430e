"""Diagonal Gaussians, and how much each is responsible for each row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from bovw.cluster import panels
from bovw.cluster.panels import LARGEST, TILE, Tile, score_panels, slots_within
from bovw.errors import BovwError
from bovw.jit import helper, kernel, read_only
from bovw.schema import Array

_PAIRS = 1 << 15  # of a row and a component, held at a time
_SAFE = 1e18  # float32 holds the product of two such numbers
_MARGIN = 0.25  # by which the filter's scores are usually too low, at most


class _Model(NamedTuple):
    """A component's *cost* for a row is the negated logarithm of its weighted density there."""

    means: Array
    precisions: Array  # inverse standard deviations
    floors: Array  # (components,) the cost at the mean, less the lowest of those
    reach: float  # a component that costs this much more than the cheapest has no share
    # The filter's scores, from standardised rows and their squares, are at most stretch × cost.
    origin: Array
    units: Array
    panels: Array
    bias: Array
    stretch: float


class Shares(NamedTuple):
    """Pairs of a row and a component, with the component's share of the row."""

    rows: Array
    components: Array
    shares: Array


class Gaussians:
    """A mixture, ready to be applied. Memory never grows as rows × components.

    A filter in float32 finds the components that can matter for a row; only those are then
    measured, in a form that does not cancel. Shares under ``negligible`` of the largest are dropped.
    """

    def __init__(
        self, weights: Array, means: Array, variances: Array, dtype: type, negligible: float
    ) -> None:
        self.means: Array = np.ascontiguousarray(means, dtype)
        self.precisions: Array = np.ascontiguousarray(variances**-0.5, dtype)
        heights = np.log(weights) - 0.5 * np.log(2 * np.pi * variances).sum(axis=1)
        self._top, floors = heights.max(), heights.max() - heights
        origin: Array = np.average(means, axis=0, weights=weights).astype(dtype)
        units = (np.average(variances, axis=0, weights=weights) ** -0.5).astype(dtype)
        offsets, spreads = (
            (self.means - origin.astype(np.float64)) * units,
            variances * units * units,
        )
        terms = np.hstack([-offsets / spreads, 0.5 / spreads])
        squares, rounding = (offsets**2 / spreads).sum(axis=1), (terms.shape[1] + 8) * 2.0**-24
        bias = (0.5 - 4 * rounding) * squares + floors
        if not (max(np.abs(terms).max(), bias.max()) < _SAFE and rounding < 0.01):
            terms, bias = np.zeros_like(terms), np.zeros_like(bias)  # the filter passes all
        layout = panels.lay_out(terms.astype(np.float32), bias, panels.width_for("float32"))
        self._model = _Model(
            self.means,
            self.precisions,
            floors,
            -np.log(negligible),
            origin,
            units,
            *layout,
            1 + 8 * rounding,
        )

    def moments(
        self, rows: Array, weights: Array, groups: Array, n_groups: int
    ) -> tuple[Array, Array]:
        """Per group and component, the sums of share × (1, z, z²) for standard scores z.

        Also each row's log-density. The sums are (groups, components, 1 + 2 × columns).
        """
        sums = np.zeros((n_groups, len(self.means), 1 + 2 * rows.shape[1]), self.means.dtype)
        densities = np.empty(len(rows))
        rows, weights = self._conformed(rows), read_only(weights)
        for _, pairs in self.blocks(rows, densities):
            _add_moments(rows, *pairs, self.means, self.precisions, weights, groups, sums)
        return sums, densities

    def responses(self, rows: Array, groups: Array, coefficients: Array) -> Array:
        """Each row's part in the dot product of :meth:`moments`' sums with ``coefficients``."""
        responses = np.zeros(len(rows))
        for _, (owners, components, shares) in self.blocks(rows, np.empty(len(rows))):
            z = (rows[owners] - self.means[components]) * self.precisions[components]
            terms = np.hstack([np.ones((len(z), 1), z.dtype), z, z * z])
            products = np.einsum("ij,ij->i", terms, coefficients[groups[owners], components])
            responses += np.bincount(owners, shares * products, len(rows))
        return responses

    def blocks(self, rows: Array, densities: Array) -> Iterator[tuple[slice, Shares]]:
        """Runs of rows, each with its shares, which the next overwrites. Fills ``densities``."""
        rows, room = self._conformed(rows), _PAIRS + TILE * len(self.means)
        pairs = Shares(np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room))
        tile = panels.tile_for(self._model.panels, np.float32)
        start = 0
        while start < len(rows):
            stop, count = _share_out(rows, start, self._model, tile, pairs, densities)
            densities[start:stop] += self._top
            yield slice(start, stop), Shares(*(each[:count] for each in pairs))
            start = stop

    def _conformed(self, rows: Array) -> Array:
        if rows.shape[1] != self.means.shape[1]:
            raise BovwError(f"rows of shape {rows.shape} need {self.means.shape[1]} columns")
        return read_only(
            np.ascontiguousarray(rows, None if rows.dtype == np.uint8 else self.means.dtype)
        )


@helper
def _filter(rows: Array, model: _Model, tile: Tile) -> None:
    """Score a tile of rows against all the components."""
    words, scores, origin, units = tile.words, tile.scores, model.origin, model.units
    columns, is_wild = rows.shape[1], False
    for row in range(len(rows)):
        norm = np.float32(0)
        for column in range(columns):
            offset = np.float32((rows[row, column] - origin[column]) * units[column])
            words[row, column], words[row, np.uint64(columns + column)] = offset, offset * offset
            norm += offset * offset
        is_wild |= not norm < _SAFE
    score_panels(model.panels, model.bias, tile)
    if is_wild:  # the filter passes all
        tile.minima.fill(0)
        for row in range(len(rows)):
            for slot in range(scores.shape[1]):
                scores[row, slot] = 0 if slot < len(model.floors) else np.inf


@kernel
def _share_out(
    rows: Array, start: int, model: _Model, tile: Tile, pairs: Shares, densities: Array
) -> tuple[int, int]:
    """Fill ``pairs`` from row ``start`` on. Returns the next row, and the number of pairs."""
    owners, components, shares = pairs.rows, pairs.components, pairs.shares
    means, precisions, minima = model.means, model.precisions, tile.minima
    (n_panels, width), count = model.bias.shape, 0
    for row in range(start, len(rows)):
        place = (row - start) % TILE
        if place == 0:
            if count >= _PAIRS:
                return row, count
            _filter(rows[row : row + TILE], model, tile)
        lowest = LARGEST
        for panel in range(n_panels):
            lowest = minima[panel, place] if minima[panel, place] < lowest else lowest
        first, limit, needed = (
            count,
            -np.inf,
            max(np.float64(lowest), np.float64(0)) + model.reach + _MARGIN,
        )
        while needed > limit:  # again, in the rare case that the scores were far too low
            count, limit, cheapest = first, needed, np.inf
            highest = np.float32(np.fmin(limit * model.stretch, LARGEST))
            for group in range(0, n_panels, 64 // width):
                flags = 0
                for panel in range(group, min(group + 64 // width, n_panels)):
                    found = slots_within(tile.words, tile.scores, place * n_panels + panel, highest)
                    flags |= found << (panel - group) * width
                while flags:
                    component, square = (
                        np.uint64(group * width + trailing_zeros(flags)),
                        means.dtype.type(0),
                    )
                    flags &= flags - 1
                    for column in range(rows.shape[1]):
                        z = (rows[np.uint64(row), column] - means[component, column]) * precisions[
                            component, column
                        ]
                        square += z * z
                    cost = model.floors[component] + 0.5 * min(square, 1e300)
                    components[np.uint64(count)], shares[np.uint64(count)] = component, cost
                    count, cheapest = count + 1, min(cheapest, cost)
            needed = cheapest + model.reach

        measured, count, total = count, first, 0.0
        for i in range(first, measured):
            if shares[i] <= needed:
                share = np.exp(cheapest - shares[i]) if measured > first + 1 else 1.0
                owners[count], components[count], shares[count] = row, components[i], share
                count, total = count + 1, total + share
        for i in range(first, count):
            shares[i] /= total
        densities[row] = (np.log(total) if count > first + 1 else 0.0) - cheapest
    return len(rows), count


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
        group, share = np.uint64(groups[row]), means.dtype.type(shares[i] * weights[row])
        sums[group, component, 0] += share
        for column in range(columns):
            z = (rows[row, column] - means[component, column]) * precisions[component, column]
            sums[group, component, np.uint64(1 + column)] += share * z
            sums[group, component, np.uint64(1 + columns + column)] += share * z * z
