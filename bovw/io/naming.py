"""A name of its own, under an output folder, for the results of each input."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from bovw.io.folders import list_images
from bovw.io.identity import full_name


def name_inputs(sources: Iterable[Path]) -> dict[Path, Path]:
    """Each image under the sources, once, with its path below its source folder."""
    names: dict[Path, Path] = {}
    seen = set()
    for source in sources:
        for path in list_images(source):
            if (place := full_name(path)) not in seen:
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
        groups[str(stem).casefold()].append(path)
    return [group for group in groups.values() if len(group) > 1]
