"""A survey's spreadsheets. The rows of photos from earlier runs stay in them."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

from bovw.io.output import FileKind, check_outputs
from bovw.io.provenance import rows_of
from bovw.io.tables import write_rows
from bovw.segment.measures import Area, Blob

type Row = dict[str, Any]

_KINDS = {
    "areas": FileKind("table of areas", rb"path,label,hex,pixels,share[,\r]"),
    "shares": FileKind("table of shares", rb"path,counted pixels[,\r]"),
    "objects": FileKind("table of objects", rb"path,object,label,name,"),
}
_COLUMNS = {
    "areas": ("path", "label", "hex", "pixels", "share"),
    "shares": ("path", "counted pixels"),
    "objects": ("path", "object", *Blob._fields),
}


class SurveyTables:
    """``areas.csv`` has a row for each label, ``shares.csv`` for each photo, and so on."""

    def __init__(self, root: Path, wanted: Collection[str]) -> None:
        self._paths = {name: root / f"{name}.csv" for name in _KINDS if name in wanted}
        check_outputs(*((path, _KINDS[name]) for name, path in self._paths.items()))
        self._rows: dict[str, list[Row]] = defaultdict(list)

    def add(self, photo: Path, areas: list[Area], objects: list[Blob]) -> None:
        own, names = {"path": str(photo)}, [each.name or f"color {each.label}" for each in areas]
        self._rows["areas"] += [own | each.cells for each in areas]
        self._rows["objects"] += [own | {"object": n} | b._asdict() for n, b in enumerate(objects)]
        named, total = dict(zip(names, areas, strict=True)), sum(each.pixels for each in areas)
        shares = {name: each.share if total else "" for name, each in named.items()}
        sizes = {f"{name} ({each.unit})": each.area for name, each in named.items() if each.unit}
        self._rows["shares"].append(own | {"counted pixels": total} | shares | sizes)

    def write(self, kept: set[str], has_one_palette: bool) -> list[str]:
        """With the earlier rows of the ``kept`` photos. Gives the names of the files."""
        written = []
        for name, path in self._paths.items():
            if name == "shares" and not has_one_palette:
                continue
            header, *earlier = [*rows_of(path, with_header=True)] or [[]]
            rows = [dict(zip(header, row, strict=False)) for row in earlier if row[0] in kept]
            rows += self._rows[name]
            columns = [*dict.fromkeys([*_COLUMNS[name], *(key for row in rows for key in row)])]
            cells = ([row.get(column, "") for column in columns] for row in rows)
            write_rows(path, _KINDS[name], columns, cells)
            written.append(path.name)
        return written
