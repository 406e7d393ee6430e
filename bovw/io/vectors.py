"""Writing one vector an image, as they come."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from bovw.errors import require
from bovw.io.output import FileKind, replacing
from bovw.io.tables import write_rows
from bovw.schema import Array

_ZIP_MARK = b"bv\x04\x00bovw"  # an extra field, which readers skip, marks the archive as ours
_ARCHIVE = FileKind("vector file", rb"PK.{28}paths\.npy" + _ZIP_MARK)
_TABLE = FileKind("vector file", rb"path,v0[,\r]")


def write_vectors(path: Path, rows: Iterable[tuple[str, Array]], length: int) -> None:
    """Write (path, vector) pairs to ``.npz``, as arrays ``paths`` and ``vectors``, or to CSV."""
    suffix = path.suffix.lower()
    require(suffix in (".npz", ".csv"), f"cannot tell the format of {path}; end it in .npz or .csv")
    if suffix == ".csv":
        header = ["path", *(f"v{column}" for column in range(length))]
        write_rows(path, _TABLE, header, ([name, *vector] for name, vector in rows))
        return
    # The archive states the number of rows before the rows, and some images may yet be skipped.
    with replacing(path, _ARCHIVE) as target, tempfile.TemporaryFile(dir=target.parent) as spool:
        names = []
        for name, vector in rows:
            names.append(name)
            spool.write(vector.astype("<f4").tobytes())
        spool.seek(0)
        marked = zipfile.ZipInfo("paths.npy")
        marked.extra = _ZIP_MARK
        with zipfile.ZipFile(target, "w") as archive:
            with archive.open(marked, "w") as member:
                np.save(member, np.array(names))
            with archive.open(zipfile.ZipInfo("vectors.npy"), "w", force_zip64=True) as member:
                layout = {"descr": "<f4", "fortran_order": False, "shape": (len(names), length)}
                np.lib.format.write_array_header_1_0(member, layout)
                shutil.copyfileobj(spool, member)
