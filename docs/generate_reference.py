"""Write the reference half of configuration.md from the classes' annotations and docstrings."""

import dataclasses
import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path

from bovw._core import registry
from bovw.app.base import Task
from bovw.app.launch import task_class, task_names
from bovw.app.options import Option, options_of
from bovw.classify.presets import PRESETS
from bovw.config.settings import preset_names, preset_values

PAGE = Path(__file__).with_name("configuration.md")
MARKER = "<!-- The rest is written by docs/generate_reference.py. -->\n"


def page() -> str:
    introduction = PAGE.read_text("utf-8").partition(MARKER)[0]
    return introduction + MARKER + "".join(f"\n{block}\n" for block in _blocks())


def _blocks() -> Iterator[str]:
    yield "## Presets"
    for name in preset_names():
        lines = (f"{key}: {json.dumps(part)}\n" for key, part in preset_values(name).items())
        text = "".join(lines).replace('"', "").replace("[{", "\n  - {").replace("}, {", "}\n  - {")
        text = text.replace("}]", "}").replace(" \n", "\n")
        yield f"### `{name}`\n\n{PRESETS[name].__doc__}\n\n```yaml\n{text}```"
    yield f"## Tasks\n\nEvery task takes these keys.\n\n{_options(options_of(Task))}"
    for name in task_names():
        owner = task_class(name)
        own = {key: each for key, each in options_of(owner).items() if key not in vars(Task)}
        yield f"### `task: {name}`\n\n{_summary(owner)}\n\n{_options(own)}"
    for role in registry.ROLES:
        yield f"## {role.capitalize()}s"
        for name in registry.names_for(role, with_plugins=False):
            part = registry.find(name)
            table = _table(part, {"random_state", "n_jobs"})
            yield f"### `type: {name}`\n\n`{part.__name__}`. {_summary(part)}\n\n{table}"


def _summary(owner: type) -> str:
    return inspect.cleandoc(owner.__doc__ or "").partition("\n\n")[0].replace("``", "`")


def _shown(default: object) -> str:
    if default is dataclasses.MISSING:
        return "required"
    return f"`{json.dumps(default, default=str)}`".replace('"', "")


def _options(options: dict[str, Option]) -> str:
    lines = ["| Key | Command line | Default | Meaning |", "| --- | --- | --- | --- |"]
    for key, (usage, doc, default) in options.items():
        usage = usage and f"`{usage}`".replace("|", r"\|")
        shown = _shown(default() if callable(default) else default)
        lines.append(f"| `{key.replace('__', '.')}` | {usage} | {shown} | {doc} |")
    return "\n".join(lines)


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
            meaning = " ".join(meanings[field.name].replace("``", "`").split())
            lines.append(f"| `{field.name}` | {_shown(field.default)} | {meaning} |")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
