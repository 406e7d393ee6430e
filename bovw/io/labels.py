"""Images with their classes, from sub-folders or from a table."""

import os
import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from contextlib import suppress
from pathlib import Path

from bovw._core.errors import BovwError, BovwWarning, require
from bovw.io.folders import IMAGE_SUFFIXES, list_images
from bovw.io.images import PathLike
from bovw.io.splits import find_parts, part_named
from bovw.io.tables import Row, read_rows

_LABEL_HEADERS = ("label", "labels", "class", "classname", "category", "target")
_ONE = re.compile(r"(?i)1([.,]0+)?|true|yes|x")
_ZERO = re.compile(r"(?i)0([.,]0+)?|false|no|")
_SAMPLED_ROWS = 200


def list_labeled_images(
    folder: PathLike, labels: PathLike | None = None
) -> tuple[list[Path], list[str]]:
    """The images under ``folder``, sorted by name, and the class of each.

    The class is the name of the sub-folder of ``folder`` that holds the image, at any depth;
    folders such as ``train`` and ``test`` above the classes are passed through.
    With ``labels``, it comes from a CSV file or a workbook that has a column of file names, and a
    column of classes or one of 0 and 1 for each class.
    """
    root = Path(folder)
    require(not root.is_file(), f"{root} is a file; give the folder that holds the images")
    paths = list_images(root)
    if labels is None and (split := find_parts(root, paths)):
        labelled_parts = [part for part in split if part.has_classes or part.table]
        require(labelled_parts, f"{root} has parts, but no classes in them; give a labels CSV")
        listed = (list_labeled_images(part.folder, part.table) for part in labelled_parts)
        classes = {path: name for each in listed for path, name in zip(*each, strict=True)}
        reason = f"in {root} that are in no class of any part"
    elif labels is None:
        parts = {path: path.parts[len(root.parts) :] for path in paths}
        classes = {path: _composed(names[0]) for path, names in parts.items() if len(names) > 1}
        require(classes, f"{root} has no classes; make a sub-folder for each, or give a labels CSV")
        reason = f"directly in {root}, not in the folder of a class"
    else:
        classes = _from_table(Path(labels), _ImageNames(root, paths, Path(labels).parent))
        reason = f"in {root} that {labels} does not label"
    if left_out := [path for path in paths if path not in classes]:
        message = f"left out {len(left_out)} image(s) {reason}, such as {left_out[0].name}"
        warnings.warn(message, BovwWarning, stacklevel=2)
    labelled = [path for path in paths if path in classes]
    return labelled, [classes[path] for path in labelled]


class _ImageNames:
    """The images of a folder, under each name by which a table may call them.

    If the folder is a part, such as ``train``, the table may also name those of the other parts.
    """

    def __init__(self, root: Path, paths: list[Path], table_folder: Path) -> None:
        self.root, self.own = root, set(paths)
        self._bases = root.resolve(), table_folder.resolve()
        self._by_place = {self._bases[0] / path.relative_to(root): path for path in paths}
        self.part = part_named(self._bases[0].name)
        for other in self._bases[0].parent.iterdir() if self.part else ():
            if part_named(other.name) not in (None, self.part) and other.is_dir():
                with suppress(BovwError):  # it may hold no images
                    self._by_place |= {path: path for path in list_images(other)}
        self._by_ending: defaultdict[str, list[Path]] = defaultdict(list)
        self._parts: dict[Path, set[str]] = {}
        for place, path in self._by_place.items():
            self._parts[path] = _parts_in(
                place.parts[len(self._bases[0].parts) - bool(self.part) :]
            )
            for start in range(1, len(place.parts)):
                ending = _composed("/".join(place.parts[start:])).casefold()
                self._by_ending[ending].append(path)
                self._by_ending[ending.rpartition(".")[0]].append(path)

    def find(self, cell: str, parts: Set[str] = frozenset()) -> list[Path]:
        """The image at that path or, failing that, all whose paths end so, in any letter case.

        Of images with one name, those in the given ``parts`` come first, and then our own.
        """
        name = cell.strip().replace("\\", "/").replace("\0", "")
        found = self._by_ending.get(_composed(name).casefold().lstrip("./"), [])
        if in_parts := [path for path in found if self._parts[path] & parts]:
            found = in_parts
        for base in self._bases:
            if (path := self._by_place.get(base / name)) and (not in_parts or path in found):
                return [path]
        if found:
            return [path for path in found if path in self.own] or found
        place = self._bases[1] / name  # perhaps through a link, or up and down again
        path = self._by_place.get(Path(os.path.realpath(place.parent), place.name))
        return [path] if path else []


