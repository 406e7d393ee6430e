"""Safetensors files, written and opened without holding their arrays in memory."""

import json
import operator
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw._runtime.mapped import blocks_of
from bovw._runtime.stored import OpenFile, StoredArray

MAX_HEADER_BYTES = 1 << 26

_TYPES = {"BOOL": np.dtype("?")} | {
    f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}")
    for kind in "uif"
    for size in (1, 2, 4, 8)
    if (kind, size) != ("f", 1)
}
_CODES = {dtype: code for code, dtype in _TYPES.items()}


def write_tensors(
    file: BinaryIO, arrays: Mapping[str, Array | StoredArray], metadata: dict[str, str]
) -> None:
    """The safetensors library would first join all the arrays in memory."""
    header: dict[str, object] = {"__metadata__": metadata}
    names, end = sorted(arrays, key=lambda name: (-arrays[name].dtype.itemsize, name)), 0  # aligned
    for name in names:
        array = arrays[name]
        require(array.dtype in _CODES, f"{name} holds {array.dtype}, which cannot be stored")
        span = [end, end := end + array.nbytes]
        header[name] = {"dtype": _CODES[array.dtype], "shape": array.shape, "data_offsets": span}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for name in names:
        for block in blocks_of(arrays[name] if arrays[name].shape else np.ravel(arrays[name])):
            file.write(np.ascontiguousarray(block).data)


def open_tensors(path: Path) -> tuple[dict[str, str], dict[str, StoredArray]]:
    """A file's metadata, and its arrays, yet unread. They must tile the file exactly."""
    file = OpenFile(path)
    content = StoredArray(file, 0, np.dtype(np.uint8), (file.size,))
    length = int.from_bytes(content[:8], "little")
    require(length <= MAX_HEADER_BYTES, f"its header is over {MAX_HEADER_BYTES >> 20} MB")
    header = json.loads(content[8 : 8 + length].tobytes())
    metadata, arrays, end, room = header.pop("__metadata__"), {}, 0, file.size - 8 - length
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        (start, stop), shape = entry["data_offsets"], tuple(map(operator.index, entry["shape"]))
        require(end == start <= stop <= room, "it is cut short")
        array = StoredArray(file, 8 + length + end, _TYPES[entry["dtype"]], shape)
        require(min(shape, default=0) >= 0 and array.nbytes == stop - start, "it is malformed")
        arrays[name], end = array, end + array.nbytes
    require(end == room, "it has stray bytes at its end")
    return metadata, arrays
