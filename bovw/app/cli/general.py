"""The commands that belong to no one job."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from bovw.app.cli import options


def demo(
    context: Context,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="By default, bovw-demo.")
    ] = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Run every job on the bundled photos."""
    options.execute(context)


def run(
    context: Context,
    config: Annotated[str, Argument(metavar="CONFIG.yaml", help="A file that names a task.")],
    assignments: options.Assignments = None,
    report: options.Report = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    strict: options.Strict = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Run any other command wholly from a YAML file."""
    options.execute(context)


def info(
    context: Context,
    model: options.Model = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Show what a model file holds."""
    options.execute(context)
