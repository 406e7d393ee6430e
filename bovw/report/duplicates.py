"""The page on which sets of copies are reviewed. It draws them as the reader scrolls."""

import base64
import os
import re
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from PIL import Image

from bovw._core import progress
from bovw._runtime import parallel
from bovw.duplicates.choice import Entry
from bovw.duplicates.results import Duplicates, File, Match
from bovw.io.identity import way_to
from bovw.io.output import blaming
from bovw.io.pictures import thumbnail
from bovw.report.page import shortener, write_page

_SIDE, _EMBEDDED, _MOST_SIMILAR = 320, 200, 1000
_THUMBNAILS = ".bovw-thumbnails"  # hidden, so that no command takes them for photos
_OUR_NAME = re.compile(r"[0-9a-f]{16}\.(jpg|part)")


def write_duplicates_report(
    path: Path, folder: Path, found: Duplicates, n_jobs: int | None
) -> None:
    """Pictures are kept in ``folder`` for the next run. The first are in the page as well."""
    rows = [(each.kept, each.copies) for each in found]
    rows += [(file, [match]) for file, match in found.similar[:_MOST_SIMILAR]]
    files = [file for first, matches in rows for file in (first, *(m.file for m in matches))]
    pictures = _thumbnails(folder / _THUMBNAILS, {f.fingerprint: f for f in files}, n_jobs)
    way = quote(Path(way_to((folder / _THUMBNAILS).resolve(), path.resolve().parent)).as_posix())
    sources = {
        picture.stem: f"data:image/jpeg;base64,{base64.b64encode(picture.read_bytes()).decode()}"
        if number < _EMBEDDED
        else f"{way}/{picture.name}"
        for number, picture in enumerate(pictures.values())
    }

    short = shortener(file.path for file in files)

    def card(file: File, match: Match | None) -> dict[str, Any]:
        facts = Entry.of(file, not (match and match.is_spare))._asdict() | {
            "name": file.path.name,
            "folder": short(file.path.parent),
            "size": file.size,
            "bytes": file.n_bytes,
            "date": f"{datetime.fromtimestamp(max(file.modified, 0)):%Y-%m-%d %H:%M}",
        }
        if match:
            facts |= {"relation": match.relation, "reason": match.reason, "boxes": match.boxes}
        return facts

    cards = [[card(first, None), *(card(m.file, m) for m in matches)] for first, matches in rows]
    data: dict[str, Any] = {"pictures": sources}
    data |= {"sets": cards[: len(found)], "similar": cards[len(found) :]}
    write_page(path, "duplicates.html", found=found, data=data)


def _thumbnails(folder: Path, files: dict[int, File], n_jobs: int | None) -> dict[int, Path]:
    paths = {mark: folder / f"{mark:016x}.jpg" for mark in files}

    def draw(mark: int) -> None:
        draft = paths[mark].with_suffix(".part")
        Image.fromarray(thumbnail(files[mark].path, _SIDE).pixels).save(draft, "JPEG", quality=80)
        draft.replace(paths[mark])

    with blaming(folder):
        folder.mkdir(exist_ok=True)
        present = set(filter(_OUR_NAME.fullmatch, os.listdir(folder)))  # noqa: PTH208
        for name in present - {path.name for path in paths.values()}:
            (folder / name).unlink()
        missing = [mark for mark, path in paths.items() if path.name not in present]
        with progress.stage("Drawing thumbnails", len(missing)) as advance:
            for _ in parallel.imap(draw, missing, n_jobs):
                advance()
    return paths
