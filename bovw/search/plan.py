"""How the images of an index differ from what is on disk now."""

import os
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from bovw._core.errors import BovwWarning
from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw.io.identity import fingerprint, folded, full_name, stamp
from bovw.io.images import PathLike
from bovw.search.collection import Collection

_OUTGROWN = 3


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

    kept: Collection
    is_kept: Array  # for each earlier image
    pending: list[Any]  # images to extract
    keys: list[str]  # for each of those
    is_replacement: list[bool]  # likewise: was its path or its key in the index?
    n_moved: int

    @property
    def is_repeatable(self) -> bool:
        """Whether all the images that stay could be extracted again."""
        return all(name and stamp(name) for name in self.kept.names)

    def n_kept_of(self, first: int) -> int:
        return int(self.is_kept[:first].sum())

    def outgrows(self, n_founders: int) -> bool:
        """Whether the images that the vocabulary was learned from become too small a part."""
        total = len(self.kept.names) + len(self.pending)
        return bool(self.pending) and total > _OUTGROWN * self.n_kept_of(n_founders)

    def changes(self, *, rebuilt: bool) -> Changes:
        n_kept, n_changed = len(self.kept.names), sum(self.is_replacement)
        return Changes(
            added=len(self.pending) - n_changed,
            changed=n_changed,
            moved=self.n_moved,
            removed=max(0, len(self.is_kept) - n_kept - n_changed),
            unchanged=n_kept - self.n_moved,
            rebuilt=rebuilt,
        )

    def only(self, positions: list[int]) -> Self:
        """The same plan, with fewer images to extract."""
        return self._replace(
            pending=[self.pending[position] for position in positions],
            keys=[self.keys[position] for position in positions],
            is_replacement=[self.is_replacement[position] for position in positions],
        )


def plan_update(
    known: Collection,
    images: Sequence[Any],
    n_jobs: int | None,
    roots: Sequence[PathLike] | None = (),
    keys: Sequence[str] = (),
) -> Plan:
    """Compare with the files on disk, and with further ``images``. Bytes decide, not dates.

    With ``roots`` as None, no other file is looked at. An image replaces any that has its key.
    """
    given = [full_name(image) or position for position, image in enumerate(images)]
    pending, key_of = dict(zip(given, images, strict=True)), dict(zip(given, keys, strict=False))
    number_of = {
        name: number
        for number, name in enumerate(known.names)
        if name and (roots is not None or name in pending)
    }
    stamps = {name: stamp(name) for name in (*number_of, *pending) if isinstance(name, str)}
    new = [name for name in pending if isinstance(name, str) and name not in number_of]
    spellings = {mark: name for name, mark in reversed(stamps.items()) if mark}
    for name in new:  # a disk that ignores case has many names for a file
        if (first := spellings.get(stamps[name], name)) != name and folded(first) == folded(name):
            del pending[name]
    fingerprints = _fingerprints(known, number_of, stamps, n_jobs)

    names, kept_keys, marks = list(known.names), list(known.keys), known.identities.copy()
    taken, orphans = set(keys) - {""}, defaultdict(list)
    is_kept = np.ones(len(names), bool)
    if taken:
        is_kept[:] = [key not in taken for key in known.keys]
        taken = taken.intersection(known.keys)
    for name, number in number_of.items():
        before = marks.item(number, 1)
        if not is_kept[number] and key_of.get(name) != kept_keys[number]:
            continue
        kept_keys[number] = key_of[name] = key_of.get(name) or kept_keys[number]
        if before and fingerprints.get(name) == before:
            marks[number, 0], is_kept[number] = stamps[name], True
            pending.pop(name, None)
        else:
            is_kept[number] = False
            orphans[before].append(number)
            if stamps[name]:
                pending.setdefault(name, name)

    n_moved = 0
    for name in [key for key in pending if isinstance(key, str) and fingerprints.get(key)]:
        if earlier := orphans.get(fingerprints[name]):
            number = earlier.pop(0)
            names[number], marks[number, 0], is_kept[number] = name, stamps[name], True
            del pending[name]
            n_moved += 1

    missing = {name: number for name, number in number_of.items() if not stamps[name]}
    is_kept[_offline(missing, is_kept, roots or ())] = True
    return Plan(
        Collection.of(names, kept_keys, marks, known.shapes).take(np.flatnonzero(is_kept)),
        is_kept,
        list(pending.values()),
        [key_of.get(name, "") for name in pending],
        [name in number_of or key_of.get(name) in taken for name in pending],
        n_moved,
    )


def _fingerprints(
    known: Collection, number_of: dict[str, int], stamps: dict[str, int], n_jobs: int | None
) -> dict[str, int]:
    """Of the files that exist, if there is any to compare with. Only touched files are read."""
    found, identities = {}, known.identities[list(number_of.values())].tolist()
    for name, (known_stamp, known_fingerprint) in zip(number_of, identities, strict=True):
        if stamps[name] == known_stamp != 0:
            found[name] = known_fingerprint
    touched = [name for name, now in stamps.items() if number_of and now and name not in found]
    return found | dict(zip(touched, parallel.map_all(fingerprint, touched, n_jobs), strict=True))


def _offline(missing: dict[str, int], is_found: Array, roots: Sequence[PathLike]) -> list[int]:
    """The missing files that were not deleted: they lie on an unplugged drive, or are refused."""
    offline, by_folder = [], defaultdict(list)
    searched = {Path(root).resolve() for root in roots}
    for name in missing:
        try:
            Path(name).stat()
        except FileNotFoundError, NotADirectoryError:
            folders = Path(name).parents
            if searched and searched.isdisjoint(folders) and (lost := [*filter(_is_bare, folders)]):
                by_folder[lost[-1]].append(name)
        except OSError:
            offline.append(name)
    for names in by_folder.values():  # one of which something has turned up elsewhere was renamed
        offline += [] if any(is_found[missing[name]] for name in names) else names
    if offline:
        message = f"{len(offline):,} indexed images are out of reach, such as {offline[0]}"
        warnings.warn(f"{message}; they stay until a --rebuild", BovwWarning, stacklevel=4)
    return [missing[name] for name in offline]


def _is_bare(folder: Path) -> bool:
    """Whether a folder is missing or, as a mount point with no drive is, empty."""
    try:
        with os.scandir(folder) as entries:
            return next(entries, None) is None
    except OSError as error:
        return isinstance(error, FileNotFoundError)
