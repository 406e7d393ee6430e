"""The model file: safetensors arrays, and JSON that says how they make an estimator.

`docs/formats.md` describes it.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from bovw._core.errors import BovwError, require
from bovw._core.estimator import Estimator, is_fitted
from bovw._runtime.lock import locked
from bovw._runtime.stored import StoredArray
from bovw.io.identity import is_path
from bovw.io.images import PathLike
from bovw.io.output import FileKind, replacing
from bovw.persistence.appendix import NO_END, Contents, append, read_contents
from bovw.persistence.migrations import FORMAT_VERSION, migrated
from bovw.persistence.state import MAPPED, UnknownPartError, flatten, rebuild
from bovw.persistence.tensors import write_tensors

MODEL_FILE = FileKind("model", rb'.{8}\{"__metadata__":\{"bovw":')
# An index can take hours to build, so no other kind of model replaces one by a slip.
NO_INDEX_FILE = FileKind(
    "vocabulary or classifier", MODEL_FILE.signature + rb"(?!.{0,100}image_index)"
)

_FOLDER = "saved_in"


def save(model: Estimator, path: PathLike, *, compact: bool = False) -> None:
    """Write an estimator made of registered parts.

    Only an earlier model file is ever replaced, and an index only by an index. A save waits for
    any command that is writing the same file. To an index's own file only the changes are added,
    unless it is to be ``compact``.
    """
    require(not is_path(model), "the model comes first: bovw.save(model, path)")
    path, arrays = Path(path), dict[str, Any]()
    tree = flatten(model, "model", arrays)
    if getattr(model, "holds_paths", False):
        tree[_FOLDER] = _folder_of(path)
    can_grow = any(name.startswith(MAPPED) for name in arrays)
    header: dict[str, Any] = {"format": FORMAT_VERSION} | ({"end": NO_END} if can_grow else {})
    header |= {"model": tree, "checksum": _checksum(tree, arrays)}
    with locked(path):
        earlier = _readable(path) if can_grow and not compact else None
        # Whoever saves what the file already has may be mending it.
        if earlier and earlier.header != header and append(path, earlier, header, arrays):
            return
        kind = MODEL_FILE if tree["type"] == "image_index" else NO_INDEX_FILE
        with replacing(path, kind) as temporary, temporary.open("wb") as file:
            write_tensors(file, arrays, {"bovw": json.dumps(header)})
            for array in arrays.values():
                if isinstance(array, StoredArray) and array.file.is_lost_with(path):
                    model.leave_file()


def load(path: PathLike, n_jobs: int | None = None) -> Any:
    """Read an estimator, to run on ``n_jobs`` threads. No code in the file is ever run."""
    header, arrays, *_ = _open(Path(path))
    with _blaming(Path(path)):
        tree = header["model"]
        require(header["checksum"] == _checksum(tree, arrays), "its checksum does not match")
        folder = tree.pop(_FOLDER, None)
        model = rebuild(migrated(tree, arrays, int(header["format"])), arrays, n_jobs)
        require(isinstance(model, Estimator), "it holds no estimator")
        if folder not in (None, _folder_of(path)) and is_fitted(model):
            model.moved(folder, _folder_of(path))
        return model


def format_of(path: PathLike) -> int:
    """The format version of a model file."""
    return int(_open(Path(path))[0]["format"])


def _readable(path: Path) -> Contents | None:
    with suppress(BovwError):
        return _open(path)
    return None


def _open(path: Path) -> Contents:
    require(path.exists(), f"{path} does not exist; check the path")
    require(os.access(path, os.R_OK), f"cannot read {path}: permission denied")
    is_model = path.is_file() and MODEL_FILE.describes(path)
    remedy = "name the model before the images, or make one with 'bovw train', 'vocab' or 'index'"
    require(is_model, f"{path} is not a bovw model; {remedy}")
    with _blaming(path):
        contents = read_contents(path)
        require((version := int(contents.header["format"])) > 0, "its format is unknown")
    require(version <= FORMAT_VERSION, f"{path} has the newer format {version}; upgrade bovw")
    return contents


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except UnknownPartError as error:
        raise BovwError(f"{path} {error}") from None
    except Exception as error:  # a damaged file can fail in any way
        cause = error if isinstance(error, BovwError) else "it is cut short or malformed"
        raise BovwError(f"{path} is damaged: {cause}; copy or build it again") from error


def _checksum(tree: Any, arrays: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(tree).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        if not name.startswith(MAPPED):
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _folder_of(path: PathLike) -> str:
    return str(Path(path).resolve().parent)
