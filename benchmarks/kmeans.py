"""K-means on dense RootSIFT descriptors, beside scikit-learn, faiss and superkmeans."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import bovw
from benchmarks.harness import Row, Tables, best_time, isolated
from bovw.cluster import Codebook, KMeans
from bovw.schema import Array

CENTRES, ITERATIONS = 1024, 20
_PLAIN = {"init": "random", "n_init": 1, "max_iter": ITERATIONS, "tol": 0}

Fit = Callable[[Array], Array]


def run(data: Path) -> Tables:
    rows = descriptors(data, 500_000)
    contenders: dict[str, Fit] = {
        "bovw": partial(_ours, **_PLAIN, refine=False),
        "scikit-learn": partial(_scikit_learn, **_PLAIN),
        "faiss": _faiss,
        "superkmeans, f32": partial(_superkmeans, quantizer="f32"),
        "superkmeans, sq8": partial(_superkmeans, quantizer="sq8"),
    }
    yield "500,000 descriptors, 1,024 centres, 20 iterations", _race(rows, contenders)
    defaults = {"bovw": _ours, "scikit-learn": _scikit_learn}
    yield "200,000 descriptors, 1,024 centres, defaults", _race(rows[:200_000], defaults)


def descriptors(data: Path, count: int) -> Array:
    paths, rng = bovw.list_images(data / "scene15/train"), np.random.default_rng(0)
    share, extractor = -(-count // len(paths)), bovw.DenseSIFT()
    drawn = [
        rng.choice(extractor.extract(path).descriptors, share, replace=False) for path in paths
    ]
    return rng.permutation(np.concatenate(drawn))[:count]


def _race(rows: Array, contenders: dict[str, Fit]) -> list[Row]:
    results = {}
    for name, fit in contenders.items():
        given = rows if name == "bovw" else rows.astype(np.float32)
        seconds, centres = isolated(_timed, fit, given, old_blas=name == "faiss")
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


def _timed(fit: Fit, rows: Array) -> tuple[float, Array]:
    fit(rows[: 4 * CENTRES])  # imports and compiles
    return best_time(lambda: fit(rows))


def _ours(rows: Array, **settings: Any) -> Array:
    return KMeans(CENTRES, random_state=0, **settings).fit(rows).cluster_centers_


def _scikit_learn(rows: Array, **settings: Any) -> Array:
    from sklearn import cluster

    return cluster.KMeans(CENTRES, random_state=0, **settings).fit(rows).cluster_centers_


def _faiss(rows: Array) -> Array:
    import faiss

    every_row = {"min_points_per_centroid": 1, "max_points_per_centroid": len(rows)}
    model = faiss.Kmeans(rows.shape[1], CENTRES, niter=ITERATIONS, **every_row)
    model.train(rows)
    return model.centroids


def _superkmeans(rows: Array, quantizer: str) -> Array:
    from superkmeans import SuperKMeans

    every_row = {"sampling_fraction": 1.0, "max_points_per_cluster": len(rows)}
    flat = {"hierarchical": False, "iters": ITERATIONS, "early_termination": False}
    return SuperKMeans(CENTRES, rows.shape[1], quantizer=quantizer, **every_row, **flat).train(rows)
