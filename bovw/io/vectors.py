"""Files of vectors: written as they come, one an image, and read back."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from bovw._core.errors import BovwError, require
from bovw._core.schema import Array
from bovw._runtime.mapped import Place
from bovw.io.output import FileKind, replacing
from bovw.io.tables import write_rows

MAX_ARCHIVE_BYTES = 1 << 33  # unpacked; a .npy file has no limit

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


def read_arrays(path: Path) -> tuple[Array, list[str] | None]:
    """The matrix in a ``.npy`` or ``.npz`` file, and the paths that `write_vectors` adds."""
    try:
        content = np.load(path, mmap_mode="r")
        if isinstance(content, np.ndarray):
            arrays = {"vectors": content}
        else:
            with content:
                size = sum(member.file_size for member in content.zip.infolist())
                require(size <= MAX_ARCHIVE_BYTES, "it unpacks to over 8 GB; save it as .npy")
                arrays = {}
                for name in content:
                    with suppress(ValueError):  # objects would need pickle
                        arrays[name] = np.asarray(content[name])
    except Exception as error:  # a damaged file can fail in any way, even by claiming a huge shape
        cause = error if isinstance(error, BovwError) else getattr(error, "strerror", None)
        raise BovwError(
            f"cannot read {path}: {cause or 'it is damaged, or holds objects'}"
        ) from error
    numeric = {name: a for name, a in arrays.items() if a.dtype.kind in "buif" and a.ndim in (1, 2)}
    names = [n for n, a in numeric.items() if a.ndim == 2] or list(numeric)
    names = ["vectors"] if "vectors" in numeric else names
    require(len(names) == 1, f"{path} should hold one matrix of numbers, or name one 'vectors'")
    require(numeric[names[0]].size, f"{path} holds no numbers")
    rows, paths = numeric[names[0]], arrays.get("paths")
    if isinstance(rows, np.memmap):  # which has told where the rows are, and must not be read
        turn = np.asarray if rows.flags.c_contiguous else np.transpose
        rows = turn(Place(path.absolute(), rows.offset, rows.dtype, turn(rows).shape).copy())
    rows = rows.reshape(len(rows), -1)
    if paths is None or paths.shape != (len(rows),):
        return rows, None
    return rows, list(map(str, paths))
