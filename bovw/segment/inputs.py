"""Telling the photos from the masks and painted copies that go with them, and pairing those up."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw.io.folders import IMAGE_SUFFIXES
from bovw.io.identity import folded, full_name, is_path
from bovw.io.image_set import ImageSet
from bovw.io.images import PathLike, load_picture
from bovw.io.inputs import distinct_stems, name_inputs
from bovw.io.pictures import is_segment

_GLANCE, _MOST_GAP = 64, 4


def stems_of(sources: ImageSet, companions: Sequence[object]) -> dict[Path, Path]:
    """The photos, without any ``companions``, and what their pictures will be called."""
    names = name_inputs(sources)
    if len(names) > 1:  # a shell's *.jpg takes in our pictures; one named on its own is meant
        others = {Path(str(each)).resolve() for each in companions if is_path(each)}
        names = {
            path: name
            for path, name in names.items()
            if not is_segment(path) and not (others and _is_among(path, others))
        }
    problem = f"{sources.name(0)} and the rest are results of an earlier run, masks or strokes"
    require(names, f"{problem}; give photos, and keep masks in a folder of their own")
    return distinct_stems(names)


def _is_among(path: Path, others: set[Path]) -> bool:
    real = Path(full_name(path))
    return not others.isdisjoint([real, *real.parents])


def originals_of(copies: Sequence[PathLike], photos: ImageSet, n_jobs: int | None) -> list[Path]:
    """The photo that each copy was painted on: by its pixels, or if it is a layer by its name."""

    def glance(path: PathLike) -> Array:
        pixels = load_picture(path, 4 * _GLANCE).grey
        return cv2.resize(pixels, (_GLANCE, _GLANCE), interpolation=cv2.INTER_AREA).astype(np.int16)

    wanted, found = np.array(list(map(glance, copies))), []
    positions, gaps = zip(
        *photos.map(
            lambda n: np.quantile(abs(wanted - glance(photos.items[n])), 0.6, axis=(1, 2)),
            "Finding the painted photos",
            n_jobs,
        ),
        strict=True,
    )
    for copy, own in zip(copies, np.transpose(gaps), strict=True):
        name, nearest = folded(Path(copy).stem), own <= min(own.min() + 1, _MOST_GAP)
        options = [photos.items[n] for n in np.array(positions)[nearest][own[nearest].argsort()]]
        starts = (p for p in options or photos.items if name.startswith(folded(p.stem)))
        options = sorted(starts, key=lambda path: -len(path.stem)) or options
        require(options, f"{copy} is a copy of none of the photos; give its photo with them")
        found.append(options[0])
    return found


def files_for(
    stems: dict[Path, Path], folder: Path, noun: str, may_lack: bool = False
) -> dict[Path, Path]:
    """For each photo, the image in ``folder`` that has its name, perhaps with ``noun`` added."""
    word, by_name = re.compile(rf"^{noun}s?[-_. ]|[-_. ]{noun}s?$"), defaultdict(list)
    for path in sorted(set(folder.rglob("[!.]*")) - stems.keys()):
        if path.suffix.lower() in IMAGE_SUFFIXES:
            by_name[word.sub("", folded(path.stem))].append(path)
    found = {}
    for photo, stem in stems.items():
        options = by_name[folded(photo.stem)] or by_name[folded(photo.name)]
        mirrored = [path for path in options if path.parent == folder / stem.parent]
        options = mirrored or options
        if may_lack and not options:
            continue
        require(options, f"{folder} has no {noun} for {photo}; add {photo.stem}.png")
        problem = f"{photo} has two {noun}s, {options[0]} and {options[-1]}"
        require(len(options) == 1, f"{problem}; keep one")
        found[photo] = options[0]
    require(found, f"{folder} has no image under the name of any photo")
    return found
