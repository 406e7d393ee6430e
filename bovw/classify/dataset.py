"""Labelled images, as lists or as folders, in the parts that they came in."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bovw._core.errors import BovwWarning, require
from bovw._core.schema import Array
from bovw.io.folders import list_images
from bovw.io.identity import is_path
from bovw.io.image_set import ImageSet
from bovw.io.labels import list_labeled_images
from bovw.io.splits import Role, find_parts

type MakeImageSet = Callable[[Any], ImageSet]


class Labeled(NamedTuple):
    images: ImageSet
    labels: Array
    source: str  # for messages
    role: Role | None = None  # if it is one part of a set

    def spelled_as(self, classes: Iterable[object]) -> Labeled:
        """With labels spelled as a model spells them. A class that it never saw is reported."""
        known = set(map(str, classes))
        by_case = {name.casefold(): name for name in sorted(known)}
        truth = [n if n in known else by_case.get(n.casefold(), n) for n in map(str, self.labels)]
        problem = f"{self.source} has none of the model's classes, such as '{min(known)}'"
        require(known & set(truth), problem)
        if unknown := sorted(set(truth) - known):
            message = f"the model has no class {', '.join(unknown)}; those images count as mistakes"
            warnings.warn(message, BovwWarning, stacklevel=3)
        return self._replace(labels=np.array(truth))


def read_parts(images: Any, labels: Any, image_set: MakeImageSet) -> list[Labeled]:
    """A list with its labels, or a folder with any table of them: whole, or in its parts.

    Parts come in the order train, validation, test.
    """
    if not is_path(images):
        found = image_set(images)
        require(np.shape(labels) == (len(found),), f"{len(found)} images need as many labels")
        return [Labeled(found, np.asarray(labels), "the list")]
    require(
        labels is None or is_path(labels), "with a folder, labels come from a table; or give a list"
    )
    paths, names = list_labeled_images(images, labels)

    def labeled(rows: Sequence[int], source: object, role: Role | None) -> Labeled:
        return Labeled(
            image_set([paths[i] for i in rows]), np.array(names)[rows], str(source), role
        )

    parts, divided = find_parts(Path(images), list_images(images)), []
    for role in ("train", "validation", "test"):
        folders = [part.folder for part in parts if part.role == role]
        starts = tuple(f"{folder}{os.sep}" for folder in folders)
        if rows := [i for i, path in enumerate(paths) if str(path).startswith(starts)]:
            divided.append(labeled(rows, " and ".join(map(str, folders)), role))
    return divided or [labeled(range(len(paths)), labels or images, None)]
