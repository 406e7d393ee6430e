"""The one nearest-centre routine. It serves k-means, the encoders and anything else."""

from typing import Literal

import numpy as np

from bovw._core.errors import BovwError, require
from bovw._core.schema import Array
from bovw._native.jit import read_only
from bovw._runtime import parallel
from bovw.neighbors import exact, filtered, panels

type Metric = Literal["euclidean", "hamming"]

_SCORE_BYTES = 1 << 21  # the scores of one block stay in the cache
_WORD_BYTES = 1 << 18  # and its rows in a nearer one
_TASK_COST = 1 << 28  # multiply-adds worth handing to a thread
_ROW_COST = 1 << 11  # what a row costs, in the same unit, besides its products
_PAIR_COST = 8  # and a pair of row and centre
_UNIT_ROUNDOFF = 2.0**-24
_ORIGIN_SAMPLE = 32
_SHORT_COLUMNS, _SHORT_CENTRES = (32, 1 << 14), 16
_FEW_CENTRES, _FEW_SHORT_CENTRES, _FEW_COLUMNS = 4, 8, 4  # measured sooner than filtered
_UNFILTERED = filtered.Packed(
    centres=np.empty((0, 0)),
    order=np.empty(0, np.int32),
    slots=np.empty(0, np.uint32),
    panels=np.empty((0, 0, 0), np.uint32),
    bias=np.empty((0, 0), np.float32),
    factor=0.0,
    origin=np.empty(0, np.float32),
    slack=np.empty(0, np.float32),
    element=np.empty(0),
)


