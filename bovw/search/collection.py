"""The images that an index holds, and how they differ from what is on disk now."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from bovw import parallel
from bovw.errors import require
from bovw.io.identity import fingerprint, stamp
from bovw.schema import Array

_PROBES = 32


class Changes(NamedTuple):
    """What an update did, in numbers of images."""

    added: int
    changed: int
    moved: int
    removed: int
    unchanged: int
    rebuilt: bool


class Plan(NamedTuple):
    """What an update has to do."""

    kept: "Collection"
    numbers: Array  # each earlier image's number in `kept`, or -1
    pending: list[Any]  # images to extract
    is_replacement: list[bool]  # for each of those: was its path in the index?
    n_moved: int


class Collection(NamedTuple):
    names: list[str]  # absolute paths; empty for an image that was given without a file
    identities: Array  # (images, 2) uint64: the file's stamp, and the fingerprint of its bytes
    shapes: Array  # (images, 3) int32: width, height and number of features

    @classmethod
    def empty(cls) -> Self:
        return cls([], np.empty((0, 2), np.uint64), np.empty((0, 3), np.int32))

    def plus(self, names: list[str], identities: Sequence[Any], shapes: Sequence[Any]) -> Self:
        return type(self)(
            self.names + names,
            np.vstack([self.identities, np.array(identities, np.uint64).reshape(-1, 2)]),
            np.vstack([self.shapes, np.array(shapes, np.int32).reshape(-1, 3)]),
        )

    def plan(self, images: Sequence[Any], n_jobs: int | None) -> Plan:
        """Compare with the files on disk, and with further ``images``. Bytes decide, not dates."""
        number_of = {name: number for number, name in enumerate(self.names) if name}
        given = {name_of(image) or position: image for position, image in enumerate(images)}
        stamps = {
            name: stamp(name) for name in number_of.keys() | given.keys() if isinstance(name, str)
        }
        suspects = [
            name
            for name, now in stamps.items()
            if number_of
            and now
            and (name not in number_of or now != self.identities[number_of[name], 0])
        ]
        prints = dict(zip(suspects, parallel.map_all(fingerprint, suspects, n_jobs), strict=True))

        names, identities = list(self.names), self.identities.copy()
        is_kept, orphans = np.ones(len(names), bool), defaultdict(list)
        for name, number in number_of.items():
            before = int(identities[number, 1])
            if stamps[name] and prints.get(name, before) == before:
                identities[number, 0] = stamps[name]
                given.pop(name, None)
            else:
                is_kept[number] = False
                orphans[before].append(number)
                if stamps[name]:
                    given.setdefault(name, name)

        n_moved = 0
        for key in list(given):
            if isinstance(key, str) and (earlier := orphans.get(prints.get(key, -1))):
                number = earlier.pop(0)
                names[number], identities[number, 0], is_kept[number] = key, stamps[key], True
                del given[key]
                n_moved += 1
        kept = [names[number] for number in np.flatnonzero(is_kept)]
        return Plan(
            type(self)(kept, identities[is_kept], self.shapes[is_kept]),
            np.where(is_kept, is_kept.cumsum() - 1, -1),
            list(given.values()),
            [key in number_of for key in given],
            n_moved,
        )

    def moved_with(self, before: str, now: str) -> Self:
        """The collection once its index has gone from one folder to another, with it or alone."""

        def moved(name: str) -> str:
            try:
                return name and os.path.normpath(Path(now, os.path.relpath(name, before)))
            except ValueError:  # it is on another drive
                return name

        probes = [name for name in self.names[:: len(self.names) // _PROBES + 1] if name]
        stayed, came = (sum(map(os.path.exists, each)) for each in (probes, map(moved, probes)))
        return self._replace(names=list(map(moved, self.names))) if came >= stayed else self

    def check(self) -> None:
        found: list[Any] = [(array.dtype, array.shape) for array in (self.identities, self.shapes)]
        wanted = [(np.uint64, (len(self.names), 2)), (np.int32, (len(self.names), 3))]
        is_sound = found == wanted and (self.shapes >= (1, 1, 0)).all()
        require(is_sound, "its list of images is malformed")


def name_of(image: object) -> str:
    """One name for a file however it was reached, short of following a link to the file itself."""
    if not isinstance(image, str | os.PathLike):
        return ""
    folder, name = os.path.split(image)
    return str(Path(folder).resolve() / name)
