"""A collection's files, and the verdict on each pair that may be copies."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from bovw._core import progress
from bovw._core.errors import UnreadableImageError
from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw.duplicates.cache import Cache
from bovw.duplicates.candidates import Candidate, find_candidates
from bovw.duplicates.comparison import Verdict, compare, may_line_up
from bovw.duplicates.photo import Photo
from bovw.duplicates.sketch import Sketch
from bovw.io.identity import full_name, stamp
from bovw.io.image_set import ImageSet

_SURE_INLIERS = 40  # a match with fewer is first tried on the previews
_REMEMBERED_PHOTOS = 8


class Survey:
    """Files with the same bytes are one *picture*. Pictures go by number, the oldest first.

    Attributes:
        files: For each picture, the positions of its files among the images, the oldest first.
        sizes: The width and height of each picture.
        fingerprints: Those of their bytes.
        statuses: The bytes and the time of change of each readable file, by position.
    """

    def __init__(self, images: ImageSet, cache: Cache, n_jobs: int | None) -> None:
        self.images, self._cache, self._n_jobs = images, cache, n_jobs
        self._keys = [
            (full_name(each), mark)
            for each, mark in zip(images.items, images.stamps(), strict=True)
        ]
        self._photo = lru_cache(_REMEMBERED_PHOTOS)(lambda position: Photo(images.items[position]))
        known = {}
        for position in images.kept:
            if (content := cache.get(*self._keys[position])) is not None:
                known[position] = Sketch.from_bytes(content)[:2]
        new = images.only(set(images.kept) - known.keys()).unsaved()
        for position, content in new.map(
            partial(_sketched, new), "Reading photos", n_jobs, lambda: "sketch"
        ):
            cache.put(*self._keys[position], value=content)
            known[position] = Sketch.from_bytes(content)[:2]

        files = defaultdict(list)
        self.statuses = {position: _status(Path(images.items[position])) for position in known}

        def seniority(position: int) -> tuple[int, int, Path]:
            path = Path(images.items[position])
            return int(self.statuses[position][1]), len(path.name), path

        for position in sorted(known, key=seniority):
            files[known[position]].append(position)
        self.files = list(files.values())
        self.fingerprints, self.sizes = [each[0] for each in files], [each[1] for each in files]

    def candidates(self, asked: Iterable[int] | None = None) -> list[Candidate]:
        """The pairs that match, with the older picture first."""
        count = len(self.files)
        found = find_candidates(
            self._sketch, count, list(range(count) if asked is None else asked), self._n_jobs
        )
        return sorted(map(_older_first, found), key=lambda each: each[:2])

    def verdicts(self, candidates: list[Candidate]) -> dict[tuple[int, int], Verdict | None]:
        candidates = [each for each in candidates if each.view is not None]
        verdicts = {}
        stage = progress.stage("Comparing likely copies", len(candidates))
        with stage as advance, parallel.serial_blas(), parallel.serial_opencv():
            found = parallel.imap(
                lambda each: self.verdict(
                    *each[:2], each.view, not each.inliers, 0 < each.inliers < _SURE_INLIERS
                ),
                candidates,
                self._n_jobs,
            )
            for candidate, verdict in zip(candidates, found, strict=True):
                verdicts[candidate[:2]] = verdict
                advance()
        return verdicts

    def verdict(
        self, first: int, second: int, view: Array | None, is_plain: bool, is_doubtful: bool = False
    ) -> Verdict | None:
        if view is None:
            return None
        key = self.fingerprints[first], self.fingerprints[second]
        if (content := self._cache.get(*key)) is not None:
            fields = json.loads(content)
            if fields is None:
                return None
            here, there = (box and tuple(box) for box in fields.pop())
            return Verdict(*fields)._replace(boxes=(here, there))
        positions = self.files[first][0], self.files[second][0]
        try:
            with parallel.serial_blas(), parallel.serial_opencv():
                found = None
                if not is_doubtful or may_line_up(self._sketch(first), self._sketch(second), view):
                    one, other = map(self._photo, positions)
                    found = compare(one, other, view, is_plain)
        except UnreadableImageError:  # it has gone since
            return None
        if any(stamp(self.images.items[each]) != self._keys[each][1] for each in positions):
            return None
        self._cache.put(*key, value=json.dumps(found).encode())
        return found

    def _sketch(self, picture: int) -> Sketch:
        return Sketch.from_bytes(self._cache.get(*self._keys[self.files[picture][0]]) or b"")


def each_once(paths: Iterable[Path]) -> list[Path]:
    """Links to one file are one file: whoever removed it as their copy would lose the photo."""
    best: dict[object, Path] = {}
    for path in sorted(paths := list(dict.fromkeys(paths)), key=Path.is_symlink):
        best.setdefault(identity_of(path), path)
    chosen = set(best.values())
    return [path for path in paths if path in chosen]


def identity_of(path: Path) -> object:
    """What all the names of one file share. Some network drives number no file."""
    try:
        status = path.stat()
    except OSError:
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(path.resolve())


def _older_first(found: Candidate) -> Candidate:
    if found.first < found.second:
        return found
    view = None if found.view is None else np.linalg.inv(found.view)
    return found._replace(first=found.second, second=found.first, view=view)


def _sketched(images: ImageSet, position: int) -> bytes:
    return bytes(Sketch.of(images.items[position]))


def _status(path: Path) -> tuple[int, float]:
    try:
        return (status := path.stat()).st_size, status.st_mtime
    except OSError:
        return 0, 0.0
