"""From the files and folders that a job is given to its images, and names for their results."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

from bovw._core.errors import BovwError, UnreadableImageError, require
from bovw.io.folders import list_images
from bovw.io.identity import file_key, folded, full_name, is_path
from bovw.io.image_set import ImageSet
from bovw.io.video import VIDEO_SUFFIXES, list_frames


def images_in(images: Any) -> ImageSet:
    """The images of a folder, or of a list that may hold folders."""
    given = ImageSet.of(images)
    found = [list_images(i) if is_path(i) and Path(i).is_dir() else None for i in given.items]
    if not any(found):
        return given
    return given.of_items(
        [i for f, item in zip(found, given.items, strict=True) for i in f or [item]]
    )


def sources_in(images: Any) -> ImageSet:
    """Files and folders as they were given, for a job whose results refer to them."""
    sources = ImageSet.of([images] if is_path(images) else images)
    require(all(map(is_path, sources.items)), "this needs images as files or folders, not pixels")
    return sources


def files_in(sources: ImageSet) -> ImageSet:
    return sources.of_items(list_images(sources.items))


def frames_in(sources: ImageSet, frame_rate: float | None) -> ImageSet:
    """Like `files_in`, but a video stands for its frames, and so does a folder of only videos."""
    paths: list[Path] = []
    for source in map(Path, sources.items):
        videos = videos_in(source)
        paths += [] if videos else list_images(source)
        for video in videos:
            try:
                paths += list_frames(video, frame_rate)
            except UnreadableImageError as error:
                sources.pass_over(error)
    require(paths, "none of the videos could be read")
    return sources.of_items(paths)


def videos_in(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source] if source.suffix.lower() in VIDEO_SUFFIXES and source.exists() else []
    with suppress(BovwError):
        if list_images(source):
            return []
    return sorted(p for p in source.glob("[!.]*") if p.suffix.lower() in VIDEO_SUFFIXES)


def in_natural_order[Name: str | Path](names: Iterable[Name]) -> list[Name]:
    """As people count: ``frame2`` comes before ``frame10``, and ``9.95`` before ``10.5``."""

    def key(name: Name) -> list[tuple[str, Decimal]]:
        found = re.findall(r"([^0-9]*)([0-9]+(?:\.[0-9]+)?|$)", str(name).casefold())
        return [(text, Decimal(number or -1)) for text, number in found]

    return sorted(names, key=key)


def name_inputs(sources: ImageSet) -> dict[Path, Path]:
    """Each image under the sources, once, with its path below its source folder."""
    names: dict[Path, Path] = {}
    seen = set()
    for source in map(Path, sources.items):
        for path in list_images(source):
            if (place := file_key(full_name(path))) not in seen:
                seen.add(place)
                names[path] = path.relative_to(source) if source.is_dir() else Path(path.name)
    return names


def distinct_stems(names: dict[Path, Path]) -> dict[Path, Path]:
    """The names without their suffixes, as far as that leaves them distinct on any file system.

    Those that collide keep their suffix, then gain their folders, then a number.
    """
    stems = {path: name.with_suffix("") for path, name in names.items()}
    for group in _collisions(stems):
        stems |= {path: names[path] for path in group}
    for group in _collisions(stems):
        if len({Path(full_name(path)).anchor for path in group}) == 1:
            common = os.path.commonpath([Path(full_name(path)).parent for path in group])
            stems |= {path: Path(full_name(path)).relative_to(common) for path in group}
    while groups := _collisions(stems):
        for group in groups:
            for number, path in enumerate(group[1:], 2):
                stems[path] = stems[path].with_name(f"{stems[path].name}-{number}")
    return stems


def _collisions(stems: dict[Path, Path]) -> list[list[Path]]:
    groups = defaultdict(list)
    for path, stem in stems.items():
        groups[folded(stem)].append(path)
    return [group for group in groups.values() if len(group) > 1]
