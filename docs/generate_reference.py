"""Write the reference half of configuration.md from the classes' annotations and docstrings."""

import dataclasses
import inspect
import json
import re
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from bovw import catalog
from bovw.app.base import Task
from bovw.app.launch import TASKS, task_class
from bovw.config.settings import preset_names

PAGE = Path(__file__).with_name("configuration.md")
MARKER = "<!-- The rest is written by docs/generate_reference.py. -->\n"


def page() -> str:
    introduction = PAGE.read_text("utf-8").partition(MARKER)[0]
    return introduction + MARKER + "".join(f"\n{block}\n" for block in _blocks())


def _blocks() -> Iterator[str]:
    yield "## Presets"
    for name in preset_names():
        text = resources.files("bovw.config").joinpath(f"presets/{name}.yaml").read_text("utf-8")
        yield f"### `{name}`\n\n```yaml\n{text}```"
    yield f"## Tasks\n\nEvery task takes these keys.\n\n{_table(Task, set())}"
    common = {field.name for field in dataclasses.fields(Task)}
    for name in TASKS:
        yield f"### `task: {name}`\n\n{_table(task_class(name), common)}"
    for role in (role for role in catalog.PARTS if role != "estimator"):
        yield f"## {role.capitalize()}s"
        for name in catalog.PARTS[role]:
            part = catalog.class_named(name)
            table = _table(part, {"random_state", "n_jobs"})
            yield f"### `type: {name}`\n\n`{part.__name__}`. {_summary(part)}\n\n{table}"


def _summary(owner: type) -> str:
    return inspect.cleandoc(owner.__doc__ or "").partition("\n\n")[0].replace("``", "`")


def _table(owner: type, left_out: set[str]) -> str:
    meanings: dict[str, str] = {}
    for base in reversed(owner.__mro__):
        arguments = (
            inspect.cleandoc(base.__doc__ or "").partition("Args:\n")[2].partition("\n\n")[0]
        )
        meanings |= dict(re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", arguments, re.MULTILINE))
    lines = ["| Key | Default | Meaning |", "| --- | --- | --- |"]
    for field in dataclasses.fields(owner):
        if field.init and field.name not in left_out:
            is_required = field.default is dataclasses.MISSING
            default = "required" if is_required else f"`{json.dumps(field.default, default=str)}`"
            meaning = " ".join(meanings[field.name].replace("``", "`").split())
            lines.append(f"| `{field.name}` | {default.replace(chr(34), '')} | {meaning} |")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
