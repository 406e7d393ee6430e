"""An estimator as plain data, and back: a tree of parts, with its arrays set apart.

A part's *state* is every setting and, once it is fitted, every value declared with `learned`. A
file must hold exactly that, so no default ever stands in; a change to it needs a migration.
"""

import dataclasses
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from bovw._core import registry
from bovw._core.errors import BovwError, require
from bovw._core.estimator import Estimator, as_tuple, is_fitted
from bovw._core.schema import Array, complaint, settings_of
from bovw._runtime.stored import StoredArray

MAPPED = "mapped:"  # starts the name of an array that loading does not read

# How a model is run is no part of it: one seed gives one file for any number of threads.
_THREADS = "n_jobs"
_COLUMN_NAMES = "feature_names_in_"  # scikit-learn sets it only when it is given a frame


class UnknownPartError(BovwError):
    """A file names a part that is not registered."""


def state_names(owner: type) -> tuple[list[str], list[str]]:
    """The names of the settings that a file stores, and of the learned values."""
    fields = dataclasses.fields(owner) if issubclass(owner, Estimator) else ()
    return [name for name in settings_of(owner) if name != _THREADS], [
        f.name for f in fields if not f.init
    ]


def flatten(value: Any, place: str, arrays: dict[str, Any]) -> Any:
    """``value`` as JSON, with its arrays of numbers moved to ``arrays``, each once."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.random.RandomState):
        return None  # its state has moved on, and would not repeat the fit
    if isinstance(value, list | tuple | range):
        return [flatten(item, f"{place}.{i}", arrays) for i, item in enumerate(value)]
    if isinstance(value, FrozenEstimator):
        return {"frozen": flatten(value.estimator, place, arrays)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
        return {"labels": flatten(value.tolist(), place, arrays)}
    if isinstance(value, np.ndarray | StoredArray):
        place = next((name for name, other in arrays.items() if other is value), place)
        arrays[place] = value
        return {"array": place}
    kind = type(value).__name__
    require(
        name := registry.name_of(value),
        f"bovw.save stores registered parts only, and {kind} is not one; use joblib.dump, or "
        "bovw.register",
    )
    settings, learned = state_names(type(value))
    for key in settings:
        require(hasattr(value, key), f"{kind} must keep its argument '{key}' as self.{key}")
    stored = settings + [key for key in (*learned, _COLUMN_NAMES) if key in vars(value)]
    mapped = getattr(value, "mapped", ())
    return {"type": name} | {
        key: flatten(getattr(value, key), f"{MAPPED * (key in mapped)}{place}.{key}", arrays)
        for key in stored
    }


def rebuild(node: Any, arrays: dict[str, Any], n_jobs: int | None) -> Any:
    """The inverse of `flatten`. It calls nothing but the constructors of registered parts."""
    if isinstance(node, list):
        return tuple(rebuild(item, arrays, n_jobs) for item in node)
    if not isinstance(node, dict):
        return node
    if "type" in node:
        return _part(node, arrays, n_jobs)
    if "frozen" in node:
        return FrozenEstimator(rebuild(node["frozen"], arrays, n_jobs))
    if "labels" in node:
        labels = np.array(node["labels"], object)  # in a table, numbers and text stay apart
        return np.array(node["labels"]) if labels.ndim == 1 else labels
    if node["array"].startswith(MAPPED):
        return arrays[node["array"]]
    require(np.isfinite(array := arrays[node["array"]]).all(), "it holds NaN")
    return array


def _part(node: dict[str, Any], arrays: dict[str, Array], n_jobs: int | None) -> Any:
    if (owner := registry.find(node["type"])) is None:
        raise UnknownPartError(
            f"needs the part '{node['type']}'; install or import what registers it"
        )
    values = {key: rebuild(item, arrays, n_jobs) for key, item in node.items() if key != "type"}
    column_names = values.pop(_COLUMN_NAMES, None)
    settings, learned = state_names(owner)
    expected = settings + (learned if values.keys() & learned else [])
    for key in sorted(values.keys() ^ expected):
        raise BovwError(f"its {node['type']} {'has a stray' if key in values else 'lacks'} '{key}'")
    for key, value in values.items():
        require(not (problem := complaint(owner, key, value)), str(problem))
    threads = {_THREADS: n_jobs} if _THREADS in settings_of(owner) else {}
    part = owner(**{key: values.pop(key) for key in settings}, **threads)
    if column_names is not None:
        setattr(part, _COLUMN_NAMES, column_names.astype(object))
    if values:
        vars(part).update(values)
        inner = [each for value in values.values() for each in as_tuple(value)]
        require(not any(map(_awaits_fitting, inner)), "one of its parts is not fitted")
        part.check_learned()
    return part


def _awaits_fitting(part: Any) -> bool:
    return isinstance(part, Estimator) and bool(state_names(type(part))[1]) and not is_fitted(part)
