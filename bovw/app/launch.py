"""From a command's name and its sources of settings to a task that is ready to run."""

import dataclasses
import importlib
import inspect
import pkgutil
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, get_type_hints

from bovw import app
from bovw._core.errors import require
from bovw.app.base import Task
from bovw.app.options import options_of
lazy from bovw._core.schema import settings_of
lazy from bovw.config import settings
lazy from bovw.config.build import build, spelled
lazy from bovw.config.settings import Setting, Settings
lazy from bovw.config.sweep import combinations


def task_names() -> list[str]:
    return [name for name in _modules() if task_class(name)]


def task_class(name: str) -> type[Task] | None:
    """The task of ``bovw NAME``: the class ``Name`` in this package's module ``name``."""
    if name not in _modules():
        return None
    return getattr(importlib.import_module(f"bovw.app.{name}"), name.capitalize(), None)


def _modules() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(app.__path__)]


@cache
def _schema(name: str) -> type[Task]:
    """A task as a dataclass of its options. This, unlike its help, needs all that it imports."""
    owner: Any = task_class(name)
    inspect.getmembers(inspect.getmodule(owner))  # resolves the lazy imports, in one go
    hints, fields = get_type_hints(owner, include_extras=True), []
    for key, each in options_of(owner).items():
        if "__" not in key:
            default = each.default() if callable(each.default) else each.default
            field = dataclasses.field(default=default, metadata={"remedy": each.remedy})
            fields.append((key, hints[key], field))
    return dataclasses.make_dataclass(owner.__name__, fields, bases=(owner,), kw_only=True)


def prepare(
    name: str | None,
    config: str | None = None,
    assignments: Sequence[str] = (),
    flags: Mapping[str, Any] | None = None,
) -> Task:
    """Combine preset, file, assignments and flags, of which the later wins.

    ``config`` is a file or a preset's name. With no ``name``, the file says what the task is.
    """
    given = settings.merge(
        _from_config(config, may_be_preset=name is not None),
        *map(settings.from_assignment, assignments),
        settings.from_values(flags or {}, settings.COMMAND_LINE),
    )
    if stated := given.pop("task", None):
        found = spelled(stated.value, task_names(), f"{stated.where}: there is no task")
        require(name in (None, found), f"{stated.where}: this is for 'bovw {found}', not '{name}'")
        name = found
    require(name, f"{config} names no task; add a line such as 'task: train'")
    owner = _schema(name)
    task = _built(owner, given)
    if "sweep" in given and given["sweep"].value:
        task.variants = [
            (choice, _built(owner, settings.merge(given, changes)))
            for choice, changes in combinations(given["sweep"])
        ]
    return task


def _built(owner: type[Task], given: Settings) -> Task:
    preset: Settings = {}
    chosen = given.get("preset", Setting(owner.default_preset, "default"))
    if chosen.value is not None:
        offered = settings.from_preset(chosen, owner.own_presets)
        preset = {key: value for key, value in offered.items() if key in settings_of(owner)}
        require(preset, f"{chosen.where}: preset '{chosen.value}' has no settings for this task")
    merged = settings.merge(preset, owner.implied_settings(given), owner.spelled_out(given))
    merged.pop("preset", None)
    return build(owner, merged)


def _from_config(config: str | None, *, may_be_preset: bool) -> Settings:
    if config is None:
        return {}
    if (
        may_be_preset
        and config.replace("-", "").replace("_", "").isalnum()
        and not Path(config).is_file()
    ):
        return {"preset": Setting(config, "--config")}
    return settings.from_file(Path(config))
