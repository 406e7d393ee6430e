"""Layers of settings that remember where each one was written."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

lazy from ruamel.yaml import YAML
lazy from ruamel.yaml.constructor import DuplicateKeyError
lazy from ruamel.yaml.error import YAMLError
lazy from ruamel.yaml.scalarbool import ScalarBoolean

from bovw._core.errors import BovwError, require, suggest
lazy from bovw._core.registry import describe
lazy from bovw.classify.presets import PRESETS
lazy from bovw.io.text import read_text

MAX_BYTES = 1 << 20
MAX_DEPTH = 16
MAX_VALUES = 10_000  # counted with aliases expanded
COMMAND_LINE = "command line"


@dataclass(frozen=True)
class Setting:
    """A value, which may be further settings; where it was written; and what paths start from."""

    value: Any
    where: str
    folder: Path = Path()


type Settings = dict[str, Setting]


def simplified(name: object) -> str:
    """A name without its case and separators: ``DenseSIFT`` and ``dense_sift`` are one."""
    return "".join(filter(str.isalnum, str(name))).lower()


def plain(value: Any) -> Any:
    """A setting's value without the notes of where each piece was written."""
    if isinstance(value, dict):
        return {key: plain(setting.value) for key, setting in value.items()}
    return list(map(plain, value)) if isinstance(value, list) else value


def preset_names() -> list[str]:
    return sorted(PRESETS)


def preset_values(name: str) -> dict[str, Any]:
    """A preset as YAML would give it."""
    return {key: describe(part, changed_only=True) for key, part in PRESETS[name]().items()}


def from_preset(name: Setting, own: Mapping[str, Mapping[str, Any]] | None = None) -> Settings:
    """One of a task's ``own`` presets, or else one of the classifier's."""
    wanted, known = simplified(name.value), {simplified(key): v for key, v in (own or {}).items()}
    problem = f"there is no preset '{name.value}'; {suggest(name.value, [*PRESETS, *(own or ())])}"
    require(wanted in known or wanted in PRESETS, f"{name.where}: {problem}")
    return from_values(known.get(wanted) or preset_values(wanted), f"preset {name.value}")


def from_file(path: Path) -> Settings:
    document = _parse(read_text(path, MAX_BYTES), str(path))
    require(isinstance(document, dict), f"{path} should hold settings, as 'key: value' lines")
    return _settings(document, str(path), path.parent, numbered=True)


def from_values(values: Mapping[str, Any], where: str) -> Settings:
    return _settings(values, where, Path(), numbered=False)


def from_assignment(assignment: str) -> Settings:
    """The settings of ``dotted.key=value``, where the value is YAML."""
    key, equals, text = assignment.partition("=")
    where = f"--set {key}"
    require(key and equals, f"{where} needs a value, as in --set encoder.n_words=512")
    require(key.count(".") < MAX_DEPTH, f"{where} is nested too deeply")
    value = _parse(text, where)
    for name in reversed(key.split(".")):
        value = {name.strip(): value}
    return from_values(value, where)


def merge(*layers: Settings) -> Settings:
    """Later layers win, key by key. A part that changes its ``type`` starts afresh."""
    merged: Settings = {}
    for layer in layers:
        for key, new in layer.items():
            same = next((other for other in merged if simplified(other) == simplified(key)), key)
            old = merged.pop(same, None)
            merged[key] = new if old is None else replace(new, value=_overridden(old, new.value))
    return merged


def _overridden(old: Setting, new: Any) -> Any:
    if not isinstance(new, dict):
        return new
    if isinstance(old.value, list) and "type" not in new:  # a change to each of several parts
        return [_overridden(replace(old, value=part), new) for part in old.value]
    before = {"type": old} if isinstance(old.value, str) else old.value
    if not isinstance(before, dict):
        return new
    types = {simplified(part["type"].value) for part in (before, new) if "type" in part}
    return merge(before, new) if len(types) < 2 else new


def _parse(text: str, where: str) -> Any:
    yaml = YAML()
    yaml.max_depth = MAX_DEPTH
    try:
        return yaml.load(text)
    except (YAMLError, ValueError, TypeError) as error:
        if mark := getattr(error, "problem_mark", None):
            where += f", line {mark.line + 1}"
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        if isinstance(error, DuplicateKeyError):
            problem = problem.partition(" with value")[0] + "; keep one"
        elif "'\\t'" in problem:
            problem = "YAML allows no tab here; use spaces"
        elif "max_depth" in str(error):
            problem = f"settings may nest only {MAX_DEPTH} deep"
        raise BovwError(f"{where}: {problem}") from error


def _settings(mapping: Any, source: str, folder: Path, *, numbered: bool) -> Settings:
    # A shell may hand over any number of file names.
    budget = itertools.count() if source == COMMAND_LINE else iter(range(MAX_VALUES))

    def convert(node: Any, depth: int, where: str) -> Any:
        is_small = next(budget, None) is not None and depth <= MAX_DEPTH
        require(is_small, f"{source} has over {MAX_VALUES:,} values, or nests too deeply")
        if isinstance(node, list | tuple):
            return [convert(item, depth + 1, where) for item in node]
        if not isinstance(node, Mapping):
            return bool(node) if isinstance(node, ScalarBoolean) else node
        lines = (node.lc.data or {}) if numbered else {}  # type: ignore[attr-defined]
        settings: Settings = {}
        for key, value in node.items():
            here = f"{source}, line {lines[key][0] + 1}" if key in lines else where
            name = str(key).lower()
            is_new = simplified(name) not in map(simplified, settings)
            require(is_new, f"{here}: found duplicate key '{key}'; keep one")
            settings[name] = Setting(convert(value, depth + 1, here), here, folder)
        return settings

    return convert(mapping, 0, source)
