"""From settings to the dataclass that they describe, and to the parts inside it."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args, get_origin

from bovw import catalog
from bovw._core.errors import BovwError, require, suggest
from bovw._core.schema import complaint, interpreted, settings_of
from bovw.config.settings import COMMAND_LINE, Setting, Settings, from_preset, plain, simplified


def build[Built](owner: type[Built], settings: Settings) -> Built:
    """Check every setting against the constructor of ``owner``, and call it."""
    annotations, arguments = settings_of(owner), {}
    for key, setting in settings.items():
        name = spelled(key, annotations, f"{setting.where}: there is no setting")
        if name in catalog.PARTS:
            value = _part(name, setting)
        elif _mentions(annotations[name], Path) and _mentions(annotations[name], tuple):
            items = setting.value if isinstance(setting.value, list) else [setting.value]
            value = tuple(as_path(dataclasses.replace(setting, value=item)) for item in items)
        elif _mentions(annotations[name], Path):
            value = as_path(setting)
        else:
            value = interpreted(owner, name, plain(setting.value))
        require(not (problem := complaint(owner, name, value)), f"{setting.where}: {problem}")
        arguments[name] = value
    for field in dataclasses.fields(owner):  # type: ignore[arg-type]
        if field.init and field.default is dataclasses.MISSING and field.name not in arguments:
            remedy = field.metadata.get("remedy", "give it")
            raise BovwError(f"'{field.name}' is missing; {remedy}, or set it in the YAML file")
    return owner(**arguments)


def preset(name: str) -> Any:
    """The unfitted ``ImageClassifier`` that ``bovw train -c NAME`` would train."""
    settings = from_preset(Setting(name, "bovw.preset"))
    classifier = _part("classifier", settings.pop("classifier", Setting(None, "")))
    vectorizer = build(catalog.class_named("image_vectorizer"), settings)
    model = catalog.class_named("image_classifier")()
    return model.set_params(vectorizer=vectorizer, classifier=classifier)


def spelled(word: object, names: Iterable[str], problem: str) -> str:
    """The one of ``names`` that ``word`` means, whatever its case and separators."""
    by_spelling = {simplified(name): name for name in names}
    if simplified(word) not in by_spelling:
        raise BovwError(f"{problem} '{plain(word)}'; {suggest(word, by_spelling.values())}")
    return by_spelling[simplified(word)]


def _part(role: str, setting: Setting) -> Any:
    """A part is a ``type`` with its arguments, just the name of a type, or a list of parts."""
    if setting.value is None:
        return None
    if isinstance(setting.value, list):
        return tuple(
            _part(role, dataclasses.replace(setting, value=item)) for item in setting.value
        )
    arguments = dict(setting.value) if isinstance(setting.value, dict) else {"type": setting}
    kind = arguments.pop("type", Setting(next(iter(catalog.PARTS[role])), setting.where))
    name = spelled(kind.value, catalog.PARTS[role], f"{kind.where}: there is no {role}")
    return build(catalog.class_named(name), arguments)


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
