"""The command that clusters a table."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from bovw.app.cli import options

_METHODS = (
    "kmeans (the default), hartigan, minibatch_kmeans, kmedoids, gmm, spectral, divisive, or a "
    "linkage: ward, single, complete, average, centroid."
)
_METRICS = "euclidean, manhattan, chebyshev, minkowski, hamming, cosine, gower or precomputed."


def cluster(
    context: Context,
    table: Annotated[
        Path | None, Argument(metavar="TABLE", help="A CSV, .npy or .npz file.", show_default=False)
    ] = None,
    output: options.Folder = None,
    k: Annotated[
        str | None, Option("-k", metavar="N|auto", help="Clusters; auto by default.")
    ] = None,
    height: Annotated[float | None, Option(metavar="H", help="Cut the dendrogram here.")] = None,
    method: Annotated[str | None, Option(metavar="NAME", help=_METHODS)] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help=_METRICS)] = None,
    ignore: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Leave a column out; repeat it, or use commas."),
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Use a column that would be left out.")
    ] = None,
    categorical: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Take a column's numbers as codes.")
    ] = None,
    scale: Annotated[
        str | None, Option(metavar="auto|standard|none", help="Whether to standardise numbers.")
    ] = None,
    header_line: Annotated[
        int | None, Option(metavar="N", help="The line that names the columns; 0 if none does.")
    ] = None,
    report: options.Report = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Cluster the rows of a table."""
    options.execute(context)
