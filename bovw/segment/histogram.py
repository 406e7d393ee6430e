"""Colour histograms: exact counts of a photo's colours, and coarser bins for clustering."""

from typing import NamedTuple

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import helper, kernel, read_only

MAX_BINS = 4096  # never exceeded at four bits a channel

_CELLS = 1 << 18  # colour space is cut into cells of 4 × 4 × 4 colours
_ALL_VISIBLE = np.empty(0, bool)
_NO_COUNTS = np.empty(0, np.uint32)
_u64 = np.uint64


class Histogram(NamedTuple):
    """A histogram with ``shift`` low bits dropped: rows of (pixels, red, green, blue) sums."""

    shift: int
    sums: Array

    @classmethod
    def of(
        cls, colors: Array, counts: Array, sums: Array | None = None, shift: int = 0
    ) -> Histogram:
        """The finest histogram that has few enough bins. Few colours get a bin each."""
        keys, table = np.empty(4 * MAX_BINS, np.int64), np.empty((4 * MAX_BINS, 4), np.int64)
        given = np.empty((0, 4), np.int64) if sums is None else sums
        while not _bin(colors, counts, given, shift, keys, table):
            shift += 1
        used = np.flatnonzero(keys >= 0)
        return cls(shift, table[used[np.argsort(keys[used])]])

    def merged(self, other: Histogram) -> Histogram:
        sums = np.concatenate([self.sums, other.sums])
        colors = (sums[:, 1:] // sums[:, :1]).astype(np.uint8)  # a bin's mean lies inside it
        return Histogram.of(colors, _NO_COUNTS, sums, max(self.shift, other.shift))

    @property
    def means(self) -> Array:
        return self.sums[:, 1:] / self.sums[:, :1]


class ColorCounts:
    """The distinct ``colors`` of rows of pixels, with their ``counts``.

    Only the cells of colour space that occur get a table, so a photo's tables stay in the cache.
    """

    def __init__(self, pixels: Array, visible: Array | None) -> None:
        self._pixels, self._visible = pixels, _ALL_VISIBLE if visible is None else visible
        self._starts = np.zeros(_CELLS, np.uint32)
        room = min(len(pixels), _CELLS) + 1  # memory that is never touched costs nothing
        tables, cells = np.empty(64 * room, np.uint32), np.empty(room, np.uint32)
        self._size = _count(pixels, self._visible, self._starts, tables, cells)
        room = min(len(pixels), self._size) + 1
        colors, counts = np.empty((room, 3), np.uint8), np.empty(room, np.uint32)
        places = np.empty(room, np.uint32)
        found = _list(tables[: self._size], cells, colors, counts, places)
        self.colors, self.counts, self._places = colors[:found], counts[:found], places[:found]

    def binned(self) -> Histogram:
        """A cell is a bin that drops two bits, so the finer histograms need not all be tried."""
        shift = 3 if self._size // 64 - 1 > MAX_BINS else int(len(self.colors) > MAX_BINS)
        return Histogram.of(self.colors, self.counts, shift=shift)

    def paint(self, color_labels: Array, labels: Array) -> None:
        """Fill ``labels`` with the label of each pixel's colour, or -1 for a hidden pixel."""
        table = np.empty(self._size, np.uint8)
        table[self._places] = color_labels
        _paint(self._pixels, self._visible, self._starts, table, labels)


def label_sums(colors: Array, labels: Array, n_labels: int, counts: Array = _NO_COUNTS) -> Array:
    """Each label's (pixels, red, green, blue) sums, taking a colour ``counts`` times or once."""
    sums = np.zeros((n_labels, 4), np.int64)
    _add(read_only(colors), counts, labels, sums)
    return sums


@kernel
def _add(colors: Array, counts: Array, labels: Array, sums: Array) -> None:
    for i in range(len(colors)):
        if labels[i] >= 0:
            label, count = _u64(labels[i]), np.int64(counts[i]) if len(counts) else 1
            sums[label, 0] += count
            for channel in range(3):
                sums[label, channel + 1] += count * np.int64(colors[i, channel])


@helper
def _locate(pixels: Array, i: int) -> tuple[np.uint64, np.uint64]:
    """A pixel's cell, and its place in the cell."""
    r, g, b = np.int64(pixels[i, 0]), np.int64(pixels[i, 1]), np.int64(pixels[i, 2])
    return _u64(r >> 2 << 12 | g >> 2 << 6 | b >> 2), _u64((r & 3) << 4 | (g & 3) << 2 | b & 3)


@kernel
def _count(pixels: Array, visible: Array, starts: Array, tables: Array, cells: Array) -> int:
    size = 64  # the first table is unused, so that a start of 0 means none
    for i in range(len(pixels)):
        if len(visible) and not visible[i]:
            continue
        cell, place = _locate(pixels, i)
        if not starts[cell]:
            starts[cell], cells[size >> 6] = size, cell
            for offset in range(64):
                tables[_u64(size + offset)] = 0
            size += 64
        tables[starts[cell] + place] += np.uint32(1)
    return size


@kernel
def _list(tables: Array, cells: Array, colors: Array, counts: Array, places: Array) -> int:
    found = 0
    for place in range(64, len(tables)):  # with no branch: an empty place is written over
        places[_u64(found)] = place
        found += tables[_u64(place)] != 0
    for i in range(found):
        at = np.int64(places[i])
        cell, counts[i] = np.int64(cells[_u64(at >> 6)]), tables[_u64(at)]
        colors[i, 0] = cell >> 12 << 2 | at >> 4 & 3
        colors[i, 1] = (cell >> 6 & 63) << 2 | at >> 2 & 3
        colors[i, 2] = (cell & 63) << 2 | at & 3
    return found


@kernel
def _paint(pixels: Array, visible: Array, starts: Array, table: Array, labels: Array) -> None:
    for i in range(len(pixels)):
        cell, place = _locate(pixels, i)
        labels[i] = -1 if len(visible) and not visible[i] else table[starts[cell] + place]


@kernel
def _bin(colors: Array, counts: Array, sums: Array, shift: int, keys: Array, table: Array) -> bool:
    """Add colours, by their counts or else their sums, to a hash table; False once it is full."""
    keys.fill(-1)
    used, last = 0, len(keys) - 1
    for i in range(len(colors)):
        r, g, b = np.int64(colors[i, 0]), np.int64(colors[i, 1]), np.int64(colors[i, 2])
        key = r >> shift << 16 | g >> shift << 8 | b >> shift
        slot = _u64(key * 2654435761 >> 18 & last)
        while keys[slot] != key:
            if keys[slot] >= 0:
                slot = _u64(np.int64(slot) + 1 & last)
            elif used == MAX_BINS:
                return False
            else:
                keys[slot], used = key, used + 1
                table[slot, 0] = table[slot, 1] = table[slot, 2] = table[slot, 3] = 0
        count = np.int64(counts[i]) if len(counts) else 0
        for column, term in enumerate((count, count * r, count * g, count * b)):
            table[slot, column] += term if len(counts) else sums[i, column]
    return True
