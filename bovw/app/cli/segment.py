"""The command that segments photos."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from bovw.app.cli import options


def segment(
    context: Context,
    images: options.Images = None,
    output: options.Folder = None,
    k: Annotated[
        str | None, Option("-k", metavar="N|auto", help="Colours (5 by default), or regions.")
    ] = None,
    regions: Annotated[bool, Option("--regions", help="Find connected regions instead.")] = False,
    shared: Annotated[
        bool, Option("--shared", help="Fit one palette to all, and save it.")
    ] = False,
    palette: Annotated[Path | None, Option(metavar="MODEL", help="Apply a saved palette.")] = None,
    mask: Annotated[
        Path | None, Option(metavar="IMAGE", help="Leave out the pixels that are dark in this.")
    ] = None,
    masks: Annotated[bool, Option("--masks", help="Also write a mask for each label.")] = False,
    report: options.Report = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    strict: options.Strict = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Divide photos by colour, or into regions that follow objects."""
    options.execute(context)
