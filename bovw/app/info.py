"""Say what a model file holds."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

lazy import numpy as np

from bovw.app.base import Outcome, Table, Task
from bovw.app.options import argument
lazy from bovw._core import registry
lazy from bovw.persistence import store

_PARTS = {
    "vectorizer": "vectorizer_",
    "classifier": "classifier_",
    "extractor": "extractors_",
    "encoder": "encoders_",
}
_FACTS = {
    "palette_": "palette",
    "classes_": "classes",
    "C_": "chosen_C",
    "metric_": "metric",
    "n_sampled_": "sampled_descriptors",
    "n_dimensions": "vector_length",
    "n_images_": "images",
    "n_features_": "features",
    "n_words_": "words",
}


class Info(Task):
    """Show what a model file holds."""

    unused = "config", "assignments", "jobs", "strict"

    model: Path = argument("MODEL", "A model file.")

    def run(self) -> Outcome:
        facts = {"format": store.format_of(self.model), "bytes": self.model.stat().st_size}
        facts = _describe(store.load(self.model)) | facts
        return Outcome(facts, [Table((), list(_rows(facts, "")))])


def _describe(part: Any) -> Any:
    """A part's settings and main findings, with its fitted parts in place of those it was given."""
    if isinstance(part, tuple):
        return _describe(part[0]) if len(part) == 1 else list(map(_describe, part))
    if not isinstance(facts := registry.describe(part), dict):
        return facts
    for name in facts.keys() & _PARTS.keys():
        fitted = vars(part).get(_PARTS[name], vars(part).get(f"{name}_"))
        facts[name] = _describe(getattr(part, name) if fitted is None else fitted)
    if facts.get("vocabulary") is not None:
        facts["vocabulary"] = "reused"
    if isinstance(facts.get("classifier"), dict):
        facts["classifier"].pop("classes", None)
    found = {label: getattr(part, name) for name, label in _FACTS.items() if hasattr(part, name)}
    return facts | {label: np.asarray(value).tolist() for label, value in found.items()}


def _rows(facts: dict[str, Any], indent: str) -> Iterator[tuple[str, str]]:
    for name, value in facts.items():
        is_parts = isinstance(value, list) and value and isinstance(value[0], dict)
        for each in value if is_parts else [value]:
            if isinstance(each, dict):
                yield indent + name, each["type"]
                yield from _rows({k: v for k, v in each.items() if k != "type"}, indent + "  ")
            else:
                text = json.dumps(each, default=repr, ensure_ascii=False)
                yield indent + name, each if isinstance(each, str) else text