class Codebook:
    """Centres, ready to be searched. Answers are exact; ties go to the lowest number.

    Distances are squared for the Euclidean metric. For the Hamming metric, centres and rows are
    bits packed in uint8, and a distance is a number of bits.
    """

    def __init__(self, centres: Array, metric: Metric = "euclidean") -> None:
        self.metric = metric
        _check_metric(metric)
        centres = as_packed_bits(np.asarray(centres)) if metric == "hamming" else centres
        self.centres = np.array(centres, np.uint8 if metric == "hamming" else np.float64, order="C")
        if self.centres.ndim != 2 or not self.centres.size or not np.isfinite(self.centres).all():
            raise BovwError("centres must be a matrix of finite numbers, one centre a row")
        self.order = np.arange(len(self.centres), dtype=np.int32)
        self._origin: Array | None = None
        self._packed: dict[str, filtered.Packed] = {}

    def nearest(self, rows: Array, count: int = 1, n_jobs: int | None = 1) -> tuple[Array, Array]:
        """The numbers of each row's ``count`` nearest centres, and their distances.

        Both are (rows, count), nearest first. Rows must be finite.
        """
        if not 1 <= count <= len(self.centres):
            raise BovwError(f"cannot find {count} nearest among {len(self.centres)} centres")
        rows = self.conform(rows)
        labels = np.full((len(rows), count), len(self.centres), np.int32)
        distances = np.full((len(rows), count), np.inf)
        packed = self.packed_for(rows)

        def search(part: slice) -> None:
            scratch = self.scratch_for(rows, count)
            upper = np.zeros((1, len(scratch.limits)), np.float32)
            lower, span = self._bounds_for(rows[part], count, len(scratch.limits))
            drift = np.zeros(lower.shape[1], np.float32)
            bounds = filtered.Bounds(drift[:0], upper, lower, drift, span)
            filtered.assign(rows[part], packed, scratch, labels[part], distances[part], bounds)

        parallel.map_all(search, self.tasks_for(rows, n_jobs), n_jobs)
        if len(rows) and labels.max() >= len(self.centres):
            row = int(labels.max(axis=1).argmax())
            raise BovwError(f"row {row} holds NaN or infinity; drop it or fill it in")
        return labels, distances

    def distances(self, rows: Array, n_jobs: int | None = 1) -> Array:
        """Every row's distance to every centre: (rows, centres)."""
        rows, centres = self.conform(rows), self._exact_centres()
        distances = np.empty((len(rows), len(centres)))
        parallel.map_all(
            lambda part: exact.measure_all(rows[part], centres, distances[part]),
            self.tasks_for(rows, n_jobs),
            n_jobs,
        )
        return distances

    def moved_to(self, centres: Array) -> Codebook:
        """A codebook of other centres in the same layout."""
        moved = Codebook(centres, self.metric)
        moved.order, moved._origin = self.order, self._origin
        return moved

    def __reduce__(self) -> tuple[type, tuple[Array, Metric]]:
        """The layout suits this processor, and must not travel to another."""
        return type(self), (self.centres, self.metric)

    # What follows serves the callers of the kernels: this class and `yinyang.Assignment`.

    def conform(self, rows: Array) -> Array:
        return conformed(rows, self.centres.shape[1], self.metric)

    def panel_width(self, rows: Array) -> int:
        return panels.width_for(_element_for(rows))

    def block_length(self, rows: Array) -> int:
        fitting = min(_SCORE_BYTES // (4 * len(self.centres)), _WORD_BYTES // (2 * rows.shape[1]))
        strides = min(fitting, len(rows) + filtered.STRIDE - 1, 1024) // filtered.STRIDE
        return max(1, strides) * filtered.STRIDE

    def tasks_for(self, rows: Array, n_jobs: int | None) -> list[slice]:
        """Whole blocks of rows: enough work to pay for a thread, little enough to interrupt."""
        cost = len(rows) * (len(self.centres) * (rows.shape[1] + _PAIR_COST) + _ROW_COST)
        workers = parallel.worker_count(n_jobs)
        wanted = max(min(cost // _TASK_COST, 4 * workers), cost // (64 * _TASK_COST))
        if cost > _TASK_COST // 8:
            wanted = -(-max(wanted, 1) // workers) * workers
        block = self.block_length(rows)
        return parallel.spans(len(rows), block * max(1, -(-len(rows) // (block * max(wanted, 1)))))

    def scratch_for(self, rows: Array, count: int) -> filtered.Scratch:
        packed, block = self.packed_for(rows), self.block_length(rows)
        (n_panels, n_words, width), element = packed.panels.shape, packed.element.dtype
        return filtered.Scratch(
            words=np.zeros((block, n_words * 4 // element.itemsize), element),
            scores=panels.aligned((n_panels, block, width), np.float32),
            minima=np.full((n_panels, block), np.inf, np.float32),
            lowest=np.empty((count, block), np.float32),
            norms=np.zeros(block, np.float32),
            factors=np.zeros(block, np.float32),
            slacks=np.zeros(block, np.float32),
            limits=np.zeros(block, np.float32),
            flags=np.empty(block // filtered.STRIDE, np.int64),
            chosen=np.empty(block + panels.TILE, np.uint32),
            active=np.empty(block, np.uint32),
            former=np.empty(block, np.uint32),
            is_active=np.empty((max(n_panels, 1), block // filtered.STRIDE), np.int64),
        )

    def packed_for(self, rows: Array) -> filtered.Packed:
        element = _element_for(rows)
        if element not in self._packed:
            self._packed[element] = self._pack(element)
        return self._packed[element]

    def _bounds_for(self, rows: Array, count: int, block: int) -> tuple[Array, int]:
        """Which groups to search, as `filtered.Bounds` has it, and the panels in a group."""
        return np.zeros((1, 1, block), np.float32), len(self.packed_for(rows).panels)

    def _exact_centres(self) -> Array:
        if self.metric == "hamming":
            return panels.padded(self.centres, np.uint8).view(np.uint32)
        return self.centres

    def _pack(self, element: str) -> filtered.Packed:
        centres = self._exact_centres()
        few = _FEW_SHORT_CENTRES if centres.shape[1] <= _FEW_COLUMNS else _FEW_CENTRES
        if len(centres) <= few:
            return _UNFILTERED._replace(centres=centres, element=np.empty(0, element))
        if self._origin is None:
            # A median, so that one far centre does not cost all the others their precision.
            sample = np.sort(centres[:: -(-len(centres) // _ORIGIN_SAMPLE)], axis=0)
            self._origin = sample[len(sample) // 2].clip(-1e38, 1e38).astype(np.float32)
        if self.metric == "hamming":
            rounded, bias, factor, slack = centres, np.zeros(len(centres)), 1.0, (0.0, 0.0, 0.0)
        else:
            rounded, bias, factor, slack = _round(centres, self._origin, element)
        slots = np.empty(len(centres), np.uint32)
        slots[self.order] = np.arange(len(centres))
        layout, slot_bias = panels.lay_out(rounded, bias, panels.width_for(element), slots)
        return filtered.Packed(
            centres=centres,
            order=self.order,
            slots=slots,
            panels=layout,
            bias=slot_bias,
            factor=factor,
            origin=self._origin,
            slack=np.array(slack, np.float32),
            element=np.empty(0, rounded.dtype if element == "float32" else element),
        )


def conformed(rows: Array, n_columns: int, metric: Metric) -> Array:
    """Rows as the kernels take them: contiguous bytes, floats, or bits in 32-bit words."""
    if rows.ndim != 2 or rows.shape[1] != n_columns:
        raise BovwError(f"rows of shape {rows.shape} need {n_columns} columns")
    _check_metric(metric)
    if metric == "hamming":
        if rows.dtype != np.uint8:
            raise BovwError(f"Hamming distance needs bits packed in uint8, not {rows.dtype}")
        return read_only(panels.padded(rows, np.uint8).view(np.uint32))
    is_native = rows.dtype in (np.uint8, np.float32)
    return read_only(np.ascontiguousarray(rows, None if is_native else np.float64))


def as_packed_bits(rows: Array) -> Array:
    is_whole = rows.dtype.kind in "iu"
    require(
        rows.dtype == np.uint8
        or (is_whole and rows.min(initial=0) >= 0 and rows.max(initial=0) < 256),
        f"metric='hamming' takes bits packed in bytes, as numpy.packbits gives, not {rows.dtype}; "
        "for categories, use KMedoids",
    )
    return rows.astype(np.uint8, copy=False)


def _check_metric(metric: str) -> None:
    require(
        metric in ("euclidean", "hamming"),
        f"centres are searched by 'euclidean' or 'hamming' distance, not {metric!r}; "
        "for the cosine, scale rows and centres to unit length, or else use pairwise_distances",
    )


def _round(
    centres: Array, origin: Array, element: str
) -> tuple[Array, Array, float, tuple[float, float, float]]:
    """Centres in the filter's precision, with the bias, factor and slack of their scores."""
    offsets = centres - origin
    squares = np.einsum("ij,ij->i", offsets, offsets)
    relative = 2 * (centres.shape[1] + 8) * _UNIT_ROUNDOFF
    underflow = 1e-36 * centres.shape[1]
    if not (squares.max() < filtered.SAFE_SQUARE and relative < 0.1):
        return np.zeros_like(centres, element), np.zeros(len(centres)), 0.0, (np.inf, 0, 0)
    bias = squares * (1 - relative)
    if element == "float32" and _suits_shorts(offsets.shape, squares):
        longest, rounding = np.sqrt(squares.max()), 0.51 * np.sqrt(centres.shape[1])
        unit = longest / panels.ROUNDED_NORM
        rounded = np.rint(np.multiply(offsets, 1 / unit, out=offsets), out=offsets)
        error = 4.1 * rounding * unit  # of a product, for a row of length 1: from both roundings
        slack = error * panels.FAINTEST, error, relative
        return rounded.astype(np.int16), bias, -2 * unit, slack
    if element == "float32":
        return offsets.astype(np.float32), bias, -2.0, (underflow, 0.0, relative)

    rounded, unit = panels.rounded_for_bytes(offsets, np.int8 if element == "uint8" else np.int16)
    offsets -= rounded * unit
    rounding = np.sqrt(np.einsum("ij,ij->i", offsets, offsets).max())
    # Bytes are multiplied as they are, so the origin's share of each product moves to the bias.
    shift = 2 * unit * np.einsum("ij,j->i", rounded, origin.astype(np.float64))
    absolute = underflow + 8 * _UNIT_ROUNDOFF * np.abs(shift).max()
    return rounded, bias + shift, -2 * unit, (absolute, 2.001 * rounding, relative)


def _suits_shorts(shape: tuple[int, ...], squares: Array) -> bool:
    """16 bits multiply twice as fast as floats, but only centres of one size can share a unit."""
    is_large = _SHORT_COLUMNS[0] <= shape[1] <= _SHORT_COLUMNS[1] and shape[0] > _SHORT_CENTRES
    return is_large and 1e-12 < squares.max() <= 16 * np.median(squares)


def _element_for(rows: Array) -> str:
    if rows.dtype == np.uint8:
        return panels.byte_element()
    return "uint32" if rows.dtype == np.uint32 else "float32"
