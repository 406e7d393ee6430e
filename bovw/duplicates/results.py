"""What the search for duplicates gives."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bovw._core.display import html_table
from bovw.duplicates.comparison import Box
from bovw.io.pictures import Thumbnail

_FILES_SHOWN = 5


@dataclass(frozen=True)
class File:
    """A file as it was when it was compared."""

    path: Path
    size: tuple[int, int]
    n_bytes: int
    modified: float
    fingerprint: int = field(repr=False)


@dataclass(frozen=True)
class Match:
    """A file, beside the one that it was compared with.

    Attributes:
        relation: For a copy, ``identical``, or what was done to make it. For a similar file, how
            it differs.
        reason: Why the other is kept.
        is_spare: Whether the other holds all that this one does.
        boxes: Where they differ, in the other and in this one: left, top, right and bottom, as
            shares of the sides. For a crop, the part that they share.
    """

    file: File
    relation: str
    reason: str = ""
    is_spare: bool = False
    boxes: tuple[Box | None, Box | None] = field(default=(None, None), repr=False)

    @property
    def path(self) -> Path:
        return self.file.path


@dataclass(frozen=True)
class DuplicateSet:
    """A file to keep, and its copies."""

    kept: File
    copies: list[Match]

    @property
    def keep(self) -> Path:
        return self.kept.path

    @property
    def spare_bytes(self) -> int:
        return sum(copy.file.n_bytes for copy in self.copies if copy.is_spare)


@dataclass(frozen=True, repr=False)
class Duplicates:
    """Sets of copies, with the most space to gain first. It can be iterated as the list of them.

    Attributes:
        similar: Pairs that line up, but of which each may have something that the other lacks.
        n_files: How many files were read.
    """

    sets: list[DuplicateSet]
    similar: list[tuple[File, Match]]
    n_files: int

    @property
    def duplicate_of(self) -> dict[Path, Path]:
        """For each spare copy, the file that is kept in its place."""
        return {copy.path: each.keep for each in self for copy in each.copies if copy.is_spare}

    def __len__(self) -> int:
        return len(self.sets)

    def __iter__(self) -> Iterator[DuplicateSet]:
        return iter(self.sets)

    def __getitem__(self, number: int) -> DuplicateSet:
        return self.sets[number]

    def __repr__(self) -> str:
        copies = sum(len(each.copies) for each in self)
        return f"Duplicates({copies:,} copies in {len(self):,} sets, among {self.n_files:,} files)"

    def _repr_html_(self) -> str:
        def cells(each: DuplicateSet) -> Iterator[object]:
            yield from (Thumbnail(each.keep), each.keep)
            for copy in each.copies[:_FILES_SHOWN]:
                yield from (Thumbnail(copy.path), f"{copy.path} ({copy.relation})")

        return html_table(("", "keep", "", "copies"), ([*cells(each)] for each in self), repr(self))
