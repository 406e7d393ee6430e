"""From settings to the dataclass that they describe, and to the parts inside it."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args, get_origin

from bovw._core import registry
from bovw._core.errors import BovwError, require, suggest
from bovw._core.schema import complaint, defaults_of, interpreted, settings_of
from bovw.config.settings import COMMAND_LINE, Setting, Settings, plain, simplified

_USUAL = {"color": "dense_color", "network": "learned"}  # settings that hold an extractor


def build[Built](owner: type[Built], settings: Settings) -> Built:
    """Check every setting against the constructor of ``owner``, and call it."""
    annotations, arguments = settings_of(owner), {}
    for key, setting in settings.items():
        name = spelled(key, annotations, f"{setting.where}: there is no setting")
        if (role := "extractor" if name in _USUAL else name) in registry.ROLES:
            value = _part(role, setting, _USUAL.get(name))
        elif _mentions(annotations[name], Path) and _mentions(annotations[name], tuple):
            items = setting.value if isinstance(setting.value, list) else [setting.value]
            value = tuple(as_path(dataclasses.replace(setting, value=item)) for item in items)
        elif _mentions(annotations[name], Path):
            value = as_path(setting)
        else:
            value = interpreted(owner, name, plain(setting.value))
        require(not (problem := complaint(owner, name, value)), f"{setting.where}: {problem}")
        arguments[name] = value
    for name, default in defaults_of(owner).items():
        if default is dataclasses.MISSING and name not in arguments:
            field = getattr(owner, "__dataclass_fields__", {}).get(name, dataclasses.field())
            remedy = field.metadata.get("remedy", "give it")
            raise BovwError(f"'{name}' is missing; {remedy}, or set it in the YAML file")
    return owner(**arguments)


def spelled(word: object, names: Iterable[str], problem: str) -> str:
    """The one of ``names`` that ``word`` means, whatever its case and separators."""
    by_spelling = {simplified(name): name for name in names}
    if simplified(word) not in by_spelling:
        raise BovwError(f"{problem} '{plain(word)}'; {suggest(word, by_spelling.values())}")
    return by_spelling[simplified(word)]


def _part(role: str, setting: Setting, usual: str | None) -> Any:
    """A part is a ``type`` with its arguments, just the name of a type, or a list of parts."""
    if setting.value is None or setting.value is False:
        return None
    if isinstance(setting.value, list):
        return tuple(
            _part(role, dataclasses.replace(setting, value=item), usual) for item in setting.value
        )
    arguments = dict(setting.value) if isinstance(setting.value, dict) else {"type": setting}
    kind = arguments.pop("type", Setting(usual or registry.ROLES[role][1], setting.where))
    owner: Any = registry.find(str(kind.value), role) or registry.find(
        spelled(kind.value, registry.names_for(role), f"{kind.where}: there is no {role}")
    )
    return build(owner, arguments)


def as_path(setting: Setting) -> Path | None:
    """The path that a setting names. One in a file starts from that file, on any system."""
    if setting.value is None or setting.where == COMMAND_LINE:
        return setting.value and Path(setting.value)
    require(not isinstance(setting.value, dict | list), f"{setting.where}: this should be a path")
    return setting.folder / os.path.expanduser(str(setting.value).replace("\\", "/"))  # noqa: PTH111


def _mentions(annotation: Any, kind: type) -> bool:
    annotation = getattr(annotation, "__value__", annotation)
    if kind in (annotation, get_origin(annotation)):
        return True
    return any(_mentions(argument, kind) for argument in get_args(annotation))
