"""Saving an index by adding to its file only what has changed.

An *appendix* holds some bytes of arrays, then JSON that replaces the file's header and says where
each array's pieces lie, then that JSON's length. It counts once the ``end`` at the start of the
file, sixteen digits that are written last, points past it. So a reader, or a kill, meets either the
earlier index or the new one.
"""

import json
import os
import re
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw._runtime.stored import OpenFile, StoredArray
from bovw.io.output import blaming
from bovw.persistence.state import MAPPED
from bovw.persistence.tensors import CODES, MAX_HEADER_BYTES, TYPES, open_tensors, write_array

NO_END = "0" * 16

_END = re.compile(rb'\\"end\\": \\"(\d{16})')
_HEAD_BYTES, _MOST_PIECES = 128, 256
_MOST_WASTE = 0.3  # of a file; past this, it is written anew

type Pieces = list[tuple[int, int]]  # offsets and sizes


class Contents(NamedTuple):
    """What a model file holds now."""

    header: dict[str, Any]
    arrays: dict[str, Array | StoredArray]  # only those that are mapped are yet unread
    pieces: dict[str, Pieces]
    end: int


def read_contents(path: Path) -> Contents:
    file = OpenFile(path, may_grow=True)
    slot = _END.search(file.bytes_at(0, min(_HEAD_BYTES, file.size)))
    metadata, stored, end = open_tensors(file, may_go_on=bool(slot))
    header = json.loads(metadata["bovw"])
    layout = {name: (a.dtype, a.shape, [(a.offset, a.nbytes)]) for name, a in stored.items()}
    if slot and int(slot[1]):
        require(end < (end := int(slot[1])) <= file.size, "it is cut short")
        length = int.from_bytes(file.bytes_at(end - 8, 8), "little")
        require(length <= min(MAX_HEADER_BYTES, end - 8), "it is malformed")
        header, listed = json.loads(file.bytes_at(end - 8 - length, length))
        layout = {
            name: (TYPES[code], tuple(shape), at) for name, (code, shape, at) in listed.items()
        }
    spans = np.array([piece for *_, pieces in layout.values() for piece in pieces], int).reshape(
        -1, 2
    )
    is_inside = spans.min(initial=0) >= 0 and spans.sum(axis=1).max(initial=0) <= end
    require(is_inside and sum(spans[:, 1].tolist()) <= end, "it is malformed")

    def opened(
        name: str, dtype: np.dtype, shape: tuple[int, ...], pieces: Pieces
    ) -> Array | StoredArray:
        if not name.startswith(MAPPED):
            return file.read(*np.array(pieces).T.copy()).view(dtype).reshape(shape)
        array = StoredArray(file, pieces[0][0], dtype, shape)
        require([size for _, size in pieces] == [array.nbytes], "it is malformed")
        return array

    arrays = {name: opened(name, *each) for name, each in layout.items()}
    return Contents(header, arrays, {name: each[2] for name, each in layout.items()}, end)


def append(path: Path, earlier: Contents, header: dict[str, Any], arrays: dict[str, Any]) -> bool:
    """Bring a file from its ``earlier`` contents to these, unless writing it anew is better."""
    kept = {name: _kept_pieces(name, arrays, earlier) for name in arrays}
    n_kept = {name: sum(size for _, size in pieces) for name, pieces in kept.items()}
    is_worthwhile = sum(n_kept.values()) > (1 - _MOST_WASTE) * earlier.end
    # A second name for the file may be someone's backup.
    is_ours_alone = path.stat().st_nlink == 1 and os.access(path, os.W_OK)
    if not (is_worthwhile and is_ours_alone and "end" in earlier.header):
        return False
    with blaming(path), path.open("rb+") as file:
        slot = _END.search(file.read(_HEAD_BYTES))
        assert slot is not None
        file.truncate(file.seek(earlier.end))  # whatever a killed run left
        for name, array in arrays.items():
            if array.nbytes > n_kept[name] or not kept[name]:
                kept[name].append((file.tell(), array.nbytes - n_kept[name]))
                write_array(file, _as_bytes(array)[n_kept[name] :] if n_kept[name] else array)
        listed = {name: (CODES[a.dtype], a.shape, kept[name]) for name, a in arrays.items()}
        text = json.dumps([header, listed]).encode()
        end = file.tell() + len(text) + 8
        _write_through(file, file.tell(), text + len(text).to_bytes(8, "little"))
        _write_through(file, slot.start(1), b"%016d" % end)
    return True


def _kept_pieces(name: str, arrays: dict[str, Any], earlier: Contents) -> Pieces:
    """The pieces of the file with which an array still starts."""
    if name not in earlier.arrays or len(pieces := earlier.pieces[name]) >= _MOST_PIECES:
        return []
    if name.startswith(MAPPED):  # it is as it was if the rest of its part is, with its checksums
        part = name.removeprefix(MAPPED).rpartition(".")[0] + "."
        rest = [other for other in arrays if other.startswith(part)]
        is_same = all(
            np.array_equal(arrays[other], earlier.arrays.get(other, ())) for other in rest
        )
        return list(pieces) if is_same and arrays[name].nbytes == pieces[0][1] else []
    new, old = _as_bytes(arrays[name]), _as_bytes(earlier.arrays[name])
    differs = new[: len(old)] != old[: len(new)]
    left, kept = int(differs.argmax()) if differs.any() else len(differs), []
    for offset, size in pieces:
        kept += [(offset, min(size, left))] if left > 0 else []
        left -= size
    return kept


def _as_bytes(array: Any) -> Array:
    return np.ravel(array).view(np.uint8)


def _write_through(file: BinaryIO, offset: int, content: bytes) -> None:
    file.seek(offset)
    file.write(content)
    file.flush()
    os.fsync(file.fileno())
