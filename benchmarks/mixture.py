"""The diagonal Gaussian mixture, beside scikit-learn's."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import mixture
from sklearn.decomposition import PCA

from benchmarks.harness import Row, Tables, best_time, isolated
from benchmarks.kmeans import descriptors
from bovw._core.schema import Array
from bovw.cluster import GaussianMixture

_SETTINGS = {"n_components": 64, "max_iter": 20, "tol": 0, "random_state": 0}


def run(data: Path) -> Tables:
    rows = PCA(64).fit_transform(descriptors(data, 200_000).astype(np.float32))
    contenders = {
        "bovw": GaussianMixture(**_SETTINGS),
        "scikit-learn": mixture.GaussianMixture(covariance_type="diag", **_SETTINGS),
    }
    table = [
        {"": f"{name}, {dtype}"} | isolated(_timed, model, np.ascontiguousarray(rows, dtype))
        for dtype in ("float32", "float64")
        for name, model in contenders.items()
    ]
    yield "200,000 × 64, 64 components, a k-means start and 20 iterations", table


def _timed(model: Any, rows: Array) -> Row:
    warnings.simplefilter("ignore")  # scikit-learn says that 20 iterations do not converge
    model.fit(rows[:2000])
    seconds, _ = best_time(lambda: model.fit(rows))
    return {"Seconds": f"{seconds:.2f}", "Mean log-likelihood": f"{model.score(rows):.3f}"}
