"""Images with their classes, from sub-folders or from a table."""

import os
import unicodedata
import warnings
from collections import Counter, defaultdict
from pathlib import Path

from bovw._core.errors import BovwError, BovwWarning, require
from bovw.io.folders import IMAGE_SUFFIXES, list_images
from bovw.io.images import PathLike
from bovw.io.splits import find_parts
from bovw.io.tables import Row, read_table

_LABEL_HEADERS = ("label", "labels", "class", "classname", "category", "target")
_SAMPLED_ROWS = 200


def list_labeled_images(
    folder: PathLike, labels: PathLike | None = None
) -> tuple[list[Path], list[str]]:
    """The images under ``folder``, sorted by name, and the class of each.

    The class is the name of the sub-folder of ``folder`` that holds the image, at any depth;
    folders such as ``train`` and ``test`` above the classes are passed through.
    With ``labels``, it comes from a CSV file that has a column of file names and one of classes.
    """
    root = Path(folder)
    require(not root.is_file(), f"{root} is a file; give the folder that holds the images")
    paths = list_images(root)
    if labels is None and (split := find_parts(root)):
        labelled_parts = [part for part in split if part.has_classes or part.table]
        require(labelled_parts, f"{root} has parts, but no classes in them; give a labels CSV")
        listed = (list_labeled_images(part.folder, part.table) for part in labelled_parts)
        classes = {path: name for each in listed for path, name in zip(*each, strict=True)}
        reason = f"in {root} that are in no class of any part"
    elif labels is None:
        parts = {path: path.relative_to(root).parts for path in paths}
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
    """The images of a folder, under each name by which a table may call them."""

    def __init__(self, root: Path, paths: list[Path], table_folder: Path) -> None:
        self.root = root
        self._bases = root.resolve(), table_folder.resolve()
        self._by_place = {self._bases[0] / path.relative_to(root): path for path in paths}
        self._by_ending: defaultdict[str, list[Path]] = defaultdict(list)
        for place, path in self._by_place.items():
            for start in range(1, len(place.parts)):
                ending = _composed("/".join(place.parts[start:])).casefold()
                self._by_ending[ending].append(path)
                self._by_ending[ending.rpartition(".")[0]].append(path)

    def find(self, cell: str) -> list[Path]:
        """The image at that path or, failing that, all whose paths end so, in any letter case."""
        name = cell.strip().replace("\\", "/")
        for base in self._bases:
            if path := self._by_place.get(base / name):
                return [path]
        if found := self._by_ending.get(_composed(name).casefold().lstrip("./")):
            return found
        place = self._bases[1] / name  # perhaps through a link, or up and down again
        path = (
            self._by_place.get(Path(os.path.realpath(place.parent), place.name))
            if "\0" not in name
            else None
        )
        return [path] if path else []


def _from_table(table: Path, names: _ImageNames) -> dict[Path, str]:
    rows = read_table(table)[0]
    require(rows, f"{table} is empty; it needs a column of file names and a column of classes")
    path_column = _path_column(table, rows, names)

    def is_data(row: Row) -> bool:
        cell = row.cell(path_column)
        return bool(names.find(cell)) or Path(cell).suffix.lower() in IMAGE_SUFFIXES

    first = next(number for number, row in enumerate(rows) if is_data(row))
    label_column = _label_column(table, rows[:first], rows[first:], path_column)
    classes: dict[Path, str] = {}
    for row in rows[first:]:
        name, label = row.cell(path_column), _composed(row.cell(label_column))
        found, place = names.find(name), f"{table}, line {row.line}"
        is_header = first and row.cells == rows[first - 1].cells
        if not is_data(row) and (is_header or not name or not label):
            continue  # a note under the table, or its header again
        require(found, f"{place}: there is no image '{name}' in {names.root}; fix or drop the row")
        require(
            len(found) == 1, f"{place}: {len(found)} images fit '{name}'; give more of its path"
        )
        if label and classes.setdefault(found[0], label) != label:
            raise BovwError(
                f"{place}: '{name}' is already labelled '{classes[found[0]]}'; keep one"
            )
    return _spelled_alike(classes)


def _path_column(table: Path, rows: list[Row], names: _ImageNames) -> int:
    sample = rows[:_SAMPLED_ROWS]

    def evidence(column: int) -> tuple[int, int]:
        cells = {row.cell(column) for row in sample}
        found = [cell for cell in cells if names.find(cell)]
        return len(found), sum(map(len, found))  # "7.jpg" is better evidence than a row number

    column = max(range(max(len(row.cells) for row in sample)), key=evidence)
    require(evidence(column)[0], f"no column of {table} names images in {names.root}; check both")
    return column


def _label_column(table: Path, above: list[Row], data: list[Row], path_column: int) -> int:
    columns = {i for row in data for i in range(len(row.cells)) if row.cell(i)} - {path_column}
    if len(columns) > 1 and above:
        titles = {i: "".join(filter(str.isalpha, above[-1].cell(i))).lower() for i in columns}
        for title in _LABEL_HEADERS:
            if named := {i for i in columns if titles[i] == title}:
                columns = named
                break
    require(columns, f"{table} has no column of classes; add one named 'label'")
    require(
        len(columns) == 1, f"cannot tell which column of {table} holds classes; name it 'label'"
    )
    return columns.pop()


def _spelled_alike(classes: dict[Path, str]) -> dict[Path, str]:
    """Make "Cat" and "cat" one class, spelled the commoner way. Single letters keep their case."""
    usual: dict[str, str] = {}
    for name, _ in Counter(classes.values()).most_common():
        usual.setdefault(name.casefold(), name)
    return {path: usual[name.casefold()] if name[1:] else name for path, name in classes.items()}


def _composed(name: str) -> str:
    """macOS may spell é as two characters in a file name."""
    return unicodedata.normalize("NFC", name)