def _from_table(table: Path, names: _ImageNames) -> dict[Path, str]:
    rows = read_rows(table)[0]
    require(rows, f"{table} is empty; it needs a column of file names and a column of classes")
    path_column = _path_column(table, rows, names)

    def is_data(row: Row) -> bool:
        cell = row.cell(path_column)
        return bool(names.find(cell)) or Path(cell).suffix.lower() in IMAGE_SUFFIXES

    first = next(number for number, row in enumerate(rows) if is_data(row))
    above, data = rows[:first], list(filter(is_data, rows))
    columns = _label_columns(table, above, data, path_column)
    classes: dict[Path, str] = {}
    for row in rows[first:]:
        name, place = row.cell(path_column), f"{table}, line {row.line}"
        if len(columns) == 1:
            labels = [label for column in columns if (label := row.cell(column))]
        else:
            labels = [
                title for column, title in columns.items() if _ONE.fullmatch(row.cell(column))
            ]
        if not is_data(row) and (not name or not labels or row.cells in (r.cells for r in above)):
            continue  # a note under the table, or its header again
        others = (cell for column, cell in enumerate(row.cells) if column not in columns)
        parts = _parts_in(word for cell in others for word in re.split(r"[/\\]", cell))
        found = names.find(name, parts)
        if names.own.isdisjoint(found) and (found or (names.part and parts - {names.part})):
            continue  # it belongs to another part
        require(found, f"{place}: there is no image '{name}' in {names.root}; fix or drop the row")
        require(
            len(found) == 1, f"{place}: {len(found)} images fit '{name}'; give more of its path"
        )
        problem = f"'{name}' has several classes, {' and '.join(labels)}"
        require(len(labels) <= 1, f"{place}: {problem}; an image can have only one")
        if labels and classes.setdefault(found[0], labels[0]) != labels[0]:
            raise BovwError(
                f"{place}: '{name}' is already labelled '{classes[found[0]]}'; keep one"
            )
    require(classes, f"{table} gives no image in {names.root} a class; check both")
    return _spelled_alike({path: _composed(label) for path, label in classes.items()})


def _path_column(table: Path, rows: list[Row], names: _ImageNames) -> int:
    sample = rows[:_SAMPLED_ROWS]

    def evidence(column: int) -> tuple[int, int]:
        cells = {row.cell(column) for row in sample}
        found = [cell for cell in cells if names.find(cell)]
        return len(found), sum(map(len, found))  # "7.jpg" is better evidence than a row number

    column = max(range(max(len(row.cells) for row in sample)), key=evidence)
    require(evidence(column)[0], f"no column of {table} names images in {names.root}; check both")
    return column


def _label_columns(
    table: Path, above: list[Row], data: list[Row], path_column: int
) -> dict[int, str]:
    """The column of classes, or the one-hot column of each class; with their titles."""
    width = max(len(row.cells) for row in data)
    values = {i: {row.cell(i) for row in data} for i in range(width) if i != path_column}
    values = {i: cells for i, cells in values.items() if any(cells)}
    require(values, f"{table} has no column of classes; add one named 'label'")
    header = max(above, key=lambda row: len(set(map(row.cell, range(width))) - {""}), default=None)
    titles = {i: header.cell(i) if header else "" for i in values}
    for name in _LABEL_HEADERS:
        named = [i for i in values if "".join(filter(str.isalpha, titles[i])).lower() == name]
        if len(named) == 1:
            return {named[0]: name}

    def is_bookkeeping(cells: set[str]) -> bool:
        is_counter = len(cells) == len(data) > 2 and all(map(str.isdecimal, cells))
        return is_counter or all(map(part_named, cells))

    columns = {i: titles[i] for i, cells in values.items() if not is_bookkeeping(cells)} or titles
    is_one_hot = all(columns.values()) and all(
        _ONE.fullmatch(cell) or _ZERO.fullmatch(cell) for i in columns for cell in values[i]
    )
    problem = f"cannot tell which column of {table} holds classes"
    remedy = "name it 'label', or keep only a named column of 0 and 1 for each class"
    require(len(columns) == 1 or is_one_hot, f"{problem}; {remedy}")
    return columns


def _parts_in(words: Iterable[str]) -> set[str]:
    return set(filter(None, map(part_named, words)))


def _spelled_alike(classes: dict[Path, str]) -> dict[Path, str]:
    """Make "Cat" and "cat" one class, spelled the commoner way. Single letters keep their case."""
    usual: dict[str, str] = {}
    for name, _ in Counter(classes.values()).most_common():
        usual.setdefault(name.casefold(), name)
    return {path: usual[name.casefold()] if name[1:] else name for path, name in classes.items()}


def _composed(name: str) -> str:
    """macOS may spell é as two characters in a file name."""
    return unicodedata.normalize("NFC", name)
