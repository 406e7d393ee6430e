"""A tree of bytes or bits, laid out so that one instruction meets 16 children of a branch.

It finds what `Tree.nearest` finds, in whole numbers, several times as fast. Only in a beam of
several nodes does a tie go another way: to the child of the nearer branch.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from bovw._core.schema import Array
from bovw._native.jit import allocating_kernel, read_only
from bovw._native.simd import I32, I64, call, load, prefetch, splat, store, unpack
from bovw._runtime import parallel
from bovw.neighbors import panels
from bovw.neighbors.codebook import conformed
from bovw.neighbors.tree import Tree

MAX_COLUMNS = 4096  # no distance then comes near _FAR

_LANES = 16
_INTS = ir.VectorType(I32, _LANES)
_AT_ONCE = 3  # panels of bytes, whose sums would otherwise each wait for the last
_FAR = 1 << 30
_PACKED_AT_ONCE = 64  # panels, whose copies stay in the cache
_TASK_ROWS, _BLOCK = 2048, 32


class PackedTree:
    """The children of each branch fill one or more *panels* of 16 slots."""

    def __init__(self, tree: Tree) -> None:
        self._tree, sizes = tree, np.diff(tree.starts)
        self._element = "uint32" if tree.metric == "hamming" else panels.byte_element()
        self._firsts = np.append(0, np.cumsum(-(-sizes // _LANES))).astype(np.int32)
        self._widest = int(np.diff(self._firsts).max())
        offsets = np.repeat(self._firsts[:-1] * _LANES - tree.starts[:-1], sizes)
        slots = offsets + np.arange(len(tree.children))
        self._nodes = np.zeros((self._firsts[-1] + _AT_ONCE) * _LANES, np.int32)
        self._nodes[slots] = tree.children

        centres, self._bias = tree.centres, np.full(len(self._nodes), _FAR, np.int32)
        if tree.metric == "hamming":
            self._bias[slots] = 0
        else:
            squares = np.einsum("ij,ij->i", centres, centres, dtype=np.int32)
            self._bias[slots] = squares[tree.children]
        # VNNI multiplies unsigned bytes by signed ones, so centres are moved down by 128.
        centres = centres ^ np.uint8(128) if self._element == "uint8" else centres
        nodes = self._nodes.reshape(-1, _LANES)
        n_words = self._words(centres[:1]).view(np.uint32).shape[1]
        self._panels = panels.aligned((len(nodes), n_words, _LANES), np.uint32)
        for part in parallel.spans(len(nodes), _PACKED_AT_ONCE):
            words = self._words(centres.take(nodes[part].ravel(), axis=0)).view(np.uint32)
            self._panels[part] = words.reshape(-1, _LANES, n_words).transpose(0, 2, 1)

    @staticmethod
    def takes(tree: Tree, rows: Array) -> bool:
        return rows.dtype == tree.centres.dtype == np.uint8 and rows.shape[-1] <= MAX_COLUMNS

    def nearest(self, rows: Array, count: int = 1, n_jobs: int | None = 1) -> tuple[Array, Array]:
        """The leaves that a beam of ``count`` nodes ends in, nearest first, and their distances."""
        tree, count = self._tree, min(count, self._tree.n_leaves)
        words = read_only(self._words(rows))
        labels, distances = np.empty((len(rows), count), np.int32), np.empty((len(rows), count))
        bias, nodes = self._bias.reshape(-1, _LANES), self._nodes.reshape(-1, _LANES)
        layout = self._panels, bias, nodes, self._firsts, tree.n_leaves, self._widest
        parallel.map_all(
            lambda part: _descend(words[part], *layout, labels[part], distances[part]),
            parallel.spans(len(rows), _TASK_ROWS),
            n_jobs,
        )
        return labels, distances

    def __reduce__(self) -> tuple[type, tuple[Tree]]:
        """The layout suits this processor, and must not travel to another."""
        return type(self), (self._tree,)

    def _words(self, rows: Array) -> Array:
        rows = conformed(rows, self._tree.centres.shape[1], self._tree.metric)
        return panels.padded(rows, self._element)


@intrinsic
def _score(_: Any, row: Any, table: Any, bias: Any, panel: Any, scores: Any, entry: Any) -> Any:
    """Score some panels from ``panel`` on, short of the row's own part. Returns how many."""
    element = str(row.dtype)
    count = 1 if element == "uint32" else _AT_ONCE

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        row, table, bias, panel, scores, entry = unpack(context, b, signature, args)
        length = b.extract_value(table.shape, 1)
        totals = {
            b.add(panel, I64(i)): cgutils.alloca_once_value(b, _INTS(None)) for i in range(count)
        }
        with cgutils.for_range(b, length) as word:
            x = splat(b, load(b, row, word.index, I32), _LANES)
            for each, total in totals.items():
                place = b.mul(b.add(b.mul(each, length), word.index), I64(_LANES))
                centres = load(b, table, place, _INTS)
                b.store(panels.accumulate(b, element, b.load(total), x, centres), total)
        for i, (each, total) in enumerate(totals.items()):
            product = b.mul(b.load(total), _INTS([1 if element == "uint32" else -2] * _LANES))
            own = load(b, bias, b.mul(each, I64(_LANES)), _INTS)
            store(b, scores, b.mul(b.add(entry, I64(i)), I64(_LANES)), b.add(own, product))
        return I64(count)

    return types.int64(row, table, bias, panel, scores, entry), emit


