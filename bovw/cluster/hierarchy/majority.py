"""Splitting many clusters of bits at once, by k-majority (Grana et al. 2013) from k-means++.

A vocabulary tree has thousands of small splits. In one kernel they take less time than calling
`KMeans` for each would.
"""

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import allocating_kernel, helper, inlined
from bovw._native.simd import count_bits

_ROWS_PER_PART, _ITERATIONS = 128, 4  # of the sample that a split learns from
_ONE, _LOW_BITS = np.uint64(1), np.uint64(0x0001_0001_0001_0001)


@allocating_kernel
def split_all(
    rows: Array,
    members: Array,
    ends: Array,
    firsts: Array,
    seeds: Array,
    centres: Array,
    labels: Array,
    gaps: Array,
) -> None:
    """Split each run of ``members`` among its run of ``centres``. Bits come in fours of uint64.

    ``labels`` and ``gaps`` get each member's centre, and its distance.
    """
    length = rows.shape[1]
    for job in range(len(seeds)):
        own, parts = members[ends[job] : ends[job + 1]], centres[firsts[job] : firsts[job + 1]]
        count, state = min(len(own), min(_ROWS_PER_PART * len(parts), 32_767)), seeds[job]
        sample, nearest = np.empty((count, length), np.uint64), np.empty(count, np.int64)
        for i in range(count):
            nearest[i] = 1 << 20
            for word in range(length):
                sample[i, word] = rows[own[i * len(own) // count], word]
        total = count << 40
        for part in range(len(parts)):
            state = state * 48271 % 2147483647
            left, chosen = state / 2147483647 * total, 0
            while chosen < count - 1 and (left := left - nearest[chosen] ** 2) >= 0:
                chosen += 1
            for word in range(length):
                parts[part, word] = sample[chosen, word]
            total = 0
            for i in range(count):
                nearest[i] = min(nearest[i], _distance(sample, i, parts, part))
                total += nearest[i] ** 2
        votes = np.empty((len(parts), length, 16), np.uint64)
        sizes = np.empty(len(parts), np.uint64)
        for _ in range(_ITERATIONS):
            _move_to_majority(sample, parts, votes, sizes)
        for i in range(len(own)):
            part, gaps[ends[job] + i] = _nearest(rows, own[i], parts)
            labels[ends[job] + i] = firsts[job] + part


@helper
def _move_to_majority(rows: Array, centres: Array, votes: Array, sizes: Array) -> None:
    """A vote counts in one of four 16-bit fields of a word."""
    for part in range(len(centres)):
        sizes[part] = 0
        for word in range(rows.shape[1]):
            for shift in range(16):
                votes[part, word, shift] = 0
    for row in range(len(rows)):
        part = _nearest(rows, row, centres)[0]
        sizes[part] += _ONE
        for word in range(rows.shape[1]):
            bits, tally = rows[row, word], votes[part, word]
            for shift in range(16):
                tally[shift] += bits >> np.uint64(shift) & _LOW_BITS
    for part in range(len(centres)):
        for word in range(rows.shape[1] if sizes[part] else 0):
            # With this added, a field overflows into its top bit if it has a majority.
            lift, bits = (np.uint64(0x7FFF) - (sizes[part] >> _ONE)) * _LOW_BITS, np.uint64(0)
            for shift in range(16):
                bits |= (
                    (votes[part, word, shift] + lift) >> np.uint64(15) & _LOW_BITS
                ) << np.uint64(shift)
            centres[part, word] = bits


@inlined
def _nearest(rows: Array, row: int, centres: Array) -> tuple[int, int]:
    """Of equals, the first."""
    best = 1 << 62
    for centre in range(len(centres)):
        best = min(best, _distance(rows, row, centres, centre) << 32 | centre)
    return best & 0xFFFF_FFFF, best >> 32


@inlined
def _distance(rows: Array, row: int, centres: Array, centre: int) -> int:
    total = np.uint64(0)
    for start in range(rows.shape[1] // 4):  # a fixed length needs no loop
        for word in range(4):
            at = np.uint64(4 * start + word)
            total += count_bits(rows[np.uint64(row), at] ^ centres[np.uint64(centre), at])
    return int(np.int64(total))
