"""Safetensors files, written and opened without holding their arrays in memory."""

import json
import operator
from collections.abc import Mapping
from typing import BinaryIO

import numpy as np

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw._runtime.mapped import blocks_of
from bovw._runtime.stored import OpenFile, StoredArray

MAX_HEADER_BYTES = 1 << 26

TYPES = {"BOOL": np.dtype("?")} | {
    f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}")
    for kind in "uif"
    for size in (1, 2, 4, 8)
    if (kind, size) != ("f", 1)
}
CODES = {dtype: code for code, dtype in TYPES.items()}


def write_tensors(
    file: BinaryIO, arrays: Mapping[str, Array | StoredArray], metadata: dict[str, str]
) -> None:
    """The safetensors library would first join all the arrays in memory."""
    header: dict[str, object] = {"__metadata__": metadata}
    names, end = sorted(arrays, key=lambda name: (-arrays[name].dtype.itemsize, name)), 0  # aligned
    for name in names:
        array = arrays[name]
        require(array.dtype in CODES, f"{name} holds {array.dtype}, which cannot be stored")
        span = [end, end := end + array.nbytes]
        header[name] = {"dtype": CODES[array.dtype], "shape": array.shape, "data_offsets": span}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for name in names:
        write_array(file, arrays[name])


def write_array(file: BinaryIO, array: Array | StoredArray) -> None:
    for block in blocks_of(array if array.shape else np.ravel(array)):
        file.write(np.ascontiguousarray(block).data)


def open_tensors(
    file: OpenFile, may_go_on: bool = False
) -> tuple[dict[str, str], dict[str, StoredArray], int]:
    """A file's metadata; its arrays, yet unread, which must tile it exactly; and their end."""
    require(file.size >= 8, "it is cut short")
    length = int.from_bytes(file.bytes_at(0, 8), "little")
    require(length <= MAX_HEADER_BYTES, f"its header is over {MAX_HEADER_BYTES >> 20} MB")
    require(8 + length <= file.size, "it is cut short")
    header = json.loads(file.bytes_at(8, length))
    metadata, arrays, end, room = header.pop("__metadata__"), {}, 0, file.size - 8 - length
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        (start, stop), shape = entry["data_offsets"], tuple(map(operator.index, entry["shape"]))
        require(end == start <= stop <= room, "it is cut short")
        array = StoredArray(file, 8 + length + end, TYPES[entry["dtype"]], shape)
        require(min(shape, default=0) >= 0 and array.nbytes == stop - start, "it is malformed")
        arrays[name], end = array, end + array.nbytes
    require(end == room or may_go_on, "it has stray bytes at its end")
    return metadata, arrays, 8 + length + end
