"""Safetensors files, written and opened without holding their arrays in memory."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw._runtime.mapped import blocks_of

MAX_HEADER_BYTES = 1 << 26

_TYPES = {"BOOL": np.dtype("?")} | {
    f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}")
    for kind in "uif"
    for size in (1, 2, 4, 8)
    if (kind, size) != ("f", 1)
}
_CODES = {dtype: code for code, dtype in _TYPES.items()}


def write_tensors(file: BinaryIO, arrays: Mapping[str, Array], metadata: dict[str, str]) -> None:
    """The safetensors library would first join all the arrays in memory."""
    header: dict[str, object] = {"__metadata__": metadata}
    names, end = sorted(arrays, key=lambda name: (-arrays[name].itemsize, name)), 0  # aligned
    for name in names:
        array = arrays[name]
        require(array.dtype in _CODES, f"{name} holds {array.dtype}, which cannot be stored")
        span = [end, end := end + array.nbytes]
        header[name] = {"dtype": _CODES[array.dtype], "shape": array.shape, "data_offsets": span}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for name in names:
        for block in blocks_of(np.atleast_1d(arrays[name])):
            file.write(np.ascontiguousarray(block).data)


def map_tensors(path: Path) -> tuple[dict[str, str], dict[str, Array]]:
    """A file's metadata, and its arrays as read-only maps. They must tile the file exactly."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        require(length <= MAX_HEADER_BYTES, f"its header is over {MAX_HEADER_BYTES >> 20} MB")
        header = json.loads(file.read(length))
        content = np.memmap(file, np.uint8, "r")[8 + length :]
    metadata, arrays, end = header.pop("__metadata__"), {}, 0
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        start, stop = entry["data_offsets"]
        require(end == start <= stop <= len(content), "it is cut short")
        require(min(entry["shape"], default=0) >= 0, "it is malformed")
        arrays[name] = content[start:stop].view(_TYPES[entry["dtype"]]).reshape(entry["shape"])
        end = stop
    require(end == len(content), "it has stray bytes at its end")
    return metadata, arrays
