"""Search on UKBench, beside asmk."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

import bovw
from benchmarks import planted
from benchmarks.harness import Row, Tables, best_time, isolated
from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw.io.image_set import ImageSet

_TIMED_QUERIES = 120


def run(data: Path) -> Tables:
    paths = bovw.list_images(data / "ukbench")
    extractor, images = bovw.ImageIndex().default_parts()["extractor"], ImageSet(paths)
    features = [each for _, each in images.map(lambda i: extractor.extract(paths[i]), "", None)]
    yield "UKBench: quality", _quality(features)
    yield "UKBench: from files to answers", _race(paths)
    yield "Planted photos", [_phone_photos(data)]


def _answers(index: bovw.ImageIndex, queries: list[bovw.Features]) -> list[bovw.SearchResult]:
    with parallel.serial_blas():
        return parallel.map_all(partial(index.search, top=4), queries, None)


def _n_s_score(rankings: list[list[int]] | Array) -> str:
    return (
        f"{(np.array(rankings) // 4 == np.arange(len(rankings))[:, None] // 4).sum(1).mean():.3f}"
    )


def _quality(features: list[bovw.Features]) -> list[Row]:
    rows = []
    for seed in range(3):
        index = bovw.ImageIndex(random_state=seed).fit(features)
        score = _n_s_score([[hit.position for hit in each] for each in _answers(index, features)])

        rng, numbers = np.random.default_rng(seed), np.arange(len(features))
        is_absent = np.isin(numbers // 4, rng.choice(len(features) // 4, 30, replace=False))
        is_view = ~is_absent & (numbers % 4 == rng.integers(4, size=len(features) // 4).repeat(4))
        kept = numbers[~is_absent & ~is_view]
        index = bovw.ImageIndex(random_state=seed).fit([features[i] for i in kept])
        absent, views = (
            _answers(index, [features[i] for i in numbers[m]]) for m in (is_absent, is_view)
        )
        found = [
            result.matched and kept[result[0].position] // 4 == number // 4
            for number, result in zip(numbers[is_view], views, strict=True)
        ]
        rows.append(
            {
                "Seed": str(seed),
                "N-S score": score,
                "Absent objects: no match": f"{np.mean([not r.matched for r in absent]):.1%}",
                "Left-out views: a verified, right first hit": f"{np.mean(found):.1%}",
            }
        )
    return rows


def _race(paths: list[Path]) -> list[Row]:
    ours, theirs = isolated(_ours, paths), isolated(_asmk, paths, old_blas=True)
    return [
        {
            "": name,
            "Indexing, s": f"{building:.1f}",
            "A query, ms": f"{1000 * query:.0f}",
            f"N-S score of the first {_TIMED_QUERIES}": score,
        }
        for name, (building, query, score) in (("bovw", ours), ("asmk", theirs))
    ]


def _ours(paths: list[Path]) -> tuple[float, float, str]:
    index = bovw.ImageIndex(random_state=0)
    index.fit(paths[:16]).search(paths[0])  # imports and compiles
    building, _ = best_time(lambda: index.fit(paths))
    queries = paths[:_TIMED_QUERIES]
    seconds, results = best_time(lambda: [index.search(each, 4) for each in queries])
    return building, seconds / len(queries), _n_s_score([[h.position for h in r] for r in results])


def _root_sift(path: Path) -> Array:
    found = cv2.SIFT_create(2000, contrastThreshold=0.01).detectAndCompute(
        cv2.imread(path, 0), None
    )
    return np.sqrt(found[1] / found[1].sum(axis=1, keepdims=True))


def _asmk(paths: list[Path]) -> tuple[float, float, str]:
    from asmk import asmk_method

    similarity = {"similarity_threshold": 0.0, "alpha": 3.0}
    shared = {"quantize": {"multiple_assignment": 1}, "aggregate": {}}
    settings = {
        "index": {"gpu_id": None},
        "train_codebook": {"codebook": {"size": 16384}},
        "build_ivf": shared | {"kernel": {"binary": True}, "ivf": {"use_idf": True}},
        "query_ivf": shared
        | {"quantize": {"multiple_assignment": 5}, "search": {"topk": 4}, "similarity": similarity},
    }

    def build() -> Any:
        with parallel.serial_opencv():
            found = parallel.map_all(_root_sift, paths, None)
        rows, owners = np.concatenate(found), np.repeat(np.arange(len(found)), [*map(len, found)])
        method = asmk_method.ASMKMethod.initialize_untrained(settings)
        return method.train_codebook(np.ascontiguousarray(rows[::6])).build_ivf(rows, owners)

    def ask(path: Path) -> list[int]:
        return method.query_ivf(rows := _root_sift(path), np.zeros(len(rows), int))[2][0]

    building, method = best_time(build)
    seconds, answers = best_time(lambda: list(map(ask, paths[:_TIMED_QUERIES])))
    return building, seconds / _TIMED_QUERIES, _n_s_score(answers)


def _phone_photos(data: Path) -> Row:
    """Every second of 200 scans is photographed amid photos that are not in the catalogue."""
    flats = (
        bovw.list_images(data / "bsds500/images/train")
        + bovw.list_images(data / "ukbench")[2:400:4]
    )
    clutter = bovw.list_images(data / "bsds500/images/val")
    index = bovw.ImageIndex(random_state=0).fit([bovw.read_image(path, 300) for path in flats])

    def is_found(number: int) -> bool:
        rng = np.random.default_rng([1, number])
        with tempfile.TemporaryDirectory() as folder:
            photo = planted.phone_photo(bovw.read_image(flats[number]), clutter, rng)
            Image.fromarray(photo).save(path := Path(folder, "query.jpg"), quality=88)
            result = index.search(path)
        return result.matched and result[0].position == number

    found = parallel.map_all(is_found, list(range(1, len(flats), 2)), None)
    return {
        "": "10-megapixel photos of flat objects",
        "Result": f"{sum(found)} of {len(found)} first, and verified",
    }
