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
    numbers: Array  # each earlier image's number in `kept`, or -1
    pending: list[Any]  # images to extract
    is_replacement: list[bool]  # for each of those: was its path in the index?
    n_moved: int

    @property
    def is_repeatable(self) -> bool:
        """Whether all the images that stay could be extracted again."""
        return all(map(os.path.isfile, self.kept.names))

    def n_kept_of(self, first: int) -> int:
        return int((self.numbers[:first] >= 0).sum())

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
            removed=max(0, len(self.numbers) - n_kept - n_changed),
            unchanged=n_kept - self.n_moved,
            rebuilt=rebuilt,
        )

    def only(self, positions: list[int]) -> Self:
        """The same plan, with fewer images to extract."""
        return self._replace(
            pending=[self.pending[position] for position in positions],
            is_replacement=[self.is_replacement[position] for position in positions],
        )


def plan_update(
    known: Collection, images: Sequence[Any], n_jobs: int | None, roots: Sequence[PathLike] = ()
) -> Plan:
    """Compare with the files on disk, and with further ``images``. Bytes decide, not dates."""
    number_of = {name: number for number, name in enumerate(known.names) if name}
    pending = {full_name(image) or position: image for position, image in enumerate(images)}
    stamps = {name: stamp(name) for name in (*number_of, *pending) if isinstance(name, str)}
    spellings: dict[tuple[str, int], str] = {}
    for name, mark in stamps.items():  # a disk that ignores case has many names for a file
        if mark and spellings.setdefault((folded(name), mark), name) != name:
            pending.pop(name, None)
    fingerprints = _fingerprints(known, number_of, stamps, n_jobs)

    names, identities = list(known.names), known.identities.copy()
    is_kept, orphans = np.ones(len(names), bool), defaultdict(list)
    for name, number in number_of.items():
        before = int(identities[number, 1])
        if before and fingerprints.get(name) == before:
            identities[number, 0] = stamps[name]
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
            names[number], identities[number, 0], is_kept[number] = name, stamps[name], True
            del pending[name]
            n_moved += 1

    missing = {name: number for name, number in number_of.items() if not stamps[name]}
    is_kept[_offline(missing, is_kept, roots)] = True
    kept_names = [names[number] for number in np.flatnonzero(is_kept)]
    return Plan(
        Collection(kept_names, identities[is_kept], known.shapes[is_kept]),
        np.where(is_kept, is_kept.cumsum() - 1, -1),
        list(pending.values()),
        [key in number_of for key in pending],
        n_moved,
    )


def _fingerprints(
    known: Collection, number_of: dict[str, int], stamps: dict[str, int], n_jobs: int | None
) -> dict[str, int]:
    """Of the files that exist, if there is any to compare with. Only touched files are read."""
    found = {}
    for name, number in number_of.items():
        known_stamp, known_fingerprint = known.identities[number].tolist()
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
