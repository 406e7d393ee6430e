"""How a query grows up to a million images, simulated by their postings."""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np

import bovw
from benchmarks.harness import Row, Tables, best_time
from bovw._core.schema import Array
from bovw._runtime.mapped import spooled
from bovw.search import building, postings
from bovw.search.collection import Collection
from bovw.search.database import Database
from bovw.search.query import Query
from bovw.search.ranking import Ranking, best_hits
from bovw.search.segments import Segment

N_FEATURES, N_ASKED, BATCH = 50, 1000, 10_000


def run(data: Path) -> Tables:
    title = f"Images of {N_FEATURES} random features, and queries of {N_ASKED:,}"
    yield title, [_measure(size) for size in (10_000, 100_000, 1_000_000)]


def _batch(first: int, n_words: int) -> Array:
    rng, count = np.random.default_rng(first), BATCH * N_FEATURES
    frames = rng.uniform((0, 0, 0.02, 0), (1, 1, 0.2, 2 * np.pi), (count, 4))
    rows = postings.pack(rng.integers(2**64, size=(count, 2), dtype=np.uint64), frames)
    postings.renumber(rows, first + np.arange(count) // N_FEATURES)
    return np.hstack([rows, rng.integers(n_words, size=(count, 1), dtype=np.uint64)])


def _measure(size: int) -> Row:
    n_words = building.words_for(size * N_FEATURES)
    rows = spooled(_batch(first, n_words) for first in range(0, size, BATCH))
    names = [f"/photos/{number}.jpg" for number in range(size)]
    images = Collection.of(names, [""] * size, np.zeros((size, 2)), [(640, 640, N_FEATURES)] * size)
    clutter = _batch(size, n_words)[: N_ASKED - N_FEATURES]

    def is_found(image: int) -> bool:
        own = np.vstack([rows[image * N_FEATURES :][:N_FEATURES], clutter])
        words = (own[:, 3:] + np.arange(3, dtype=np.uint64)) % n_words  # three words a feature
        query = Query(postings.unpack(own), (640, 640))
        ranking = Ranking(query, words, own[:, None, :2].repeat(3, axis=1), database)
        return best_hits([ranking], 10, 40, 0.9)[0].position == image

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "index")
        bovw.save(Database.empty().plus(images, Segment.of_features(rows, n_words)), path)
        opening, database = best_time(lambda: bovw.load(path))
        asked = range(0, size, size // 20)
        seconds, found = best_time(lambda: list(map(is_found, asked)), 3)
        tracemalloc.start()
        is_found(0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return {
        "Images": f"{size:,}",
        "Opening, ms": f"{1000 * opening:.0f}",
        "Postings read": f"{3 * N_ASKED * size * N_FEATURES // n_words:,}",
        "A query, ms": f"{1000 * seconds / len(asked):.1f}",
        "Its memory, MB": f"{peak / 1e6:.0f}",
        "Found first": f"{np.mean(found):.0%}",
    }
