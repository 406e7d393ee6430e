"""The parts that a downloaded set comes in: folders such as ``train``, ``val`` and ``test``."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

type Role = Literal["train", "validation", "test"]

_WORDS: dict[Role, str] = {
    "train": r"train(ing|val)?|trn",
    "validation": r"val(id(at(e|ion|ing))?)?|dev(el(opment)?)?|eval(uation)?",
    "test": r"test(ing)?|tst|holdout",
}
_FILLER = r"(sets?|data(set)?|images?|imgs?|split|dir)"


class Part(NamedTuple):
    role: Role
    folder: Path  # the one that holds its classes, or else its images
    has_classes: bool

    @property
    def table(self) -> Path | None:
        """The labels that lie among the images of a part with no folders of classes."""
        tables = (
            [] if self.has_classes else list(self.folder.glob("[!.]*.csv", case_sensitive=False))
        )
        return tables[0] if len(tables) == 1 else None


def find_parts(root: Path, images: Iterable[Path]) -> list[Part]:
    """The parts that hold the images under ``root``; none if its sub-folders are classes."""
    inside = list({path.parts[len(root.parts) : -1] for path in images})
    while len(names := {each[0] for each in inside if each}) == 1 and not part_named(*names):
        root, inside = root.joinpath(*names), [each[1:] for each in inside]  # as an archive unpacks
    parts = []
    for name in sorted(names):
        if role := part_named(name):
            folder, below = root / name, {each[1:] for each in inside if each[:1] == (name,)}
            while len(only := {each[:1] for each in below}) == 1 and _is_wrapper(min(only), role):
                folder, below = folder.joinpath(*only.pop()), {each[1:] for each in below}
            parts.append(Part(role, folder, any(below)))
    roles = {part.role for part in parts}
    if "train" not in roles:
        return parts if len(parts) == len(names) and all(p.has_classes for p in parts) else []
    is_all = len(parts) == len(names)
    has_classes = any(part.has_classes or part.table for part in parts if part.role == "train")
    return parts if (is_all or has_classes if len(roles) > 1 else is_all and has_classes) else []


def part_named(name: str) -> Role | None:
    """``Training``, ``seg_test``, ``valSet`` and ``train2017`` are parts; ``trainers`` is none."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    for role, pattern in _WORDS.items():
        if any(re.fullmatch(f"({pattern}){_FILLER}?", word.lower()) for word in words):
            return role
    return None


def _is_wrapper(name: tuple[str, ...], role: Role) -> bool:
    return bool(name) and (
        part_named(name[0]) == role or bool(re.fullmatch(_FILLER, name[0].lower()))
    )
