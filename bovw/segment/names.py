"""Names for labels. Labels that get one name become one label."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np
from PIL import ImageColor

from bovw._core.errors import BovwError, require
from bovw._core.schema import Array
from bovw.features.color_spaces import to_space
from bovw.segment.base import LEFT_OUT, Segmentation

type Names = Mapping[str, int | str | Sequence[int | str]] | Sequence[str]

_BASIC = "red green lime blue yellow cyan magenta orange purple brown pink white black grey"


def names_of(names: Names, colors: Array, before: Sequence[str]) -> tuple[str, ...]:
    """Each colour's name, given members as numbers, as colours, or by the names ``before``."""
    found: dict[int, str] = {}
    for name, members in _pairs(names):
        require(name and members, "give a name and its labels, as in leaf=0,2")
        require(name.lower() != "path", "'path' is a column of the tables; choose another name")
        for member in members:
            for label in _labels(member, colors, before):
                other = found.setdefault(label, name)
                require(other == name, f"label {label} is both '{other}' and '{name}'; choose one")
    taken = {name.casefold(): name for name in reversed(found.values())}
    spelled = (found.get(n) or (before[n] if before else f"color {n}") for n in range(len(colors)))
    return tuple(taken.get(name.casefold(), name) for name in spelled)


def color_names(colors: Array) -> tuple[str, ...]:
    """Everyday names, or hex codes where two would be the same."""
    words = _BASIC.split()
    known = np.array(list(map(ImageColor.getrgb, words)))
    names = [words[_nearest(color, known)].replace("lime", "green") for color in colors]
    return tuple(
        name if names.count(name) == 1 else "#" + bytes(color).hex()
        for name, color in zip(names, colors, strict=True)
    )


def merged(result: Segmentation, names: Sequence[str], weights: Array) -> Segmentation:
    """With a label for each name, whose colour is its members' mean by ``weights``."""
    if not names:
        return result
    distinct = tuple(dict.fromkeys(names))
    numbers = np.array([*map(distinct.index, names), LEFT_OUT], np.int16)
    members = numbers[:-1] == np.arange(len(distinct))[:, None]
    palette = (members * weights) @ result.palette / (members @ weights)[:, None]
    labels = result.labels if len(distinct) == len(names) else numbers[result.labels]
    return Segmentation(labels, np.rint(palette).astype(np.uint8), members @ result.areas, distinct)


def _pairs(names: Names) -> Iterable[tuple[str, list[str]]]:
    items = [names] if isinstance(names, str) else names
    pairs = items.items() if isinstance(items, Mapping) else (x.partition("=")[::2] for x in items)
    for name, members in pairs:
        text = ",".join(map(str, np.atleast_1d(members)))
        yield str(name).strip(), list(filter(None, map(str.strip, re.split(r"[,;+]", text))))


def _labels(member: str, colors: Array, before: Sequence[str]) -> list[int]:
    if all(word.isdecimal() for word in member.split()):
        labels = list(map(int, member.split()))
        problem = f"there is no label {max(labels)}; they go from 0 to {len(colors) - 1}"
        require(max(labels) < len(colors), problem)
        return labels
    for names in (before, color_names(colors)):
        if labels := [n for n, name in enumerate(names) if name.casefold() == member.casefold()]:
            return labels
    with suppress(ValueError):
        return [_nearest(np.array(ImageColor.getrgb(member)[:3]), colors)]
    raise BovwError(f"'{member}' is no label; give its number, or a colour such as #3a7d2c")


def _nearest(color: Array, colors: Array) -> int:
    gaps = to_space(colors, "lab") - to_space(color[None], "lab")
    return int(np.linalg.norm(gaps, axis=1).argmin())
