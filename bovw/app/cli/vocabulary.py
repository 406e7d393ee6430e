"""The commands that build a vocabulary and apply it."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from bovw.app.cli import options


def vocab(
    context: Context,
    images: options.Images = None,
    output: options.ModelOutput = None,
    words: options.Words = None,
    report: options.Report = None,
    config: options.ConfigOrPreset = None,
    assignments: options.Assignments = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    strict: options.Strict = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Build a vocabulary of visual words from images."""
    options.execute(context)


def encode(
    context: Context,
    model: options.Model = None,
    images: options.Images = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="A .npz or .csv file to write.")
    ] = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    strict: options.Strict = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Turn each image into a vector, with a model's vocabulary."""
    options.execute(context)
