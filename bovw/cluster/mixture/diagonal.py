"""Diagonal Gaussians, and how much each is responsible for each row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from bovw._core.errors import BovwError
from bovw._core.schema import Array
from bovw._native.jit import helper, inlined, kernel, read_only
from bovw.neighbors import panels
from bovw.neighbors.panels import (
    FAINTEST,
    LARGEST,
    ROUNDED_NORM,
    TILE,
    Tile,
    score_panels,
    slots_within,
)

_PAIR_CELLS = 1 << 21  # of pairs of a row and a component, times their columns, held at a time
_SAFE = 1e15  # a length whose square, times another, float32 holds
_STRETCH = 1 + 2**-20  # covers the rounding of a score to float32
_MARGIN = 0.5  # by which the filter's scores are usually too low, at most


class _Model(NamedTuple):
    """A component's *cost* for a row is the negated logarithm of its weighted density there."""

    means: Array
    precisions: Array  # inverse standard deviations
    least_costs: Array  # (components,) the cost at the mean, less the lowest of those
    cutoff: float  # a component that costs this much more than the cheapest has no share
    # The filter scores standardised rows and their squares, in 16 bits. No score passes its cost.
    origin: Array
    units: Array
    panels: Array
    bias: Array  # (panels, 2, width), with each component's unit
    allowance: int  # one more term of each row; a component has its negative


class Shares(NamedTuple):
    """Pairs of a row and a component, with the component's share of the row."""

    rows: Array
    components: Array
    shares: Array


class DiagonalGaussians:
    """A mixture, ready to be applied. Memory never grows as rows × components.

    A rough filter finds the components that can matter for a row; only those are then measured, in
    a form that does not cancel. Shares under ``negligible`` of the largest are dropped.
    """

    def __init__(
        self, weights: Array, means: Array, variances: Array, dtype: type, negligible: float
    ) -> None:
        self.means: Array = np.ascontiguousarray(means, dtype)
        self.precisions: Array = np.ascontiguousarray(variances**-0.5, dtype)
        heights = np.log(weights) - 0.5 * np.log(2 * np.pi * variances).sum(axis=1)
        self._top, least_costs = heights.max(), heights.max() - heights
        origin: Array = np.average(means, axis=0, weights=weights).astype(dtype)
        offsets = self.means - origin.astype(np.float64)
        totals = np.average(variances + offsets**2, axis=0, weights=weights)
        units: Array = (totals**-0.5).astype(dtype)
        layout = _filter_for(offsets * units, variances * units * units, least_costs)
        cutoff = -np.log(negligible)
        self._model = _Model(
            self.means, self.precisions, least_costs, cutoff, origin, units, *layout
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
        rows = self._conformed(rows)
        room = _PAIR_CELLS // (rows.shape[1] + 32) + TILE * len(self.means)
        pairs = Shares(np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room))
        tile = panels.tile_for(self._model.panels, np.int16)
        terms = np.empty(2 * rows.shape[1], np.float32)
        start = 0
        while start < len(rows):
            stop, count = _share_out(rows, start, self._model, tile, terms, pairs, densities)
            densities[start:stop] += self._top
            yield slice(start, stop), Shares(*(each[:count] for each in pairs))
            start = stop

    def _conformed(self, rows: Array) -> Array:
        if rows.shape[1] != self.means.shape[1]:
            raise BovwError(f"rows of shape {rows.shape} need {self.means.shape[1]} columns")
        dtype = np.uint8 if rows.dtype == np.uint8 else self.means.dtype
        return read_only(np.ascontiguousarray(rows, dtype))


