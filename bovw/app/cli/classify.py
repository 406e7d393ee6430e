"""The commands that train a classifier and use it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from bovw.app.cli import options

LabelledImages = Annotated[
    Path | None,
    Argument(metavar="IMAGES", help="A folder, with a sub-folder a class.", show_default=False),
]
Labels = Annotated[
    Path | None, Option(metavar="FILE.csv", help="File names and classes, in place of sub-folders.")
]


def train(
    context: Context,
    images: LabelledImages = None,
    output: options.ModelOutput = None,
    labels: Labels = None,
    test: Annotated[Path | None, Option(metavar="DIR", help="Score the model on these.")] = None,
    test_labels: Labels = None,
    vocabulary: Annotated[
        Path | None, Option(metavar="MODEL", help="Reuse this model's words.")
    ] = None,
    folds: Annotated[
        int | None, Option(metavar="K", help="Cross-validate; 0 skips scoring.")
    ] = None,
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
    """Train a classifier on labelled images."""
    options.execute(context)


def evaluate(
    context: Context,
    model: options.Model = None,
    images: LabelledImages = None,
    labels: Labels = None,
    report: options.Report = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    strict: options.Strict = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Score a classifier on labelled images."""
    options.execute(context)


def predict(
    context: Context,
    model: options.Model = None,
    images: options.Images = None,
    top: Annotated[int | None, Option(metavar="N", help="Classes to list; 3 by default.")] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", "--csv", metavar="FILE.csv", help="Write a table.")
    ] = None,
    report: options.Report = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    strict: options.Strict = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Name the most likely classes of images."""
    options.execute(context)
