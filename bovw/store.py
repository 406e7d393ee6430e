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
import safetensors
import safetensors.numpy
from sklearn.frozen import FrozenEstimator

from bovw import catalog
from bovw.errors import BovwError, require
from bovw.estimator import Estimator
from bovw.io.images import PathLike
from bovw.io.output import FileKind, replacing
from bovw.schema import Array, complaint

FORMAT_VERSION = 1
MODEL_FILE = FileKind("model", rb'.{8}\{"__metadata__":\{"bovw":')

# How a model is run is no part of it: one seed gives one file for any number of threads.
_UNSTORED = ("n_jobs",)
_COLUMN_NAMES = "feature_names_in_"


def save(model: Estimator, path: PathLike) -> None:
    """Write an estimator made of built-in parts. Only an earlier model file is ever replaced."""
    arrays: dict[str, Array] = {}
    tree = _flatten(model, "model", arrays)
    header = {"format": FORMAT_VERSION, "model": tree, "checksum": _checksum(tree, arrays)}
    with replacing(Path(path), MODEL_FILE) as temporary:
        temporary.write_bytes(safetensors.numpy.save(arrays, {"bovw": json.dumps(header)}))


def load(path: PathLike, n_jobs: int | None = None) -> Any:
    """Read an estimator, to run on ``n_jobs`` threads. No code in the file is ever run."""
    version = format_of(path)
    require(version <= FORMAT_VERSION, f"{path} has the newer format {version}; upgrade bovw")
    with _opened(Path(path)) as (header, file):
        arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        is_intact = header["checksum"] == _checksum(header["model"], arrays)
        require(is_intact, "its checksum does not match")
        model = _rebuild(header["model"], arrays, n_jobs)
        require(isinstance(model, Estimator), "it holds no estimator")
        return model


def format_of(path: PathLike) -> int:
    """The format version of a model file."""
    with _opened(Path(path)) as (header, _):
        return int(header["format"])


@contextmanager
def _opened(path: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    require(path.exists(), f"{path} does not exist; check the path")
    require(os.access(path, os.R_OK), f"cannot read {path}: permission denied")
    is_model = path.is_file() and MODEL_FILE.describes(path)
    require(is_model, f"{path} is not a bovw model; make one with 'bovw train' or 'bovw vocab'")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield json.loads(file.metadata()["bovw"]), file
    except MemoryError:
        raise
    except Exception as error:  # a damaged file can fail in any way
        cause = error if isinstance(error, BovwError) else "it is cut short or malformed"
        raise BovwError(f"{path} is damaged: {cause}; copy or build it again") from error


def _flatten(value: Any, place: str, arrays: dict[str, Array]) -> Any:
    """``value`` as JSON, with its arrays of numbers moved to ``arrays``."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.random.RandomState):
        return None  # its state has moved on, and would not repeat the fit
    if isinstance(value, list | tuple | range):
        return [_flatten(item, f"{place}.{i}", arrays) for i, item in enumerate(value)]
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OU":
            return {"labels": _flatten(value.tolist(), place, arrays)}
        arrays[place] = np.ascontiguousarray(value)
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
        key: _flatten(getattr(value, key), f"{place}.{key}", arrays)
        for key in stored
        if key in vars(value) and key not in _UNSTORED
    }


def _rebuild(node: Any, arrays: dict[str, Array], n_jobs: int | None) -> Any:
    if isinstance(node, list):
        return tuple(_rebuild(item, arrays, n_jobs) for item in node)
    if not isinstance(node, dict):
        return node
    if "labels" in node:
        return np.array(node["labels"])
    if "array" in node:
        require(np.isfinite(array := arrays[node["array"]]).all(), "it holds NaN or infinity")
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
    if any(key.endswith("_") for key in values):
        fields = dataclasses.fields(part)
        require(all(hasattr(part, field.name) for field in fields), "a learned value is missing")
        part.check_learned()
    return part


def _checksum(tree: Any, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(json.dumps(tree).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()
