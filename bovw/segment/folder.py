"""The folder that pictures of photos go to. It may hold those of other photos, which stay."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path, PurePosixPath

from PIL import Image

from bovw._core.errors import BovwError, ResourceError
from bovw._runtime.lock import beside
from bovw.io.identity import fingerprint, folded
from bovw.io.output import adopt, blaming, check_outputs, remove
from bovw.io.pictures import CUTOUT_VIEWS, PICTURE_FILE, SEGMENT_VIEWS, save_picture
from bovw.io.provenance import Source, came_from, read_sources, rows_of, sources_of, write_sources

_MASK_NAME = re.compile(r"(.*)\.mask-[\w-]+\.png", re.DOTALL)


def draft(stem: str, pictures: Iterable[tuple[str, Image.Image]]) -> dict[str, int]:
    """Write a photo's pictures under hidden names, and give the fingerprint of each view."""
    marks = {}
    for view, picture in pictures:
        with blaming(path := Path(f"{stem}.{view}")):
            path.parent.mkdir(parents=True, exist_ok=True)
            content = save_picture(_draft_of(path), picture, as_jpeg=view.endswith(".jpg"))
        marks[str(path)] = fingerprint(content)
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

    def __init__(self, root: Path, stems: dict[Path, Path], views: Collection[str]) -> None:
        """``views`` are the endings of the pictures that are to be written."""
        self._root, self._table, self._stems = root, root / "areas.csv", stems
        paths = (root / f"{stem}.{view}" for stem in stems.values() for view in views)
        self._is_new = not root.is_dir() or not any(root.glob("[!.]*"))
        check_outputs(*((path, PICTURE_FILE) for path in islice(paths, self._is_new or None)))
        self._sources = {
            path: source._replace(stem=stems[path].as_posix() if views else "", given=str(path))
            for path, source in zip(stems, sources_of(self._table, stems), strict=True)
        }
        known = read_sources(self._table) or self._sources_of_rows()
        self._earlier = [each for each in known if not each.stem or self._picture(each)]
        by_stem = {folded(each.stem): each for each in self._earlier if each.stem}
        for source in self._sources.values():
            if not self._is_same(earlier := by_stem.get(folded(source.stem), source), source):
                raise came_from(self._picture(earlier) or root, earlier, self._table)
        self._masks = defaultdict(list)
        for path in root.rglob("*.mask-*.png") if views else ():
            if found := _MASK_NAME.fullmatch(str(path)):
                self._masks[Path(found[1])].append(path)
        self._done: list[Path] = []
        self._waiting: list[Path] = []

    def add(self, photo: Path, marks: dict[str, int]) -> None:
        """Take what `draft` wrote for a photo."""
        self._done.append(photo)
        for path in [Path(path) for path, mark in marks.items() if fingerprint(path) != mark]:
            if not self._is_new or path.exists(follow_symlinks=False):
                check_outputs((path, PICTURE_FILE))
                self._waiting.append(path)
            else:
                with blaming(path):
                    _draft_of(path).replace(path)
        # An earlier run's further masks would not match these labels.
        for path in self._masks[self._root / self._stems[photo]]:
            if str(path.absolute()) not in marks and PICTURE_FILE.describes(path):
                remove(path)

    def record(self) -> set[str]:
        """Note whose results are here, and give the earlier photos whose rows still hold."""
        pictured = {each.way: each.stem for each in self._earlier}
        sources = [self._sources[photo] for photo in self._done]
        sources = [s._replace(stem=s.stem or pictured.get(s.way, "")) for s in sources]
        replaced = {folded(source.stem) or source.way for source in sources}
        others = [each for each in self._earlier if (folded(each.stem) or each.way) not in replaced]
        write_sources(self._table, others + sources)

        # A photo that has left a folder which is done again loses its rows, as do those redone.
        ways = {source.way for source in sources}
        redone = {_folder_of(each) for each in self._earlier if each.way in ways}
        return {
            each.given
            for each in others
            if each.way not in ways and (self._exists(each) or _folder_of(each) not in redone)
        } - {source.given for source in sources}

    @contextmanager
    def filling(self, *, can_resume: bool) -> Iterator[None]:
        """Inside `together`: add the photos, and `record` them."""
        try:
            yield
        except BaseException as error:
            is_mistake = isinstance(error, BovwError) and not isinstance(error, ResourceError)
            if is_mistake or not can_resume:
                self._clear_drafts(but=())
            raise
        self._clear_drafts(but=self._waiting)
        for path in self._waiting:
            adopt(_draft_of(path), path.resolve())

    def _is_same(self, earlier: Source, source: Source) -> bool:
        """Whether it is the same photo: edited, moved, or converted to another format."""
        if earlier.way == source.way or earlier.fingerprint == source.fingerprint != 0:
            return True
        return _folder_of(earlier) == _folder_of(source) and not self._exists(earlier)

    def _exists(self, source: Source) -> bool:
        return os.path.lexists(self._root.resolve() / source.way)

    def _picture(self, source: Source) -> Path | None:
        paths = (self._root / f"{source.stem}.{view}" for view in (*SEGMENT_VIEWS, *CUTOUT_VIEWS))
        return next(filter(Path.exists, paths), None)

    def _sources_of_rows(self) -> Iterator[Source]:
        """With no record, the photos that the table names, if they can be found from here."""
        paths = [Path(name) for name in dict.fromkeys(row[0] for row in rows_of(self._table))]
        paths = list(filter(Path.is_file, paths))
        for path, source in zip(paths, sources_of(self._table, paths), strict=True):
            parts = path.with_suffix("").parts[bool(path.anchor) :]
            endings = ("/".join(parts[start:]) for start in range(len(parts)))
            guesses = (source._replace(stem=stem, given=str(path)) for stem in endings)
            yield from [each for each in guesses if self._picture(each)][:1]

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