def _filter_for(means: Array, variances: Array, least_costs: Array) -> tuple[Array, Array, int]:
    """The panels, bias and allowance of standardised components."""
    terms = np.hstack([-means / variances, 0.5 / variances])
    bias = ((means**2 / variances).sum(axis=1) / 2 + least_costs) / _STRETCH
    lengths = np.maximum(np.linalg.norm(terms, axis=1), FAINTEST)
    if not (lengths.max() < _SAFE and bias.max() < _SAFE**2):  # the filter passes all
        terms, bias, lengths = np.zeros_like(terms), np.zeros_like(bias), np.zeros_like(lengths)
    # Its square is the most by which rounding both sides can change a product.
    allowance = int(np.sqrt(1.1 * ROUNDED_NORM * np.sqrt(terms.shape[1]))) + 1
    rounded = np.rint(terms * ROUNDED_NORM / np.maximum(lengths, FAINTEST)[:, None])
    vectors = np.column_stack([rounded, np.full(len(terms), -allowance)]).astype(np.int16)
    layout, slot_bias = panels.lay_out(vectors, bias, panels.width_for("int16"))
    slot_units = np.resize(lengths / ROUNDED_NORM, slot_bias.shape).astype(np.float32)
    return layout, np.stack([slot_bias, slot_units], axis=1), allowance


@helper
def _filter(rows: Array, model: _Model, tile: Tile, terms: Array) -> None:
    """Score a tile of rows against all the components."""
    words, scores, origin, units = tile.words, tile.scores, model.origin, model.units
    columns, is_wild = rows.shape[1], False
    for row in range(len(rows)):
        norm = np.float32(0)
        for column in range(columns):
            offset = np.float32((rows[row, column] - origin[column]) * units[column])
            square = offset * offset
            terms[column], terms[np.uint64(columns + column)] = offset, square
            norm += square + square * square
        if not norm < _SAFE**2:
            is_wild = True
            continue
        tile.factors[row] = (np.sqrt(np.float64(norm)) + FAINTEST) / ROUNDED_NORM
        steps = np.float32(1 / np.float64(tile.factors[row]))
        for term in range(len(terms)):
            words[row, term] = np.int32(np.rint(terms[term] * steps))
        words[row, len(terms)] = model.allowance
    score_panels(model.panels, model.bias, tile)
    if is_wild:  # the filter passes all
        tile.minima.fill(0)
        for row in range(len(rows)):
            for slot in range(scores.shape[1]):
                scores[row, slot] = 0 if slot < len(model.least_costs) else np.inf


@inlined
def _cost(rows: Array, row: np.uint64, model: _Model, component: np.uint64) -> float:
    means, precisions, square = model.means, model.precisions, model.means.dtype.type(0)
    for column in range(rows.shape[1]):
        z = (rows[row, column] - means[component, column]) * precisions[component, column]
        square += z * z
    return model.least_costs[component] + 0.5 * min(square, 1e300)


@kernel
def _share_out(
    rows: Array,
    start: int,
    model: _Model,
    tile: Tile,
    terms: Array,
    pairs: Shares,
    densities: Array,
) -> tuple[int, int]:
    """Fill ``pairs`` from row ``start`` on. Returns the next row, and the number of pairs."""
    owners, components, shares = pairs.rows, pairs.components, pairs.shares
    (n_panels, _, width), minima, count = model.panels.shape, tile.minima, 0
    for row in range(start, len(rows)):
        place = (row - start) % TILE
        if place == 0:
            if count + TILE * len(model.least_costs) > len(shares):
                return row, count
            _filter(rows[row : row + TILE], model, tile, terms)
        lowest = LARGEST
        for panel in range(n_panels):
            lowest = minima[panel, place] if minima[panel, place] < lowest else lowest
        first, limit = count, -np.inf
        needed = max(float(lowest), 0.0) + model.cutoff + _MARGIN
        while needed > limit:  # again, in the rare case that the scores were far too low
            count, limit, cheapest = first, needed, np.inf
            highest = np.float32(np.fmin(limit * _STRETCH, LARGEST))
            for group in range(0, n_panels, 64 // width):  # as many as one integer has flags for
                flags = 0
                for panel in range(group, min(group + 64 // width, n_panels)):
                    found = slots_within(tile.words, tile.scores, place * n_panels + panel, highest)
                    flags |= found << (panel - group) * width
                while flags:
                    component = np.uint64(group * width + trailing_zeros(flags))
                    flags &= flags - 1
                    cost = _cost(rows, np.uint64(row), model, component)
                    components[np.uint64(count)], shares[np.uint64(count)] = component, cost
                    count, cheapest = count + 1, min(cheapest, cost)
            needed = cheapest + model.cutoff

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
