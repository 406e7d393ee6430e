"""Search on UKBench, beside asmk."""

import tempfile
from functools import partial
from pathlib import Path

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
    yield "UKBench: time, without extraction or verification", _race(features)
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


def _race(features: list[bovw.Features]) -> list[Row]:
    ours, theirs = isolated(_ours, features), isolated(_asmk, features, old_blas=True)
    return [
        {
            "": name,
            "Vocabulary and index, s": f"{building:.1f}",
            "Ratio": f"{building / ours[0]:.0f}",
            "A query, ms": f"{1000 * query:.1f}",
            "Its ratio": f"{query / ours[1]:.0f}",
            f"N-S score of the first {_TIMED_QUERIES}": score,
        }
        for name, (building, query, score) in (("bovw", ours), ("asmk", theirs))
    ]


def _ours(features: list[bovw.Features]) -> tuple[float, float, str]:
    index = bovw.ImageIndex(n_candidates=0, random_state=0)
    index.fit(features[:8]).search(features[0])  # imports and compiles
    building, _ = best_time(lambda: index.fit(features))
    queries = features[:_TIMED_QUERIES]
    seconds, results = best_time(lambda: [index.search(each, 4) for each in queries])
    return building, seconds / len(queries), _n_s_score([[h.position for h in r] for r in results])


def _asmk(features: list[bovw.Features]) -> tuple[float, float, str]:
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
    rows = np.concatenate([each.descriptors for each in features]).astype(np.float32) / 512
    owners = np.repeat(np.arange(len(features)), list(map(len, features)))
    method = asmk_method.ASMKMethod.initialize_untrained(settings)
    third = np.ascontiguousarray(rows[::3])
    building, method = best_time(lambda: method.train_codebook(third).build_ivf(rows, owners))
    asked = owners < _TIMED_QUERIES
    seconds, answer = best_time(lambda: method.query_ivf(rows[asked], owners[asked]))
    return building, seconds / _TIMED_QUERIES, _n_s_score(answer[2])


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
