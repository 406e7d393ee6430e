"""The images that an index holds."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw.io.identity import fingerprint, stamp

_PROBES = 8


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
        known_stamp, known_fingerprint = self.identities[number].tolist()
        return stamp(name) == known_stamp != 0 or fingerprint(name) == known_fingerprint != 0

    def check(self) -> None:
        found: list[Any] = [(array.dtype, array.shape) for array in (self.identities, self.shapes)]
        wanted = [(np.uint64, (len(self.names), 2)), (np.int32, (len(self.names), 3))]
        is_sound = found == wanted and (self.shapes >= (1, 1, 0)).all()
        require(is_sound, "its list of images is malformed")
