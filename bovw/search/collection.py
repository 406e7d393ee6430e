"""The images that an index holds, and how they differ from what is on disk now."""

import os
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from bovw import parallel
from bovw.errors import BovwWarning, require
from bovw.io.identity import fingerprint, stamp
from bovw.io.images import PathLike
from bovw.schema import Array

_PROBES = 8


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

    def only(self, positions: list[int]) -> Self:
        """The same plan, with fewer images to extract."""
        return self._replace(
            pending=[self.pending[position] for position in positions],
            is_replacement=[self.is_replacement[position] for position in positions],
        )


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

    def plan(
        self, images: Sequence[Any], n_jobs: int | None, roots: Sequence[PathLike] = ()
    ) -> Plan:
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
        missing = {name: number for name, number in number_of.items() if not stamps[name]}
        if offline := _offline(missing, is_kept, roots):
            message = (
                f"{len(offline):,} indexed images are out of reach, such as {names[offline[0]]}"
            )
            warnings.warn(f"{message}; they stay until a --rebuild", BovwWarning, stacklevel=3)
            is_kept[offline] = True
        kept = [names[number] for number in np.flatnonzero(is_kept)]
        return Plan(
            type(self)(kept, identities[is_kept], self.shapes[is_kept]),
            np.where(is_kept, is_kept.cumsum() - 1, -1),
            list(given.values()),
            [key in number_of for key in given],
            n_moved,
        )

    def moved_with(self, before: str, now: str) -> Self:
        """The collection once its index has gone to another folder, with each tree or without."""
        trees, names = defaultdict(list), list(self.names)
        for number, name in enumerate(names):
            with suppress(ValueError):  # it has no file, or is on another drive
                way = Path(os.path.relpath(name, before))
                top = way.parent.parts[: way.parts.count("..") + 1]
                trees[top].append((number, os.path.normpath(now / way)))
        for members in trees.values():
            probes = members[:: len(members) // _PROBES + 1]
            came = sum(self._is_at(number, name) for number, name in probes)
            if came and came >= sum(self._is_at(number, names[number]) for number, _ in probes):
                for number, name in members:
                    names[number] = name
        return self._replace(names=names)

    def _is_at(self, number: int, name: str) -> bool:
        known_stamp, known_print = self.identities[number].tolist()
        return stamp(name) == known_stamp or fingerprint(name) == known_print

    def check(self) -> None:
        found: list[Any] = [(array.dtype, array.shape) for array in (self.identities, self.shapes)]
        wanted = [(np.uint64, (len(self.names), 2)), (np.int32, (len(self.names), 3))]
        is_sound = found == wanted and (self.shapes >= (1, 1, 0)).all()
        require(is_sound, "its list of images is malformed")


def _offline(missing: dict[str, int], has_moved: Array, roots: Sequence[PathLike]) -> list[int]:
    """The missing files that were not deleted: they lie on an unplugged drive, or are refused."""
    offline, by_folder = [], defaultdict(list)
    searched = {Path(root).resolve() for root in roots}
    for name, number in missing.items():
        try:
            Path(name).stat()
        except (FileNotFoundError, NotADirectoryError):
            lost = [folder for folder in Path(name).parents if not os.path.exists(folder)]  # noqa: PTH110
            if lost and searched and searched.isdisjoint(Path(name).parents):
                by_folder[lost[-1]].append(number)
        except OSError:
            offline.append(number)
    # A folder of which something has turned up elsewhere was renamed.
    return offline + [n for each in by_folder.values() if not has_moved[each].any() for n in each]


def name_of(image: object) -> str:
    """One name for a file however it was reached, short of following a link to the file itself."""
    if not isinstance(image, str | os.PathLike):
        return ""
    folder, name = os.path.split(image)
    return str(Path(folder).resolve() / name)
