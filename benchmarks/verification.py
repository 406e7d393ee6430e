"""Whether a hit's promise holds: verified hits for absent things, and the stated probabilities."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np

import bovw
from benchmarks.harness import Tables
from bovw._runtime import parallel

_EDGES = 0, 0.02, 0.1, 0.3, 0.7, 0.9, 0.98, 1.01


def run(data: Path) -> Tables:
    objects, buildings = (bovw.list_images(data / name) for name in ("ukbench", "oxford"))
    absent = buildings + bovw.list_images(data / "bsds500/images")
    rows, claims = [], []
    for name, extractor in (("SIFT", None), ("ORB", bovw.ORB())):
        index = bovw.ImageIndex(extractor, random_state=0)
        index.fit([path for number, path in enumerate(objects) if number % 4])
        foreign, views = (parallel.map_all(index.search, q, None) for q in (absent, objects[::4]))
        found = [r.matched and r[0].position // 3 == n for n, r in enumerate(views)]
        rows.append(
            {
                "": name,
                "Absent, and verified": f"{sum(r.matched for r in foreign)} of {len(absent):,}",
                "A verified, right first hit": f"{np.mean(found):.1%}",
            }
        )
        claims += [(h.probability, h.position // 3 == n) for n, r in enumerate(views) for h in r]
    yield "Three views of each UKBench object are indexed", rows

    index, landmarks = bovw.ImageIndex(random_state=0).fit(buildings), []
    for query in json.loads((data / "oxford/queries.json").read_text()):
        hits = index.search(data / "oxford/images" / query["query"], 200, query["region"])
        counted = (hit for hit in hits if hit.path.name not in query["ignored"])
        landmarks += [(hit.probability, hit.path.name in query["relevant"]) for hit in counted]

    def share(claimed: list[tuple[float, bool]], low: float, high: float) -> str:
        rights = [is_right for probability, is_right in claimed if low <= probability < high]
        return f"{np.mean(rights):.0%} of {len(rights):,}"

    yield (
        "The hits that are right, by their probability",
        [
            {"": name} | {f"From {a}": share(claimed, a, b) for a, b in pairwise(_EDGES)}
            for name, claimed in (("ukbench", claims), ("oxford", landmarks))
        ],
    )
