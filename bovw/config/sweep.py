"""Every combination of the values that a sweep lists."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from bovw._core.errors import require
from bovw.config.build import spelled
from bovw.config.settings import Setting, Settings, merge, plain

MAX_COMBINATIONS = 256

_SWEPT = "preset", "extractor", "encoder", "classifier", "max_side"


def combinations(sweep: Setting) -> Iterator[tuple[dict[str, Any], Settings]]:
    """Each combination: as values by dotted name, and as settings to lay over the others."""
    axes = dict(_axes(sweep, ""))
    count = math.prod(len(axis.value) for axis in axes.values())
    require(
        count <= MAX_COMBINATIONS,
        f"{sweep.where}: {count:,} combinations are over {MAX_COMBINATIONS}",
    )
    for values in itertools.product(*(axis.value for axis in axes.values())):
        choice = dict(zip(axes, values, strict=True))
        layers = (_nested(name, replace(axes[name], value=value)) for name, value in choice.items())
        yield {name: plain(value) for name, value in choice.items()}, merge(*layers)


def _axes(setting: Setting, prefix: str) -> Iterator[tuple[str, Setting]]:
    """The lists of values, whether their names were written with dots or nested."""
    for key, inner in setting.value.items():
        name = prefix + key
        spelled(name.partition(".")[0], _SWEPT, f"{inner.where}: a sweep cannot change")
        if isinstance(inner.value, dict):
            yield from _axes(inner, f"{name}.")
        else:
            is_list = isinstance(inner.value, list) and inner.value
            require(is_list, f"{inner.where}: give a list of values for {name}, as in [64, 256]")
            yield name, inner


def _nested(name: str, setting: Setting) -> Settings:
    head, dot, rest = name.partition(".")
    return {head: replace(setting, value=_nested(rest, setting)) if dot else setting}
