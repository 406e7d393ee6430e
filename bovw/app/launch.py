"""From a command's name and its sources of settings to a task that is ready to run."""

import pkgutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bovw._core.errors import require
from bovw._core.schema import settings_of
from bovw.app.base import Task
from bovw.config import settings
from bovw.config.build import build, spelled
from bovw.config.settings import Setting, Settings
from bovw.config.sweep import combinations

TASKS = (
    "demo",
    "vocab",
    "encode",
    "train",
    "evaluate",
    "predict",
    "segment",
    "index",
    "search",
    "organize",
    "cluster",
    "info",
)


def task_class(name: str) -> type[Task]:
    return pkgutil.resolve_name(f"bovw.app.{name}:{name.capitalize()}")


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
        found = spelled(stated.value, TASKS, f"{stated.where}: there is no task")
        require(name in (None, found), f"{stated.where}: this is for 'bovw {found}', not '{name}'")
        name = found
    require(name, f"{config} names no task; add a line such as 'task: train'")
    owner = task_class(str(name))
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
        offered = settings.from_preset(chosen)
        preset = {key: value for key, value in offered.items() if key in settings_of(owner)}
        require(preset, f"{chosen.where}: preset '{chosen.value}' has no settings for this task")
    merged = settings.merge(preset, owner.implied_settings(given), owner.spelled_out(given))
    merged.pop("preset", None)
    return build(owner, merged)


def _from_config(config: str | None, *, may_be_preset: bool) -> Settings:
    if config is None:
        return {}
    if may_be_preset and config.isalnum() and not Path(config).is_file():
        return {"preset": Setting(config, "--config")}
    return settings.from_file(Path(config))
