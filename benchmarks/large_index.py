"""An index of 100,000 synthetic images, of 300 features each."""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np

import bovw
from benchmarks.harness import Tables, best_time, isolated
from bovw._core.schema import Array

N_IMAGES, N_FEATURES = 100_000, 300


class Synthetic:
    """An extractor that reads its image as a number, and draws noisy real descriptors by it."""

    def __init__(self, pool: Array) -> None:
        self.pool = pool
        self.noise = np.random.default_rng(0).integers(0, 24, (9973, 128), np.uint8)

    def extract(self, image: Array) -> bovw.Features:
        rng = np.random.default_rng(image.ravel().tolist())
        rows, noise = (
            each[rng.integers(len(each), size=N_FEATURES)] for each in (self.pool, self.noise)
        )
        keypoints = rng.uniform((0, 0, 0.02, 0), (1, 1, 0.2, 360), (N_FEATURES, 4))
        return bovw.Features(np.minimum(rows, 231) + noise, keypoints, image_size=(1, 1))


def run(data: Path) -> Tables:
    yield f"An index of {N_IMAGES:,} images", [isolated(_measure, data)]


def _measure(data: Path) -> dict[str, str]:
    paths, sift = bovw.list_images(data / "ukbench")[::4], bovw.SIFT(1500, 0.01)
    pool = np.concatenate([sift.extract(path).descriptors for path in paths])
    images = list(np.arange(N_IMAGES, dtype="<u4").view(np.uint8).reshape(-1, 2, 2))
    index = bovw.ImageIndex(Synthetic(pool), n_candidates=0, random_state=0)
    building, _ = best_time(lambda: index.fit(images))
    index.extractor = index.extractor_ = bovw.SIFT(N_FEATURES)  # a file stores built-in parts only
    with tempfile.TemporaryDirectory() as scratch:
        bovw.save(index, path := Path(scratch, "index"))
        opening, index = best_time(lambda: bovw.load(path), 3)
        tracemalloc.start()
        bovw.load(path)
        held = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        pixels = [bovw.read_image(each, 320) for each in paths[:50]]
        extracting, queries = best_time(lambda: list(map(index.extractor_.extract, pixels)))
        index.search(queries[0])
        searching, _ = best_time(lambda: list(map(index.search, queries)))
        return {
            "Building, s": f"{building:.0f}",
            "Words": f"{index.n_words_:,}",
            "Bytes a feature": f"{path.stat().st_size / index.n_features_:.1f}",
            "Opening, ms": f"{1000 * opening:.0f}",
            "Read in opening": f"{held / 1e6:.0f} of {path.stat().st_size / 1e6:.0f} MB",
            "A query, ms": f"{20 * searching:.1f}",
            "Extracting it at 320 × 240, ms": f"{20 * extracting:.1f}",
        }
