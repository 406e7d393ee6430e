"""An assignment whose rows lie on the workers of a cluster. An iteration moves only sums."""

import zlib
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from bovw._core.errors import BovwError
from bovw._core.schema import Array
from bovw._runtime import mapped, remote
from bovw.cluster.kmeans.sums import ClusterSums
from bovw.cluster.kmeans.yinyang import Assignment
from bovw.cluster.points import Points
from bovw.neighbors.codebook import Codebook

_MOST_SHARD_BYTES = 1 << 28


class _Shard:
    """Some rows on a worker. Its answers depend on the centres alone, so Dask may remake it."""

    def __init__(self, points: Points) -> None:
        self.points = points
        self._assignment: Assignment | None = None

    def __reduce__(self) -> tuple[type, tuple[Points]]:
        return _Shard, (self.points,)

    def __sizeof__(self) -> int:
        return self.points.rows.nbytes

    def at(self, centres: Array) -> Assignment:
        if self._assignment is None:
            self._assignment = Assignment(self.points, centres)
        self._assignment.move_to(centres)
        return self._assignment


def _load(points: Points, place: mapped.Place | None, checksum: int) -> _Shard:
    if place is None:
        return _Shard(points)
    with suppress(OSError, ValueError):
        if _checksum(rows := place.copy()) == checksum:
            return _Shard(replace(points, rows=rows))
    raise BovwError(f"a worker has another {place.path}, or none; give all workers the same file")


def _checksum(rows: Array) -> int:
    return zlib.crc32(rows.data)


def _sums(shard: _Shard, centres: Array) -> tuple[ClusterSums, float, int]:
    assignment = shard.at(centres)
    # A copy, for the tally will move on. A checksum tells of changed labels even in a new shard.
    return (
        ClusterSums.joined([assignment.tally]),
        assignment.error,
        zlib.crc32(assignment.labels.data),
    )


def _rows(shard: _Shard, centres: Array) -> tuple[Array, Array]:
    assignment = shard.at(centres)
    return assignment.labels.copy(), assignment.distances.copy()


class ShardedAssignment(Assignment):
    """Labels and distances come back only when asked for: to refine, to refill, and at the end."""

    def __init__(self, points: Points, centres: Array) -> None:
        self.points, workers = points, remote.workers()
        count = len(workers) * -(-points.rows.nbytes // (len(workers) * _MOST_SHARD_BYTES))
        edges = np.unique(np.linspace(0, len(points), count + 1).astype(int)).tolist()
        self._shards = []
        for number, part in enumerate(points.take(slice(*pair)) for pair in pairwise(edges)):
            place = mapped.place_of(part.rows)
            checksum = _checksum(part.rows) if place else 0
            sent = replace(part, rows=np.array(part.rows[:0])) if place else part
            worker = workers[number % len(workers)]
            self._shards.append((remote.submit(_load, sent, place, checksum, near=worker), worker))
        self._fetched: list[Array] = []
        self._checksums: tuple[int, ...] = ()
        self._move(centres)

    @property
    def error(self) -> float:
        return self._error

    @property
    def labels(self) -> Array:  # type: ignore[override]
        return self._gathered()[0]

    @property
    def distances(self) -> Array:
        return self._gathered()[1]

    def move_to(self, centres: Array) -> int:
        """1 if any label changes, else 0."""
        return 0 if np.array_equal(centres, self.centres) else self._move(centres)

    def _move(self, centres: Array) -> int:
        self._codebook, self._fetched = Codebook(centres, self.points.metric), []
        before = self._checksums
        tallies, errors, self._checksums = zip(*self._ask(_sums), strict=True)
        self.tally, self._error = ClusterSums.joined(tallies), sum(errors)
        return int(self._checksums != before)

    def _gathered(self) -> list[Array]:
        if not self._fetched:
            self._fetched = list(map(np.concatenate, zip(*self._ask(_rows), strict=True)))
        return self._fetched

    def _ask(self, question: Any) -> list[Any]:
        futures = [
            remote.submit(question, shard, self.centres, near=w) for shard, w in self._shards
        ]
        return list(map(remote.result, futures))
