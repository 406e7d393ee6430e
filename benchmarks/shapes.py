"""Float k-means over a grid of shapes, beside the fastest peer for each."""

from pathlib import Path

import numpy as np
from scipy.stats import gmean

from benchmarks import kmeans
from benchmarks.harness import Tables, best_time, isolated
from bovw._core.schema import Array
from bovw.cluster import Codebook

ITERATIONS = 8
# Rows, columns and centres.
SHAPES = [(1_000_000, 2, 2), (500_000, 2, 256), (500_000, 16, 16)]
SHAPES += [(100_000, 16, 4096), (200_000, 128, 2), (100_000, 128, 64), (50_000, 128, 2048)]
SHAPES += [(20_000, 2048, 2), (20_000, 2048, 32), (10_000, 2048, 512), (80_000, 2, 65_536)]
EMBEDDINGS = [(100_000, 384, 256), (50_000, 768, 1024), (100_000, 1024, 32)]
CASES = [(*shape, "float32") for shape in SHAPES + EMBEDDINGS] + [
    (*shape, "float64") for shape in SHAPES[1:-1:3]
]


def run(data: Path) -> Tables:
    names = "bovw", "scikit-learn", "faiss", "superkmeans"
    results = {name: isolated(_all_cases, name, old_blas=name == "faiss") for name in names}
    rows, ratios = [], []
    for number, (n_rows, n_columns, count, dtype) in enumerate(CASES):
        peer = min(names[1:], key=lambda name, n=number: results[name][n][0])
        (ours, error), (theirs, their_error) = results["bovw"][number], results[peer][number]
        ratios.append(theirs / ours)
        rows.append(
            {
                "Rows × columns": f"{n_rows:,} × {n_columns:,}, {dtype}",
                "Centres": f"{count:,}",
                "bovw, s": f"{ours:.2f}",
                "Fastest peer, s": f"{theirs:.2f} ({peer})",
                "Ratio": f"{ratios[-1]:.1f}",
                "Error against its": f"{error / their_error - 1:+.1%}",
            }
        )
    yield f"{ITERATIONS} iterations; the geometric mean of the ratios is {gmean(ratios):.1f}", rows


def points(n_rows: int, n_columns: int, dtype: str) -> Array:
    """200 overlapping Gaussians, whose spread falls from column to column as real data's does."""
    rng = np.random.default_rng(0)
    means = rng.standard_normal((200, n_columns), np.float32)
    rows = means[rng.integers(200, size=n_rows)] + rng.standard_normal(
        (n_rows, n_columns), np.float32
    )
    return (rows / np.sqrt(np.arange(1, n_columns + 1, dtype=np.float32))).astype(dtype)


def _all_cases(name: str) -> list[tuple[float, float]]:
    results = []
    for n_rows, n_columns, count, dtype in CASES:
        if name == "scikit-learn" and count > 10_000:  # it takes minutes, and is never the fastest
            results.append((np.inf, np.inf))
            continue
        rows, fit = points(n_rows, n_columns, dtype), kmeans.PLAIN_FITS[name]
        fit(rows[:2000], 2, ITERATIONS)
        seconds, centres = best_time(
            lambda f=fit, r=rows, k=count: f(r, k, ITERATIONS), 1 + (count < 1000)
        )
        results.append((seconds, Codebook(centres).nearest(rows, n_jobs=-1)[1].mean()))
    return results
