"""The minimum cut of a grid of pixels, by the search trees of Boykov and Kolmogorov (2004)."""

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import helper, kernel

STEPS = (0, 1), (1, 0), (1, 1), (1, -1)  # down and across; direction d + 4 is d reversed

_TERMINAL, _ORPHAN = 8, 9  # in place of the direction of a parent
_FAR = 1 << 30


def minimum_cut(gains: Array, bonds: Array) -> Array:
    """The set of pixels with the most ``gains``, less the ``bonds`` that part it from the rest.

    Both are whole numbers. ``bonds[d, y, x]`` joins a pixel to the one ``STEPS[d]`` on.
    """
    height, width = gains.shape
    offsets = np.array([sign * (y * (width + 2) + x) for sign in (1, -1) for y, x in STEPS])
    excess = np.pad(gains.astype(np.int32), 1).ravel()
    room = np.zeros((len(excess), 8), np.int32)
    _lay_out(np.ascontiguousarray(bonds, np.int32), offsets, room)
    sides, parents = np.sign(excess).astype(np.int8), np.full(len(excess), _TERMINAL, np.int8)
    _maximise_flow(excess, room, offsets, sides, parents, np.zeros((5, len(excess)), np.int32))
    return sides.reshape(height + 2, width + 2)[1:-1, 1:-1] > 0


@kernel
def _lay_out(bonds: Array, offsets: Array, room: Array) -> None:
    _, height, width = bonds.shape
    for y in range(height):
        for x in range(width):
            node = (y + 1) * (width + 2) + x + 1
            for d in range(4):
                if y + STEPS[d][0] < height and 0 <= x + STEPS[d][1] < width:
                    room[node, d] = room[node + offsets[d], d + 4] = bonds[d, y, x]


@kernel
def _maximise_flow(
    excess: Array, room: Array, offsets: Array, sides: Array, parents: Array, work: Array
) -> None:
    """``sides`` is 1 in the source's tree, -1 in the sink's, and 0 in neither."""
    queue, is_queued, orphans, stamps, depths = work[0], work[1], work[2], work[3], work[4]
    size, head, tail, time = len(excess), 0, 0, 0
    for node in range(size):
        if sides[node]:
            for d in range(8):
                if room[node, d] and sides[node + offsets[d]] != sides[node]:
                    queue[tail], is_queued[node], tail = node, 1, tail + 1
                    break
    while head < tail:
        node = int(queue[head % size])
        side, bridge = sides[node], -1
        for d in range(8 if side else 0):
            other = node + offsets[d]
            if not (room[node, d] if side > 0 else room[other, d ^ 4]):
                continue
            if sides[other] == -side:
                bridge = d
                break
            if not sides[other]:
                sides[other], parents[other] = side, d ^ 4
                stamps[other], depths[other] = stamps[node], depths[node] + 1
                if not is_queued[other]:
                    queue[tail % size], is_queued[other], tail = other, 1, tail + 1
        if bridge < 0:
            is_queued[node], head = 0, head + 1
            continue

        start, way = (node, bridge) if side > 0 else (node + offsets[bridge], bridge ^ 4)
        n_orphans, time = _augment(start, way, excess, room, offsets, parents, orphans), time + 1
        while n_orphans:
            orphan, n_orphans = int(orphans[n_orphans - 1]), n_orphans - 1
            if _adopt(orphan, time, room, offsets, sides, parents, stamps, depths):
                continue
            for d in range(8):
                other = orphan + offsets[d]
                if sides[other] and not is_queued[other]:
                    queue[tail % size], is_queued[other], tail = other, 1, tail + 1
                if sides[other] == sides[orphan] and parents[other] == d ^ 4:
                    parents[other], orphans[n_orphans], n_orphans = _ORPHAN, other, n_orphans + 1
            sides[orphan] = 0


@helper
def _augment(
    start: int, way: int, excess: Array, room: Array, offsets: Array, parents: Array, orphans: Array
) -> int:
    """Fill the path over an arc from the source's tree to the sink's, and list its orphans."""
    ends, flow, count = (start, start + offsets[way]), room[start, way], 0
    for end in range(2):
        node = ends[end]
        while parents[node] != _TERMINAL:
            d = int(parents[node])
            flow = min(flow, room[node, d] if end else room[node + offsets[d], d ^ 4])
            node = node + offsets[d]
        flow = min(flow, abs(excess[node]))
    room[start, way] -= flow
    room[ends[1], way ^ 4] += flow
    for end in range(2):
        node, upward = ends[end], flow if end else -flow
        while parents[node] != _TERMINAL:
            d = int(parents[node])
            parent = node + offsets[d]
            room[node, d] -= upward
            room[parent, d ^ 4] += upward
            if not (room[node, d] if end else room[parent, d ^ 4]):
                parents[node], orphans[count], count = _ORPHAN, node, count + 1
            node = parent
        excess[node] += upward
        if not excess[node]:
            parents[node], orphans[count], count = _ORPHAN, node, count + 1
    return count


@helper
def _adopt(
    orphan: int,
    time: int,
    room: Array,
    offsets: Array,
    sides: Array,
    parents: Array,
    stamps: Array,
    depths: Array,
) -> bool:
    """Find the parent nearest to the terminal. A depth that is stamped with ``time`` is sure."""
    side, best, least = sides[orphan], _ORPHAN, _FAR
    for d in range(8):
        other = orphan + offsets[d]
        if sides[other] != side or not (room[other, d ^ 4] if side > 0 else room[orphan, d]):
            continue
        node, depth = other, 0
        while stamps[node] != time and parents[node] < _TERMINAL:
            node, depth = node + offsets[parents[node]], depth + 1
        if parents[node] == _ORPHAN:
            continue
        if stamps[node] != time:
            stamps[node], depths[node] = time, 0
        depth += depths[node]
        if depth < least:
            best, least = d, depth
        while stamps[other] != time:
            stamps[other], depths[other] = time, depth
            other, depth = other + offsets[parents[other]], depth - 1
    if best != _ORPHAN:
        parents[orphan], stamps[orphan], depths[orphan] = best, time, least + 1
    return best != _ORPHAN
