"""The arguments that several commands take, and the way from arguments to a finished task."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from bovw.app.cli import terminal
lazy from bovw.app.launch import prepare

Model = Annotated[Path | None, Argument(metavar="MODEL", help="A model file.", show_default=False)]
Images = Annotated[
    list[Path] | None, Argument(metavar="IMAGES", help="Files or folders.", show_default=False)
]
ModelOutput = Annotated[
    Path | None, Option("-o", "--output", metavar="MODEL", help="The model file to write.")
]
Folder = Annotated[
    Path | None, Option("-o", "--output", metavar="DIR", help="The folder to write to.")
]
Words = Annotated[int | None, Option("-k", "--words", metavar="N", help="The vocabulary's size.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write a page with pictures.")]
Config = Annotated[
    str | None,
    Option("-c", "--config", metavar="FILE", help="A YAML file of settings."),
]
ConfigOrPreset = Annotated[
    str | None,
    Option(
        "-c",
        "--config",
        "--preset",
        metavar="FILE|PRESET",
        help="A YAML file, or a preset: histogram, vlad, fisher or accurate.",
    ),
]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change any YAML setting; dots reach into parts."),
]
Seed = Annotated[int | None, Option(metavar="N", help="The random seed; 0 by default.")]
Jobs = Annotated[int | None, Option("-j", "--jobs", metavar="N", help="Threads; all by default.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")
]
Strict = Annotated[bool, Option("--strict", help="Stop at an unreadable image; do not skip it.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Quiet = Annotated[bool, Option("-q", "--quiet", help="Show no progress.")]


def execute(context: Context) -> None:
    """Run the task of the command in ``context``. Its arguments are the task's settings."""
    flags: dict[str, Any] = {
        name: value
        for name, value in context.params.items()
        if value is not None and value is not False and value not in ((), [])
    }
    config, assignments = flags.pop("config", None), flags.pop("assignments", ())
    if "words" in flags:
        flags["encoder"] = {"n_words": flags.pop("words")}
    name = None if context.command.name == "run" else context.command.name
    with terminal.showing_warnings():
        with _importing():
            task = prepare(name, config, assignments, flags)
        with terminal.showing_progress(enabled=not task.quiet):
            outcome = task.perform()
    terminal.show(outcome, as_json=task.json)
    if task.skipped:
        terminal.warn(f"skipped {len(task.skipped):,} unreadable file(s); --strict stops instead")


@contextmanager
def _importing() -> Iterator[None]:
    """What imports make lives to the end. Collecting among it is a fifth of a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
