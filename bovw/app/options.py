"""Declaring a task's options, once for the command line, YAML and the reference.

    images: Paths = argument("IMAGES...", "Images or folders.")
    output: Path = required("-o --output DIR", "The folder to write to.")
    top: Count = option("--top N", "How many to list.", 10)
    max_side: Count = setting("Only in YAML, and with --set.", lambda: ImageIndex.max_side)
    encoder__n_words = option("--words N", "Short for --set encoder.n_words=N.")

The annotation says which values are valid. It is evaluated only when the task is to run, as is a
default that is a function, so that ``--help`` imports no library.
"""

from dataclasses import MISSING
from typing import Any, NamedTuple


class Option(NamedTuple):
    """A setting of a task.

    Attributes:
        usage: Its flags, then a name for its value: none for a switch, ``N`` for a whole number,
            ``X`` for any number, and with ``...`` if there can be several.
    """

    usage: str
    doc: str
    default: Any = None

    @property
    def flags(self) -> list[str]:
        return [word for word in self.usage.split() if word.startswith("-")]

    @property
    def metavar(self) -> str:
        return " ".join(self.usage.split()[len(self.flags) :])

    @property
    def remedy(self) -> str:
        """How to give it, if it is missing."""
        if self.flags:
            return f"give {self.flags[0]} {self.metavar}"
        return f"give {self.doc[0].lower()}{self.doc[1:].partition('. ')[0].rstrip('.')}"


def argument(metavar: str, doc: str) -> Any:
    return Option(metavar, doc, MISSING)


def required(usage: str, doc: str) -> Any:
    return Option(usage, doc, MISSING)


def option(usage: str, doc: str, default: Any = None) -> Any:
    return Option(usage, doc, default)


def setting(doc: str, default: Any = None) -> Any:
    return Option("", doc, default)


def options_of(owner: type) -> dict[str, Option]:
    """Those that a class declares or inherits: the required ones first, then the most specific."""
    found: dict[str, Option] = {}
    for base in owner.__mro__:
        for name, value in vars(base).items():
            if isinstance(value, Option):
                found.setdefault(name, value)
    return dict(sorted(found.items(), key=lambda item: item[1].default is not MISSING))
