"""Distances between rows, under any of the metrics."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy import sparse

from bovw._core.errors import BovwError, require, suggest
from bovw._core.schema import Array
from bovw._native.jit import read_only
from bovw._runtime import parallel
from bovw.cluster import _pairs
from bovw.cluster.points import Distance, check_finite, densified, unit
from bovw.neighbors.codebook import Codebook

type Power = Annotated[float, Field(ge=1)]
type Columns = tuple[Annotated[int, Field(ge=0)], ...] | None

MAX_CELLS = 1 << 30  # of a matrix of distances

_BLOCK = 256
_PRODUCT_COLUMNS = 24  # from here on, a matrix product is the faster way to Euclidean distances


def pairwise_distances(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    metric: Distance = "euclidean",
    *,
    p: float = 2,
    categorical: Sequence[int] | None = None,
    n_jobs: int | None = None,
) -> Array:
    """The distance from each row of ``X`` to each row of ``Y``, or of ``X``.

    Args:
        metric: ``hamming`` counts the differing bits of uint8 rows, and the differing columns of
            any others. ``gower`` takes numbers, text and missing values together.
        p: The power of the ``minkowski`` distance.
        categorical: For ``gower``, the positions of columns whose numbers are only codes.
    """
    require(metric != "precomputed" or Y is None, "precomputed distances are all in X; omit Y")
    tables = [as_table(each) for each in ([X] if Y is None else [X, Y])]
    widths = [table.shape[1] for table in tables]
    require(len(set(widths)) == 1, f"X has {widths[0]} columns, and Y has {widths[-1]}")
    both = np.concatenate(tables) if metric == "gower" else tables[0]
    distance = DistanceMetric.suiting(both, metric, p, categorical, n_jobs)
    if metric == "precomputed":
        return distance.among(distance.prepare(tables[0]))
    rows = [distance.prepare(table) for table in tables]
    return distance.among(rows[0]) if Y is None else distance.between(rows[0], rows[1])


@dataclass(frozen=True)
class DistanceMetric:
    """A metric, ready to be applied to rows that it has prepared.

    Attributes:
        ranges: For Gower's distance, what each column's differences are shares of; 0 for codes.
    """

    metric: Distance
    p: float = 2
    ranges: Array | None = None
    n_jobs: int | None = None

    @classmethod
    def suiting(
        cls,
        table: Array,
        metric: Distance,
        p: float,
        categorical: Sequence[int] | None,
        n_jobs: int | None,
    ) -> Self:
        known = get_args(Distance.__value__)
        require(metric in known, f"there is no metric {metric!r}; {suggest(metric, known)}")
        require(p >= 1, f"p must be at least 1, not {p}")
        is_square = metric != "precomputed" or table.shape[0] == table.shape[1]
        require(is_square, f"precomputed distances must be square, not {table.shape}")
        if metric == "minkowski":
            named: dict[float, Distance] = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
            metric = named.get(p, metric)
        if metric != "gower":
            return cls(metric, p, None, n_jobs)
        ranges, codes = np.zeros(table.shape[1]), set(categorical or ())
        require(
            codes <= set(range(len(ranges))), f"categorical must be among {len(ranges)} columns"
        )
        for number, column in enumerate(table.T):
            if number not in codes and (values := _as_numbers(column)) is not None:
                values = values[np.isfinite(values)]
                ranges[number] = (np.ptp(values) if len(values) else 0) or 1
        return cls(metric, p, ranges, n_jobs)

    def prepare(self, table: Array) -> Array:
        """Checked float64 rows, in which text has become codes; or bits as they are."""
        if self.metric == "hamming" and table.dtype == np.uint8:
            return table
        if self.metric == "hamming" or self.ranges is not None:
            ranges = np.zeros(table.shape[1]) if self.ranges is None else self.ranges
            return np.column_stack(list(map(_mixed_column, table.T, ranges, strict=True)))
        if (rows := _as_numbers(table)) is None:
            raise BovwError(f"{self.metric} distance needs numbers; for text, use metric='gower'")
        check_finite(rows)
        require(self.metric != "precomputed" or rows.min() >= 0, "a distance cannot be negative")
        return unit(rows) if self.metric == "cosine" else rows

    def take(self, rows: Array, chosen: Array) -> Array:
        """Some of the rows, for :meth:`among`."""
        return rows[np.ix_(chosen, chosen)] if self.metric == "precomputed" else rows[chosen]

    def between(self, rows: Array, others: Array) -> Array:
        distances = _allocated(len(rows), len(others), np.float64)
        self._each_block(rows, others, lambda i, j, block: distances.__setitem__((i, j), block))
        return distances

    def among(self, rows: Array, dtype: type = np.float64) -> Array:
        """The square matrix of the distances between rows."""
        if self.metric == "precomputed":
            is_sound = np.allclose(rows, rows.T, 1e-5, 0)
            is_sound = is_sound and rows.diagonal().max() <= 1e-6 * rows.max()
            require(is_sound, "precomputed distances must be symmetric, with a zero diagonal")
            given: Array = rows.astype(dtype)
            np.fill_diagonal(given, 0)
            return given
        distances = _allocated(len(rows), len(rows), dtype)

        def store(i: slice, j: slice, block: Array) -> None:
            if i == j:
                block = (upper := np.triu(block, 1)) + upper.T
            distances[i, j], distances[j, i] = block, block.T

        self._each_block(rows, None, store)
        return distances

    def condensed(self, rows: Array) -> Array:
        """The distances of the pairs in order, as SciPy's ``pdist`` gives them."""
        distances = np.empty(len(rows) * (len(rows) - 1) // 2)
        if self.metric == "precomputed":
            _pairs.condense(self.among(rows), 0, 0, len(rows), distances)
        else:
            self._each_block(
                rows,
                None,
                lambda i, j, block: _pairs.condense(block, i.start, j.start, len(rows), distances),
            )
        return distances

    def _each_block(
        self, rows: Array, others: Array | None, store: Callable[[slice, slice, Array], None]
    ) -> None:
        """Measure a block at a time; without ``others``, only on and above the diagonal."""
        is_half, others = others is None, rows if others is None else others
        require(rows.dtype == others.dtype, "packed bits can only be compared with packed bits")
        origin = np.median(others[:: len(others) // 32 + 1], axis=0)
        tall = _BLOCK if is_half else max(_BLOCK, _BLOCK**2 // len(others))

        def strip(i: slice) -> None:
            for j in parallel.spans(len(others), _BLOCK)[i.start // _BLOCK if is_half else 0 :]:
                store(i, j, self._measure(rows[i], others[j], origin))

        with parallel.serial_blas():
            parallel.map_all(strip, parallel.spans(len(rows), tall), self.n_jobs)

    def _measure(self, rows: Array, others: Array, origin: Array) -> Array:
        if rows.dtype == np.uint8:
            return Codebook(others, "hamming").distances(rows)
        is_squared = self.metric in ("euclidean", "cosine")
        rows, others = (read_only(np.ascontiguousarray(each)) for each in (rows, others))
        if is_squared and rows.shape[1] >= _PRODUCT_COLUMNS:
            near, far = rows - origin, others - origin
            norms, other_norms = (np.einsum("ij,ij->i", each, each) for each in (near, far))
            _pairs.from_products(rows, others, norms, other_norms, block := near @ far.T)
        elif is_squared:
            _pairs.add_squares(rows, others.T.copy(), block := np.zeros((len(rows), len(others))))
        else:
            block, kind = np.zeros((len(rows), len(others))), _pairs.KINDS[self.metric]
            _pairs.measure(rows, others.T.copy(), kind, float(self.p), block)
        if self.metric == "cosine":  # a zero row has no direction, and is at 1 from any other
            return 1 - (1 - block / 2) * np.outer(rows.any(axis=1), others.any(axis=1))
        return np.sqrt(block, out=block) if is_squared else block


def as_table(X: Any) -> Array:
    """A matrix of anything. Text and numbers in one list or data frame each stay what they are."""
    table = densified(X) if sparse.issparse(X) else np.asarray(X)
    if table.dtype.kind in "US":
        table = np.asarray(X, object)
    require(table.ndim == 2 and table.size, f"rows must be a matrix, not of shape {table.shape}")
    require(table.dtype.kind != "c", "Complex data not supported")
    return table


def plain_cells(table: Array) -> Array:
    """The same table in floats, text and None, as a model file can hold it."""

    def plain(cell: Any) -> float | str | None:
        if _is_missing(cell):
            return None
        return float(cell) if isinstance(cell, Real | np.bool_) else str(cell)

    return np.frompyfunc(plain, 1, 1)(table)


def _allocated(n_rows: int, n_columns: int, dtype: type) -> Array:
    problem = f"{n_rows:,} × {n_columns:,} distances are over the limit of {MAX_CELLS:,}"
    require(n_rows * n_columns <= MAX_CELLS, f"{problem}; measure a part of the rows at a time")
    return np.empty((n_rows, n_columns), dtype)


def _is_missing(cell: Any) -> bool:
    # pandas's NA is neither equal nor unequal to itself.
    is_itself = cell == cell
    return cell is None or not (is_itself is True or is_itself is np.True_)


def _as_numbers(cells: Array) -> Array | None:
    """As float64, with NaN for what is missing; None if there is any text."""
    if cells.dtype != object:
        return cells.astype(np.float64, copy=False)
    values = [np.nan if _is_missing(cell) else cell for cell in cells.flat]
    is_numeric = all(isinstance(value, Real | np.bool_) for value in values)
    return np.reshape(np.array(values, np.float64), cells.shape) if is_numeric else None


def _mixed_column(cells: Array, spread: float) -> Array:
    """Numbers as shares of their range; or, with none, codes that lie at least 1 apart."""
    if spread:
        if (values := _as_numbers(cells)) is None or np.isinf(values).any():
            raise BovwError("a column of numbers holds infinity, or text")
        return values / spread
    codes: dict[Any, float] = {}
    for cell in (listed := cells.tolist()):
        if cell not in codes:  # a hash needs no table to be kept for later rows
            name = repr(float(cell) + 0.0) if isinstance(cell, Real | np.bool_) else str(cell)
            digest = hashlib.sha256(name.encode(errors="backslashreplace")).digest()
            codes[cell] = np.nan if _is_missing(cell) else int.from_bytes(digest[:6])
    return np.array([codes[cell] for cell in listed], np.float64)
