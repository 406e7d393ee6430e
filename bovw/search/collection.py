"""The images that an index holds."""

import json
import os
from collections import defaultdict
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
    keys: list[str]  # the user's own, as JSON; empty where there is none
    identities: Array  # (images, 2) uint64: the file's stamp, and the fingerprint of its bytes
    shapes: Array  # (images, 3) int32: width, height and number of features

    @classmethod
    def of(cls, names: list[str], keys: list[str], identities: Any, shapes: Any) -> Self:
        identities, shapes = np.array(identities, np.uint64), np.array(shapes, np.int32)
        return cls(names, keys, identities.reshape(-1, 2), shapes.reshape(-1, 3))

    @classmethod
    def empty(cls) -> Self:
        return cls.of([], [], [], [])

    def plus(self, other: Self) -> Self:
        arrays = map(np.vstack, zip(self[2:], other[2:], strict=True))
        return self.of(self.names + other.names, self.keys + other.keys, *arrays)

    def take(self, numbers: Array) -> Self:
        """The images with these rising numbers."""
        if len(numbers) == len(self.names):
            return self
        names, keys = ([texts[number] for number in numbers.tolist()] for texts in self[:2])
        return self.of(names, keys, self.identities[numbers], self.shapes[numbers])

    def replaced(self, numbers: Array, others: Self) -> Self:
        """With other names, keys and identities for some of the images."""
        if len(numbers) == len(self.names):
            return others
        names, keys, identities = list(self.names), list(self.keys), self.identities.copy()
        for number, name, key in zip(numbers.tolist(), others.names, others.keys, strict=True):
            names[number], keys[number] = name, key
        identities[numbers] = others.identities
        return self.of(names, keys, identities, self.shapes)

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
        is_sound = (
            found == wanted
            and len(self.keys) == len(self.names)
            and (self.shapes >= (1, 1, 0)).all()
        )
        require(is_sound, "its list of images is malformed")


def spelled_key(key: object) -> str:
    """A user's key as a collection holds it."""
    key = key.item() if isinstance(key, np.generic) else key
    require(isinstance(key, str | int | None), f"a key is text or a whole number, not {key!r}")
    return "" if key is None else json.dumps(key)


def read_key(text: str) -> str | int | None:
    return json.loads(text) if text else None