@intrinsic
def _take_lowest(_: Any, scores: Any, n_entries: Any) -> Any:
    """The place and the value of the first of the lowest scores, which is then struck out."""
    result = types.UniTuple(types.int32, 2)

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        scores, n_entries = unpack(context, b, signature, args)
        struck, lanes = _INTS([2**31 - 1] * _LANES), _INTS(list(range(_LANES)))
        low, where = (cgutils.alloca_once_value(b, each) for each in (struck, lanes))
        with cgutils.for_range(b, n_entries) as entry:
            start = b.mul(entry.index, I64(_LANES))
            found, places = load(b, scores, start, _INTS), splat(b, b.trunc(start, I32), _LANES)
            is_lower = b.icmp_signed("<", found, b.load(low))
            b.store(b.select(is_lower, b.or_(places, lanes), b.load(where)), where)
            b.store(call(b, "llvm.smin.v16i32", _INTS, found, b.load(low)), low)
        value = call(b, "llvm.vector.reduce.smin.v16i32", I32, b.load(low))
        is_lowest = b.icmp_signed("==", b.load(low), splat(b, value, _LANES))
        places = b.select(is_lowest, b.load(where), struck)
        place = call(b, "llvm.vector.reduce.smin.v16i32", I32, places)
        # A whole vector is stored, since one that is loaded over a narrower store has to wait.
        start = b.zext(b.and_(place, I32(-_LANES)), I64)
        is_it = b.icmp_signed("==", lanes, splat(b, b.and_(place, I32(_LANES - 1)), _LANES))
        store(b, scores, start, b.select(is_it, struck, load(b, scores, start, _INTS)))
        return context.make_tuple(b, result, [place, value])

    return result(scores, n_entries), emit


@allocating_kernel
def _descend(
    rows: Array,
    table: Array,
    bias: Array,
    nodes: Array,
    firsts: Array,
    n_leaves: int,
    widest: int,
    labels: Array,
    distances: Array,
) -> None:
    """A level at a time for a block of rows, so that no row waits for its own last step."""
    width = labels.shape[1]
    scores = np.empty((width * widest + _AT_ONCE) * _LANES, np.int32)
    candidates, sizes = np.empty(width * widest, np.int32), np.empty(_BLOCK, np.int32)
    gaps = np.empty((_BLOCK, width), np.int32)
    for start in range(0, len(rows), _BLOCK):
        block, beams = rows[start : start + _BLOCK], labels[start : start + _BLOCK]
        for row in range(len(block)):
            beams[row, 0], sizes[row] = n_leaves, 1
        n_branches = 1
        while n_branches:
            n_branches = 0
            for row in range(len(block)):
                count = size = n_leaves_held = 0
                for rank in range(sizes[row]):
                    branch = beams[row, rank] - n_leaves
                    if branch < 0:  # a leaf that was reached early stays in the running, by itself
                        for lane in range(_LANES):
                            scores[count * _LANES + lane] = _FAR if lane else gaps[row, rank]
                        candidates[count] = ~beams[row, rank]
                        count, n_leaves_held = count + 1, n_leaves_held + 1
                        continue
                    n_scored = count
                    for panel in range(firsts[np.uint32(branch)], firsts[np.uint32(branch + 1)]):
                        if n_scored == count:
                            n_scored += _score(block[row], table, bias, panel, scores, count)
                        candidates[count] = panel
                        count += 1
                if n_leaves_held == sizes[row]:
                    continue
                while size < width:
                    place, gap = _take_lowest(scores, count)
                    if gap > _FAR // 2:
                        break
                    panel = candidates[np.uint32(place) // _LANES]
                    node = (
                        ~panel if panel < 0 else nodes[np.uint32(panel), np.uint32(place) % _LANES]
                    )
                    if node >= n_leaves:
                        n_branches, panel = n_branches + 1, firsts[np.uint32(node - n_leaves)]
                        prefetch(table, panel)
                        prefetch(nodes, panel)
                        prefetch(bias, panel)
                    beams[row, size], gaps[row, size] = node, gap
                    size += 1
                sizes[row] = size
        for row in range(len(block)):
            own, shift = np.int32(0), np.int32(256 if rows.itemsize == 1 else 0)
            for column in range(rows.shape[1] if rows.itemsize < 4 else 0):
                own += np.int32(block[row, column]) * (np.int32(block[row, column]) - shift)
            for rank in range(width):
                distances[start + row, rank] = gaps[row, rank] + own
