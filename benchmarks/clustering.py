"""The clustering toolbox, beside the best peer of each method."""

import csv
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score, pairwise_distances

import bovw
from benchmarks.harness import Row, Tables, Timed, best_time, command, isolated
from benchmarks.kmeans import descriptors, superkmeans
from bovw import cluster
from bovw._core.schema import Array
from bovw._runtime import parallel

_SHAPES = "spiral", "chainlink", "lsun", "target"
_PENGUINS = [word for name in ("species", "island", "sex", "year") for word in ("--ignore", name)]


def run(data: Path) -> Tables:
    yield "Tables", _tables(data / "tables")
    rows = descriptors(data, 10_000).astype(np.float32)
    birch = _points(data / "tables/birch1.csv")[0]
    extract, paths = bovw.SIFT(100_000).extract, bovw.list_images(data / "ukbench")
    sift = np.concatenate([each.descriptors for each in parallel.imap(extract, paths, None)])
    races = [
        ("K-means on `birch1`", "bkmeans", birch, _kmeans, _bkmeans),
        ("K-medoids, 10,000 × 128, k = 100", "FasterPAM", rows, _medoids, _fasterpam),
        ("Average linkage, 10,000 × 128", "fastcluster", rows, _linkage, _fastcluster),
        (f"65,536 words from {len(sift):,} descriptors", "superkmeans", sift, _tree, _superkmeans),
    ]
    yield "Methods", [_race(*race) for race in races]


def _points(path: Path) -> tuple[Array, Array]:
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1]


def _tables(folder: Path) -> list[Row]:
    results = {}
    for name in ("s1", "unbalance", "a3", "birch1"):
        rows, truth = _points(folder / f"{name}.csv")
        means = cluster.Codebook(
            np.array([rows[truth == t].mean(axis=0) for t in np.unique(truth)])
        )
        fits = (
            cluster.KMeans(len(means.centres), random_state=seed).fit(rows) for seed in range(10)
        )
        n_whole = sum(
            len(np.unique(means.nearest(f.cluster_centers_)[0])) == f.n_clusters for f in fits
        )
        chosen = _clustered(folder / f"{name}.csv", "label", "--ignore", "label")[0]
        results[f"`{name}`, {len(means.centres)} clusters"] = (
            f"all found by {n_whole} of 10 seeds; `-k auto` gives {chosen}"
        )
    for method, names in (("single", _SHAPES), ("spectral", _SHAPES[1:3])):
        for name in names:
            count = len(np.unique(_points(path := folder / f"{name}.csv")[1]))
            score = _clustered(path, "label", "--ignore", "label", "--method", method, "-k", count)[
                1
            ]
            results[f"`{name}`, `--method {method}`"] = f"ARI {score:.3f}"
    for name, truth, words in (
        ("penguins", "species", [*_PENGUINS, "-k", 3]),
        ("votes", "label", ["--ignore", "label", "-k", 2]),
    ):
        results[f"`{name}`"] = (
            f"ARI {_clustered(folder / f'{name}.csv', truth, *words)[1]:.3f}, on all rows"
        )
    return [{"Table": name, "Result": result} for name, result in results.items()]


def _clustered(path: Path, truth: str, *arguments: object) -> tuple[int, float]:
    with tempfile.TemporaryDirectory() as out:
        count = command("bovw", "cluster", path, "-o", out, "--json", "-q", *arguments).output[
            "n_clusters"
        ]
        with Path(out, "labels.csv").open() as file:
            pairs = [(row[truth], row["cluster"]) for row in csv.DictReader(file)]
    return count, adjusted_rand_score(*zip(*pairs, strict=True))


Fit = Callable[[Array], Any]


def _race(work: str, peer: str, rows: Array, ours: Fit, theirs: Fit) -> Row:
    floats = rows.astype(np.float32) if rows.dtype == np.uint8 else rows
    (mine, my_error) = isolated(_timed, ours, rows)
    (other, other_error) = isolated(_timed, theirs, floats)
    return {
        "": work,
        "bovw, s": f"{mine:.2f}",
        "Peer, s": f"{other:.2f} ({peer})",
        "Ratio": f"{other / mine:.1f}",
        "Error against the peer's": f"{my_error / other_error - 1:+.2%}",
    }


def _timed(fit: Fit, rows: Array) -> tuple[float, float]:
    seconds, found = best_time(lambda: fit(rows), 3)
    if np.ndim(found):  # centres, judged on every 20th row by its exact nearest
        found = (
            cluster.Codebook(found)
            .nearest(rows[:: 20 if len(found) > 1000 else 1], n_jobs=-1)[1]
            .mean()
        )
    return seconds, float(found)


def _kmeans(rows: Array) -> Array:
    return cluster.KMeans(100, random_state=0).fit(rows).cluster_centers_


def _bkmeans(rows: Array) -> Array:
    from bkmeans import BKMeans

    return BKMeans(n_clusters=100, random_state=0).fit(rows).cluster_centers_


def _medoids(rows: Array) -> float:
    return cluster.KMedoids(100, random_state=0).fit(rows).inertia_


def _fasterpam(rows: Array) -> float:
    import kmedoids

    return kmedoids.fasterpam(pairwise_distances(rows), 100, random_state=0).loss


def _linkage(rows: Array) -> float:
    return cluster.AgglomerativeClustering(linkage="average").fit(rows).merges_[:, 2].sum()


def _fastcluster(rows: Array) -> float:
    import fastcluster

    return fastcluster.linkage(rows, "average")[:, 2].sum()


def _tree(rows: Array) -> Array:
    return cluster.HierarchicalKMeans(65_536, random_state=0).fit(rows).cluster_centers_


def _superkmeans(rows: Array) -> Timed:
    return superkmeans(rows, 65_536, hierarchical=True)
