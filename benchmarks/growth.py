"""What it costs to add ten images to a saved index, by its size."""

import tempfile
from pathlib import Path

import numpy as np

import bovw
from benchmarks.harness import Tables, best_time
from benchmarks.large_index import Synthetic


def run(data: Path) -> Tables:
    sift, rows = bovw.SIFT(1500), []
    pool = [sift.extract(path).descriptors for path in bovw.list_images(data / "ukbench")[::4]]
    draw = Synthetic(np.concatenate(pool)).extract
    for size in (1000, 50_000):
        features = [draw(np.array(number)) for number in range(size + 20)]
        with tempfile.TemporaryDirectory() as scratch:
            index = bovw.ImageIndex(diffusion=0, random_state=0).fit(features[:size])
            bovw.save(index, path := Path(scratch, "index"))
            for batch in (features[size:-10], features[-10:]):
                before = path.stat().st_size
                seconds, _ = best_time(lambda p=path, b=batch: bovw.save(bovw.load(p).add(b), p))
            written = f"{path.stat().st_size / before - 1:.2%}"
        rows.append({"Images": f"{size:,}", "ms": f"{1000 * seconds:.0f}", "Written": written})
    yield "Opening an index, adding ten images of 300 features, and saving it", rows
