"""K-means on dense RootSIFT descriptors, beside scikit-learn, faiss and superkmeans."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import bovw
from benchmarks.harness import Row, Tables, Timed, best_time, isolated
from bovw._core.schema import Array
from bovw.cluster import Codebook, HierarchicalKMeans, KMeans

CENTRES, ITERATIONS = 1024, 20
_PLAIN = {"init": "random", "n_init": 1, "tol": 0, "random_state": 0}

Fit = Callable[[Array], Array | Timed]


def run(data: Path) -> Tables:
    rows = descriptors(data, 500_000)
    fits = PLAIN_FITS | {"superkmeans, sq8": partial(_superkmeans, quantizer="sq8")}
    contenders = {
        name: partial(fit, count=CENTRES, iterations=ITERATIONS) for name, fit in fits.items()
    }
    yield "500,000 descriptors, 1,024 centres, 20 iterations", _race(rows, contenders)
    rough = {"bovw": _our_tree, "bovw, 4 iterations a split": _our_quick_tree}
    rough["superkmeans"] = partial(superkmeans, count=CENTRES)
    yield (
        "The same, roughly: `HierarchicalKMeans` and superkmeans's defaults",
        _race(rows, rough, 3),
    )
    defaults = {"bovw": _our_defaults, "scikit-learn": _scikit_learn_defaults}
    yield "200,000 descriptors, 1,024 centres, defaults", _race(rows[:200_000], defaults)


def descriptors(data: Path, count: int) -> Array:
    paths, rng = bovw.list_images(data / "scene15/train"), np.random.default_rng(0)
    share, extractor = -(-count // len(paths)), bovw.DenseSIFT()
    drawn = [
        rng.choice(extractor.extract(path).descriptors, share, replace=False) for path in paths
    ]
    return rng.permutation(np.concatenate(drawn))[:count]


def _race(rows: Array, contenders: dict[str, Fit], repeats: int = 1) -> list[Row]:
    results = {}
    for name, fit in contenders.items():
        given = rows if name.startswith("bovw") else rows.astype(np.float32)
        seconds, centres = isolated(_timed, fit, given, repeats, old_blas=name == "faiss")
        results[name] = seconds, Codebook(centres).nearest(rows, n_jobs=-1)[1].mean()
    return [
        {
            "": name,
            "Seconds": f"{seconds:.2f}",
            "Ratio": f"{seconds / results['bovw'][0]:.1f}",
            "Mean squared error": f"{error:,.0f}",
        }
        for name, (seconds, error) in results.items()
    ]


def _timed(fit: Fit, rows: Array, repeats: int) -> tuple[float, Array]:
    fit(rows[: 4 * CENTRES])  # imports and compiles
    return best_time(lambda: fit(rows), repeats)


def _ours(rows: Array, count: int, iterations: int) -> Array:
    return KMeans(count, max_iter=iterations, refine=False, **_PLAIN).fit(rows).cluster_centers_


def _our_defaults(rows: Array) -> Array:
    return KMeans(CENTRES, random_state=0).fit(rows).cluster_centers_


def _our_tree(rows: Array) -> Array:
    return HierarchicalKMeans(CENTRES, random_state=0).fit(rows).cluster_centers_


def _our_quick_tree(rows: Array) -> Array:
    split = KMeans(init="random", max_iter=4, refine=False, sample_size=8192)
    return HierarchicalKMeans(CENTRES, clusterer=split, random_state=0).fit(rows).cluster_centers_


def _scikit_learn(rows: Array, count: int, iterations: int) -> Array:
    from sklearn import cluster

    return cluster.KMeans(count, max_iter=iterations, **_PLAIN).fit(rows).cluster_centers_


def _scikit_learn_defaults(rows: Array) -> Array:
    from sklearn import cluster

    return cluster.KMeans(CENTRES, random_state=0).fit(rows).cluster_centers_


def _faiss(rows: Array, count: int, iterations: int) -> Array:
    import faiss

    every_row = {"min_points_per_centroid": 1, "max_points_per_centroid": len(rows)}
    model = faiss.Kmeans(rows.shape[1], count, niter=iterations, **every_row)
    model.train(rows)
    return model.centroids


def superkmeans(rows: Array, count: int, **options: object) -> Timed:
    """It has no wheel for this Python, so it runs in the one that ``SUPERKMEANS_PYTHON`` names."""
    script = Path(__file__).with_name("peers") / "superkmeans_fit.py"
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/rows.npy", rows.astype(np.float32, copy=False))
        words = os.environ["SUPERKMEANS_PYTHON"], script, folder, str(count), json.dumps(options)
        seconds = float(subprocess.check_output(words).split()[-1])
        return Timed(seconds, np.load(f"{folder}/centres.npy"))


def _superkmeans(rows: Array, count: int, iterations: int, quantizer: str = "f32") -> Timed:
    every_row = {"sampling_fraction": 1.0, "max_points_per_cluster": len(rows)}
    flat = {"hierarchical": False, "iters": iterations, "early_termination": False}
    return superkmeans(rows, count, quantizer=quantizer, **every_row, **flat)


PLAIN_FITS = {
    "bovw": _ours,
    "scikit-learn": _scikit_learn,
    "faiss": _faiss,
    "superkmeans": _superkmeans,
}
