"""The folder that segmentations go to. It may hold those of other photos, which stay."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from itertools import count, takewhile
from pathlib import Path, PurePosixPath

from PIL import Image

from bovw._core.errors import BovwError, ResourceError
from bovw._runtime.lock import beside
from bovw.io.identity import fingerprint, folded
from bovw.io.output import FileKind, adopt, blaming, check_outputs, remove
from bovw.io.pictures import PICTURE_FILE, SEGMENT_VIEWS, save_picture
from bovw.io.provenance import Source, came_from, read_sources, rows_of, sources_of, write_sources
from bovw.io.tables import write_rows
from bovw.segment.base import Segmentation

AREAS_FILE = FileKind("table of areas", rb"path,label,hex,pixels,share\r")


@dataclass(frozen=True)
class Area:
    """The pixels of one label."""

    label: int
    hex: str
    pixels: int
    share: float

    @classmethod
    def all_of(cls, result: Segmentation) -> list[Area]:
        columns = zip(result.hex_colors, result.areas.tolist(), result.shares.tolist(), strict=True)
        return [cls(label, *values) for label, values in enumerate(columns)]


def draft(stem: str, pictures: Iterable[tuple[str, Image.Image]]) -> dict[str, int]:
    """Write a photo's pictures under hidden names, and give the fingerprint of each view."""
    marks = {}
    for view, picture in pictures:
        with blaming(path := Path(f"{stem}.{view}")):
            path.parent.mkdir(parents=True, exist_ok=True)
            save_picture(_draft_of(path), picture, as_jpeg=view.endswith(".jpg"))
        marks[str(path)] = fingerprint(_draft_of(path))
    return marks


def are_drafted(marks: dict[str, int]) -> bool:
    """Whether pictures are as `draft` left them, or are already in their places."""
    return all(
        fingerprint(_draft_of(Path(path))) == mark or fingerprint(path) == mark
        for path, mark in marks.items()
    )


class SurveyFolder:
    """Refuses at once to replace a picture of another photo, or a file that is not ours.

    Earlier results are replaced in one change, at the end. In a folder that has none, pictures
    show as they are finished.
    """

    def __init__(self, root: Path, stems: dict[Path, Path]) -> None:
        self._root, self._table, self._stems = root, root / "areas.csv", stems
        views = (root / f"{stem}.{view}" for stem in stems.values() for view in SEGMENT_VIEWS)
        check_outputs((self._table, AREAS_FILE), *((path, PICTURE_FILE) for path in views))
        self._sources = {
            path: source._replace(stem=stems[path].as_posix(), given=str(path))
            for path, source in zip(stems, sources_of(self._table, stems), strict=True)
        }
        self._rows = list(rows_of(self._table))
        known = read_sources(self._table) or self._sources_of_rows()
        self._earlier = {folded(each.stem): each for each in known if self._labels(each).exists()}
        for source in self._sources.values():
            if not self._is_same(earlier := self._earlier.get(folded(source.stem), source), source):
                raise came_from(self._labels(earlier), earlier, self._table)
        self._is_new = not self._table.exists()
        self._areas: dict[Path, list[Area]] = {}
        self._waiting: list[Path] = []

    def add(self, photo: Path, areas: list[Area], marks: dict[str, int]) -> None:
        """Take what `draft` wrote for a photo."""
        self._areas[photo] = areas
        for path in [Path(path) for path, mark in marks.items() if fingerprint(path) != mark]:
            check_outputs((path, PICTURE_FILE))
            if self._is_new:
                with blaming(path):
                    _draft_of(path).replace(path.resolve())
            else:
                self._waiting.append(path)
        # An earlier run's further masks would not match these labels.
        first, stem = len(marks) - len(SEGMENT_VIEWS), self._root / self._stems[photo]
        further = takewhile(Path.is_file, (Path(f"{stem}.mask-{n}.png") for n in count(first)))
        for path in filter(PICTURE_FILE.describes, further):
            remove(path)

    @contextmanager
    def filling(self, *, can_resume: bool) -> Iterator[None]:
        """Inside `together`: after the photos have been added, write the table."""
        try:
            yield
            self._write_table()
        except BaseException as error:
            is_mistake = isinstance(error, BovwError) and not isinstance(error, ResourceError)
            if is_mistake or not can_resume:
                self._clear_drafts(but=())
            raise
        self._clear_drafts(but=self._waiting)
        for path in self._waiting:
            adopt(_draft_of(path), path.resolve())

    def _write_table(self) -> None:
        sources = [self._sources[photo] for photo in self._areas]
        replaced = {folded(source.stem) for source in sources}
        others = [each for stem, each in self._earlier.items() if stem not in replaced]
        write_sources(self._table, others + sources)

        # A photo that has left a folder which is done again loses its rows, as do those redone.
        ways = {source.way for source in sources}
        redone = {_folder_of(each) for each in self._earlier.values() if each.way in ways}
        kept = {
            each.given
            for each in others
            if each.way not in ways and (self._exists(each) or _folder_of(each) not in redone)
        } - {source.given for source in sources}
        earlier = (row for row in self._rows if row[0] in kept)
        rows = ([str(path), *astuple(a)] for path, areas in self._areas.items() for a in areas)
        header = "path", "label", "hex", "pixels", "share"
        write_rows(self._table, AREAS_FILE, header, [*earlier, *rows])

    def _is_same(self, earlier: Source, source: Source) -> bool:
        """Whether it is the same photo: edited, moved, or converted to another format."""
        if earlier.way == source.way or earlier.fingerprint == source.fingerprint != 0:
            return True
        return _folder_of(earlier) == _folder_of(source) and not self._exists(earlier)

    def _exists(self, source: Source) -> bool:
        return os.path.lexists(self._root.resolve() / source.way)

    def _labels(self, source: Source) -> Path:
        return self._root / f"{source.stem}.{SEGMENT_VIEWS[0]}"

    def _sources_of_rows(self) -> Iterator[Source]:
        """With no record, the photos that the table names, if they can be found from here."""
        paths = [Path(name) for name in dict.fromkeys(row[0] for row in self._rows)]
        paths = list(filter(Path.is_file, paths))
        for path, source in zip(paths, sources_of(self._table, paths), strict=True):
            parts = path.with_suffix("").parts[bool(path.anchor) :]
            endings = ("/".join(parts[start:]) for start in range(len(parts)))
            guesses = (source._replace(stem=stem, given=str(path)) for stem in endings)
            yield from [each for each in guesses if self._labels(each).exists()][:1]

    def _clear_drafts(self, but: Iterable[Path]) -> None:
        needed = {_draft_of(path).name for path in but}
        for folder in {(self._root / stem).parent for stem in self._stems.values()}:
            for path in folder.glob(".bovw-*.draft"):
                if path.name not in needed:
                    path.unlink(missing_ok=True)


def _draft_of(path: Path) -> Path:
    return beside(path, ".draft")


def _folder_of(source: Source) -> PurePosixPath:
    return PurePosixPath(source.way).parent
