"""Say what a model file holds."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bovw import catalog, store
from bovw.tasks.base import Outcome, Table, Task, required

_FACTS = {
    "classes_": "classes",
    "C_": "chosen_C",
    "metric_": "metric",
    "n_sampled_": "sampled_descriptors",
    "n_dimensions": "vector_length",
}


@dataclass(kw_only=True)
class Info(Task):
    """``bovw info``.

    Args:
        model: The model file.
    """

    model: Path = required("give a model file")

    def run(self) -> Outcome:
        facts = {"format": store.format_of(self.model), "bytes": self.model.stat().st_size}
        facts = _describe(store.load(self.model)) | facts
        return Outcome(facts, [Table((), list(_rows(facts, "")))])


def _describe(part: Any) -> dict[str, Any]:
    """A part's settings and main findings, with its fitted parts in place of those it was given."""
    facts = catalog.describe(part)
    for name in facts:
        if catalog.name_of(fitted := getattr(part, f"{name}_", None)):
            facts[name] = _describe(fitted)
    if facts.get("vocabulary") is not None:
        facts["vocabulary"] = "given"
    found = {label: getattr(part, name) for name, label in _FACTS.items() if hasattr(part, name)}
    if isinstance(facts.get("classifier"), dict):
        facts["classifier"].pop("classes", None)
    return facts | {
        key: getattr(value, "tolist", lambda v=value: v)() for key, value in found.items()
    }


def _rows(facts: dict[str, Any], indent: str) -> Any:
    for name, value in facts.items():
        if isinstance(value, dict):
            yield indent + name, value["type"]
            yield from _rows({k: v for k, v in value.items() if k != "type"}, indent + "  ")
        else:
            yield (
                indent + name,
                value
                if isinstance(value, str)
                else json.dumps(value, default=repr, ensure_ascii=False),
            )
