"""The model file: safetensors arrays, and JSON that says how they make an estimator.

`docs/formats.md` describes it.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bovw._core.errors import BovwError, require
from bovw._core.estimator import Estimator, is_fitted
from bovw._core.schema import Array
from bovw._runtime.lock import locked
from bovw._runtime.mapped import blocks_of, spooled
from bovw._runtime.stored import StoredArray
from bovw.io.identity import is_path
from bovw.io.images import PathLike
from bovw.io.output import FileKind, replacing
from bovw.persistence.migrations import FORMAT_VERSION, migrated
from bovw.persistence.state import MAPPED, UnknownPartError, flatten, rebuild
from bovw.persistence.tensors import open_tensors, write_tensors

MODEL_FILE = FileKind("model", rb'.{8}\{"__metadata__":\{"bovw":')
# An index can take hours to build, so no other kind of model replaces one by a slip.
NO_INDEX_FILE = FileKind(
    "vocabulary or classifier", MODEL_FILE.signature + rb"(?!.{0,60}image_index)"
)

_FOLDER = "saved_in"


def save(model: Estimator, path: PathLike) -> None:
    """Write an estimator made of registered parts.

    Only an earlier model file is ever replaced, and an index only by an index. A save waits for
    any command that is writing the same file.
    """
    require(not is_path(model), "the model comes first: bovw.save(model, path)")
    for name in getattr(model, "mapped", ()):
        array = getattr(model, name, None)
        if isinstance(array, StoredArray) and array.file.is_lost_with(Path(path)):
            setattr(model, name, spooled(blocks_of(array)))
    arrays: dict[str, Array] = {}
    tree = flatten(model, "model", arrays)
    if getattr(model, "holds_paths", False):
        tree[_FOLDER] = _folder_of(path)
    header = {"format": FORMAT_VERSION, "model": tree, "checksum": _checksum(tree, arrays)}
    kind = MODEL_FILE if tree["type"] == "image_index" else NO_INDEX_FILE
    with locked(Path(path)), replacing(Path(path), kind) as temporary, temporary.open("wb") as file:
        write_tensors(file, arrays, {"bovw": json.dumps(header)})


def load(path: PathLike, n_jobs: int | None = None) -> Any:
    """Read an estimator, to run on ``n_jobs`` threads. No code in the file is ever run."""
    header, stored = _open(Path(path))
    arrays = {name: a if name.startswith(MAPPED) else np.asarray(a) for name, a in stored.items()}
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


def _open(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    require(path.exists(), f"{path} does not exist; check the path")
    require(os.access(path, os.R_OK), f"cannot read {path}: permission denied")
    is_model = path.is_file() and MODEL_FILE.describes(path)
    remedy = "name the model before the images, or make one with 'bovw train', 'vocab' or 'index'"
    require(is_model, f"{path} is not a bovw model; {remedy}")
    with _blaming(path):
        metadata, arrays = open_tensors(path)
        header = json.loads(metadata["bovw"])
        require((version := int(header["format"])) > 0, "its format is unknown")
    require(version <= FORMAT_VERSION, f"{path} has the newer format {version}; upgrade bovw")
    return header, arrays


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


def _checksum(tree: Any, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(json.dumps(tree).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        if not name.startswith(MAPPED):
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _folder_of(path: PathLike) -> str:
    return str(Path(path).resolve().parent)
