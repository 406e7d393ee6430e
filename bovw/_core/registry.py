"""The names by which YAML and model files know parts. Neither ever holds an import path."""

import dataclasses
import importlib
import pkgutil
from collections.abc import Callable, Iterator
from typing import Any
lazy from importlib.metadata import entry_points

from bovw._core.errors import BovwError, require
from bovw._core.estimator import Estimator, estimator
from bovw._core.schema import defaults_of

ENTRY_POINT_GROUP = "bovw.parts"
# The settings that take a part: where ours are found, and the one that needs no `type`.
ROLES = {
    "extractor": ("features", "dense_sift"),
    "encoder": ("encode", "histogram"),
    "clusterer": ("cluster", "kmeans"),
    "classifier": ("classify", "svm"),
    "segmenter": ("segment", "colors"),
}
_PACKAGES = "features", "encode", "classify", "cluster", "search", "places", "segment", "table"

_classes: dict[str, type] = {}
_roles: dict[str, str | None] = {}


def register[Class: type](name: str, role: str | None = None) -> Callable[[Class], Class]:
    """A class decorator that lets YAML and model files use an extractor or an encoder by name.

    Its settings are its constructor's arguments, which it keeps as attributes of the same names.
    """
    require(isinstance(name, str) and name.isidentifier(), 'give a name, as in @register("edges")')

    def enter(part: Class) -> Class:
        if not _is_ours(part):
            list(_imports(_PACKAGES))  # so that one of our names is known to be taken
        other = _classes.get(name, part)
        is_same = (other.__module__, other.__qualname__) == (part.__module__, part.__qualname__)
        require(is_same, f"the name '{name}' belongs to {other.__qualname__}; choose another")
        if issubclass(part, Estimator) and "__init__" not in vars(part):
            estimator(part)
        methods = {"extract": "extractor", "encode": "encoder"}
        implied = next((each for method, each in methods.items() if hasattr(part, method)), None)
        _classes[name], _roles[name] = part, role if role or _is_ours(part) else implied
        require(_roles[name] or _is_ours(part), f"{part.__name__} has no extract or encode method")
        return part

    return enter


def find(name: str, role: str | None = None) -> type | None:
    """The class of that name. No more is imported than it takes to find it."""
    modules = _imports((ROLES[role][0],) if role else _PACKAGES)
    while name not in _classes and next(modules, None):
        pass
    if name not in _classes:
        _load_entry_points(name)
    return _classes.get(name) if role in (None, _roles.get(name)) else None


def names_for(role: str, *, with_plugins: bool = True) -> list[str]:
    """The names of all the parts that can fill a role."""
    list(_imports([ROLES[role][0]]))
    if with_plugins:
        _load_entry_points(None)
    names = [name for name, own in _roles.items() if own == role]
    return sorted(name for name in names if with_plugins or _is_ours(_classes[name]))


def name_of(part: object) -> str | None:
    """The name of a registered part, or None for any other, a subclass included."""
    return next((name for name, each in _classes.items() if each is type(part)), None)


def describe(part: Any, changed_only: bool = False) -> Any:
    """A value as YAML would give it; of a registered part, all settings or the changed ones."""
    if isinstance(part, list | tuple):
        return [describe(each, changed_only) for each in part]
    if name_of(part) is None:
        return part
    described: dict[str, Any] = {"type": name_of(part)}
    for name, default in defaults_of(type(part)).items():
        is_default = default is not dataclasses.MISSING and repr(getattr(part, name)) == repr(
            default
        )
        if name not in ("n_jobs", "random_state") and not (changed_only and is_default):
            described[name] = describe(getattr(part, name), changed_only)
    return described


def _is_ours(part: type) -> bool:
    return part.__module__.startswith("bovw.")


def _imports(packages: Any) -> Iterator[object]:
    """Import our modules one by one. Each registers its own parts."""
    for package in (importlib.import_module(f"bovw.{name}") for name in packages):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            yield importlib.import_module(module.name)


def _load_entry_points(name: str | None) -> None:
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        if name in (None, entry.name) and entry.name not in _classes:
            try:
                part = entry.load()
            except Exception as error:  # another's code can fail in any way
                if name is None:
                    continue
                raise BovwError(
                    f"cannot load the part '{name}' ({entry.value}): {error}"
                ) from error
            register(entry.name)(part)
