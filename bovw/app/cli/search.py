"""The commands that index, search and organise a collection of photos."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from bovw.app.cli import options


def index(
    context: Context,
    images: options.Images = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="INDEX", help="The index to make or update.")
    ] = None,
    n_words: Annotated[
        str | None, Option("-k", "--words", metavar="N|auto", help="The vocabulary's size.")
    ] = None,
    rebuild: Annotated[bool, Option("--rebuild", help="Start afresh from these images.")] = False,
    config: options.Config = None,
    assignments: options.Assignments = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    strict: options.Strict = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Index photos for search; again, to take in changes."""
    options.execute(context)


def search(
    context: Context,
    index: Annotated[
        Path | None, Argument(metavar="INDEX", help="An index file.", show_default=False)
    ] = None,
    query: Annotated[
        list[Path] | None,
        Argument(metavar="QUERY", help="Files or folders.", show_default=False),
    ] = None,
    top: Annotated[int | None, Option(metavar="N", help="Hits to list; 10 by default.")] = None,
    region: Annotated[
        str | None, Option(metavar="X,Y,W,H", help="Search for this part of the query, in pixels.")
    ] = None,
    report: options.Report = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    jobs: options.Jobs = None,
    strict: options.Strict = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Find the indexed photos that show what a query shows."""
    options.execute(context)


def organize(
    context: Context,
    images: options.Images = None,
    output: options.Folder = None,
    k: Annotated[
        str | None, Option("-k", metavar="N|auto", help="Groups; auto by default.")
    ] = None,
    links: Annotated[bool, Option("--links", help="Also make a folder of links a group.")] = False,
    copies: Annotated[bool, Option("--copies", help="The same, with copies.")] = False,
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
    """Group photos by content, and find near-duplicates."""
    options.execute(context)
