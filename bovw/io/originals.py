"""Telling the user's photos from the pictures, links and copies that bovw has put among them."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from bovw._core.errors import require
from bovw.io.folders import list_images
from bovw.io.pictures import PICTURE_FILE
from bovw.io.sorted_folders import listed_in

SEGMENT_VIEWS = "labels.png", "recolored.png", "boundaries.jpg", "palette.png"

_RESULT_NAME = re.compile(rf".*\.({'|'.join(SEGMENT_VIEWS)}|mask-\d+\.png)", re.DOTALL)


def list_originals(sources: Iterable[Path]) -> list[Path]:
    """Like `list_images`, without the results of earlier runs that a folder holds."""
    paths, listed = [], cache(listed_in)
    for source in sources:
        found = list_images(source)
        if source.is_dir():
            found = [
                path for path in found if not (is_segment(path) or _is_sorted(path, source, listed))
            ]
            require(found, f"{source} holds only the results of an earlier run; give photos")
        paths += found
    return paths


def is_segment(path: Path) -> bool:
    """Whether `bovw segment` wrote a file."""
    return (
        bool(_RESULT_NAME.fullmatch(path.name)) and path.is_file() and PICTURE_FILE.describes(path)
    )


def _is_sorted(path: Path, source: Path, listed: Callable[[Path], dict[str, str]]) -> bool:
    """Whoever names a group's own folder means what is in it."""
    is_below = len(path.relative_to(source).parts) > 2
    return is_below and f"{path.parent.name}/{path.name}" in listed(path.parents[1])
