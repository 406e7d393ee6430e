"""The other public classes and functions, on shapes that nothing was tuned to."""

import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import bovw
from benchmarks.harness import Tables, best_time, isolated
from benchmarks.shapes import points
from bovw import cluster

Work = Callable[[], Any]
Race = tuple[Work, Work]  # ours, and the peer's


def run(data: Path) -> Tables:
    # A process for each library: the threads of one would slow those of the next.
    own, others = isolated(_timings, data, None), {}
    for peer in {case[1] for case in CASES}:
        others |= isolated(_timings, data, peer, old_blas=peer == "faiss")
    rows = [
        {
            "": title,
            "bovw, s": f"{own[title]:.2f}",
            "Peer, s": f"{others[title]:.2f} ({peer})",
            "Ratio": f"{others[title] / own[title]:.1f}",
        }
        for title, peer, _, _ in CASES
    ]
    yield "Other classes and functions", rows


def _timings(data: Path, peer: str | None) -> dict[str, float]:
    """Of one peer's side of its cases, or of our side of all."""
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        photo = cv2.imread(str(bovw.list_images(data / "bsds500/images/val")[0]))
        cv2.imwrite(large := f"{scratch}/large.jpg", cv2.resize(photo, (6000, 4000)))
        return {
            title: best_time(race(*shape or [large])[peer is not None], 2)[0]
            for title, rival, race, shape in CASES
            if peer in (None, rival)
        }


def _nearest(n_rows: int, n_columns: int, count: int, dtype: str) -> Race:
    import faiss

    rows = points(n_rows + count, n_columns, "float32")
    rows = (rows * 32 + 128).clip(0, 255).astype(dtype)
    centres, rows = rows[:count], rows[count:]
    floats = rows.astype(np.float32), centres.astype(np.float32)
    return lambda: cluster.Codebook(centres).nearest(rows, n_jobs=-1), lambda: faiss.knn(*floats, 1)


def _nearest_bits(n_rows: int, n_bytes: int, count: int) -> Race:
    import faiss

    rng = np.random.default_rng(0)
    rows, centres = (rng.integers(0, 256, (n, n_bytes), np.uint8) for n in (n_rows, count))
    return (
        lambda: cluster.Codebook(centres, "hamming").nearest(rows, n_jobs=-1),
        lambda: faiss.knn_hamming(rows, centres, 1),
    )


def _namesakes(name: str, n_rows: int, n_columns: int, settings: dict[str, Any]) -> Race:
    import sklearn.cluster
    import sklearn.mixture

    rows = points(n_rows, n_columns, "float64")
    theirs = getattr(sklearn.mixture if name == "GaussianMixture" else sklearn.cluster, name)
    graph = {"affinity": "nearest_neighbors"} if name == "SpectralClustering" else {}
    return (
        lambda: getattr(cluster, name)(**settings).fit(rows),
        lambda: theirs(**settings, **graph).fit(rows),
    )


def _transform(n_rows: int, n_columns: int, count: int) -> Race:
    from sklearn.cluster import KMeans

    rows = points(n_rows, n_columns, "float32")
    ours, theirs = (
        kind(count, max_iter=1).fit(rows[: 2 * count]) for kind in (cluster.KMeans, KMeans)
    )
    return lambda: ours.transform(rows), lambda: theirs.transform(rows)


def _pairwise(n_rows: int, n_columns: int, metric: Any) -> Race:
    from sklearn.metrics import pairwise_distances

    rows = points(n_rows, n_columns, "float64")
    return (
        lambda: cluster.pairwise_distances(rows, metric=metric),
        lambda: pairwise_distances(rows, metric=metric, n_jobs=-1),
    )


def _svm(n_rows: int, n_columns: int, n_classes: int) -> Race:
    from sklearn.svm import LinearSVC

    rows = points(n_rows, n_columns, "float32")
    labels = cluster.Codebook(rows[:n_classes]).nearest(rows)[0][:, 0]
    return lambda: bovw.SVM(C=1.0).fit(rows, labels), lambda: LinearSVC().fit(rows, labels)


def _read(path: str) -> Race:
    return lambda: bovw.read_image(path), lambda: cv2.imread(path, cv2.IMREAD_COLOR_RGB)


_SEEDED = {"random_state": 0}
_EM = {"n_components": 16, "max_iter": 10, "tol": 0} | _SEEDED
CASES: list[tuple[str, str, Callable[..., Race], tuple[Any, ...] | None]] = [
    ("`Codebook`, 2,000,000 × 3 bytes, 64", "faiss", _nearest, (2_000_000, 3, 64, "uint8")),
    ("`Codebook`, 20,000 × 64 bytes, 65,536", "faiss", _nearest, (20_000, 64, 65_536, "uint8")),
    ("`Codebook`, 20,000 × 2,048 floats, 256", "faiss", _nearest, (20_000, 2048, 256, "float32")),
    ("`Codebook`, 200,000 × 256 bits, 2,048", "faiss", _nearest_bits, (200_000, 32, 2048)),
    ("`KMeans.transform`, 50,000 × 256, 512", "scikit-learn", _transform, (50_000, 256, 512)),
    *(
        (
            f"`{name}`, {n_rows:,} × {n_columns}, {note}",
            "scikit-learn",
            _namesakes,
            (name, n_rows, n_columns, settings),
        )
        for name, n_rows, n_columns, note, settings in [
            ("KMeans", 300_000, 10, "defaults", _SEEDED),
            ("MiniBatchKMeans", 300_000, 32, "256", {"n_clusters": 256} | _SEEDED),
            ("GaussianMixture", 200_000, 2, "16 diagonal", _EM | {"covariance_type": "diag"}),
            ("GaussianMixture", 10_000, 1024, "16 diagonal", _EM | {"covariance_type": "diag"}),
            ("GaussianMixture", 30_000, 16, "16 full", _EM | {"covariance_type": "full"}),
            ("AgglomerativeClustering", 6000, 8, "Ward", {"n_clusters": 8}),
            (
                "AgglomerativeClustering",
                15_000,
                2,
                "single",
                {"n_clusters": 8, "linkage": "single"},
            ),
            ("SpectralClustering", 10_000, 3, "8", {"n_clusters": 8} | _SEEDED),
        ]
    ),
    *(
        (
            f"`pairwise_distances`, 5,000 × {n_columns}, {metric}",
            "scikit-learn",
            _pairwise,
            (5000, n_columns, metric),
        )
        for n_columns, metric in [
            (3, "euclidean"),
            (512, "euclidean"),
            (512, "cosine"),
            (64, "manhattan"),
        ]
    ),
    ("`SVM`, 2,000 × 2,048, 10 classes", "`LinearSVC`", _svm, (2000, 2048, 10)),
    ("`SVM`, 6,000 × 32, 10 classes", "`LinearSVC`", _svm, (6000, 32, 10)),
    ("`read_image`, 24 megapixels", "OpenCV", _read, None),
]
