"""The model file: safetensors arrays, and JSON that says how they make an estimator.

`docs/formats.md` describes it.
"""

import dataclasses
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from bovw import catalog
from bovw._core.errors import BovwError, require
from bovw._core.estimator import Estimator, as_tuple, is_fitted
from bovw._core.schema import Array, complaint
from bovw._runtime.mapped import blocks_of, spooled
from bovw._runtime.stored import StoredArray
from bovw.io.identity import is_path
from bovw.io.images import PathLike
from bovw.io.output import FileKind, replacing
from bovw.persistence.tensors import open_tensors, write_tensors

FORMAT_VERSION = 1
MODEL_FILE = FileKind("model", rb'.{8}\{"__metadata__":\{"bovw":')
# An index can take hours to build, so no other kind of model replaces one by a slip.
NO_INDEX_FILE = FileKind(
    "vocabulary or classifier", MODEL_FILE.signature + rb"(?!.{0,60}image_index)"
)

# How a model is run is no part of it: one seed gives one file for any number of threads.
_UNSTORED = ("n_jobs",)
_COLUMN_NAMES = "feature_names_in_"
_FOLDER = "saved_in"
_MAPPED = "mapped:"  # starts the name of an array that loading does not read


def save(model: Estimator, path: PathLike) -> None:
    """Write an estimator made of built-in parts. Only an earlier model file is ever replaced."""
    require(not is_path(model), "the model comes first: bovw.save(model, path)")
    for name in getattr(model, "mapped", ()):
        array = getattr(model, name, None)
        if isinstance(array, StoredArray) and array.file.is_lost_with(Path(path)):
            setattr(model, name, spooled(blocks_of(array)))
    arrays: dict[str, Array] = {}
    tree = _flatten(model, "model", arrays)
    if getattr(model, "holds_paths", False):
        tree[_FOLDER] = _folder_of(path)
    header = {"format": FORMAT_VERSION, "model": tree, "checksum": _checksum(tree, arrays)}
    with replacing(Path(path), MODEL_FILE) as temporary, temporary.open("wb") as file:
        write_tensors(file, arrays, {"bovw": json.dumps(header)})


def load(path: PathLike, n_jobs: int | None = None) -> Any:
    """Read an estimator, to run on ``n_jobs`` threads. No code in the file is ever run."""
    header, stored = _open(Path(path))
    arrays = {name: a if name.startswith(_MAPPED) else np.asarray(a) for name, a in stored.items()}
    with _blaming(Path(path)):
        tree = header["model"]
        require(header["checksum"] == _checksum(tree, arrays), "its checksum does not match")
        folder = tree.pop(_FOLDER, None)
        model = _rebuild(tree, arrays, n_jobs)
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
    except Exception as error:  # a damaged file can fail in any way
        cause = error if isinstance(error, BovwError) else "it is cut short or malformed"
        raise BovwError(f"{path} is damaged: {cause}; copy or build it again") from error


def _flatten(value: Any, place: str, arrays: dict[str, Any]) -> Any:
    """``value`` as JSON, with its arrays of numbers moved to ``arrays``."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.random.RandomState):
        return None  # its state has moved on, and would not repeat the fit
    if isinstance(value, list | tuple | range):
        return [_flatten(item, f"{place}.{i}", arrays) for i, item in enumerate(value)]
    if isinstance(value, np.ndarray | StoredArray):
        if value.dtype.kind in "OU":
            return {"labels": _flatten(np.asarray(value).tolist(), place, arrays)}
        arrays[place] = value
        return {"array": place}
    if isinstance(value, FrozenEstimator):
        return {"frozen": _flatten(value.estimator, place, arrays)}
    require(
        name := catalog.name_of(value),
        f"bovw.save stores built-in parts only, and {type(value).__name__} is not one; "
        "use joblib.dump",
    )
    stored = [field.name for field in dataclasses.fields(value)] + [_COLUMN_NAMES]
    return {"type": name} | {
        key: _flatten(
            getattr(value, key), f"{_MAPPED * (key in value.mapped)}{place}.{key}", arrays
        )
        for key in stored
        if key in vars(value) and key not in _UNSTORED
    }


def _rebuild(node: Any, arrays: dict[str, Array], n_jobs: int | None) -> Any:
    if isinstance(node, list):
        return tuple(_rebuild(item, arrays, n_jobs) for item in node)
    if not isinstance(node, dict):
        return node
    if "labels" in node:
        labels = np.array(node["labels"], object)  # in a table, numbers and text stay apart
        return np.array(node["labels"]) if labels.ndim == 1 else labels
    if "array" in node:
        if node["array"].startswith(_MAPPED):
            return arrays[node["array"]]
        require(np.isfinite(array := arrays[node["array"]]).all(), "it holds NaN")
        return array
    if "frozen" in node:
        return FrozenEstimator(_rebuild(node["frozen"], arrays, n_jobs))

    try:
        part = catalog.class_named(node["type"])()
    except KeyError:
        raise BovwError(f"its part '{node['type']}' is unknown to this version of bovw") from None
    values = {key: _rebuild(item, arrays, n_jobs) for key, item in node.items() if key != "type"}
    if _COLUMN_NAMES in values:
        setattr(part, _COLUMN_NAMES, values.pop(_COLUMN_NAMES).astype(object))
    for key, value in values.items():
        require(not (problem := complaint(type(part), key, value)), str(problem))
        setattr(part, key, value)
    if hasattr(part, "n_jobs"):
        part.n_jobs = n_jobs
    if is_fitted(part):
        fields = dataclasses.fields(part)
        require(all(hasattr(part, field.name) for field in fields), "a learned value is missing")
        inner = [each for key in values if key.endswith("_") for each in as_tuple(values[key])]
        require(not any(map(_awaits_fitting, inner)), "one of its parts is not fitted")
        part.check_learned()
    return part


def _awaits_fitting(part: Any) -> bool:
    learns = isinstance(part, Estimator) and not all(f.init for f in dataclasses.fields(part))
    return learns and not is_fitted(part)


def _checksum(tree: Any, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(json.dumps(tree).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        if not name.startswith(_MAPPED):
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _folder_of(path: PathLike) -> str:
    return str(Path(path).resolve().parent)
