"""Search from files to answers, with and without a network: landmarks, objects and places."""

import json
import tempfile
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np

import bovw
from benchmarks.harness import Tables, best_time, command
from bovw._runtime import parallel


def run(data: Path) -> Tables:
    rows = []
    for network in [None, bovw.Learned()][: 1 + bool(find_spec("transformers"))]:
        index = bovw.ImageIndex(network=network, random_state=0)
        walks = gardens(index, data / "gardens")
        rows.append(
            {
                "": "`-c learned`" if network else "By default",
                "oxford, mAP": f"{oxford(index.fit(data / 'oxford'), data / 'oxford'):.3f}",
                "ukbench, N-S": f"{ukbench(index.fit(data / 'ukbench')):.3f}",
                "gardens by day": f"{walks[0]:.0%}",
                "By night": f"{walks[1]:.0%}",
            }
        )
    yield "Quality", rows

    paths, sift = bovw.list_images(data / "oxford"), lambda: cv2.SIFT_create(2000)
    with tempfile.TemporaryDirectory() as scratch:
        ours = command("bovw", "index", data / "oxford", "-o", f"{scratch}/index", "--json", "-q")
        index = bovw.load(f"{scratch}/index")
        index.search(paths[0])
        query, _ = best_time(lambda: list(map(index.search, paths[::20])))
    with parallel.serial_opencv():
        theirs, _ = best_time(
            lambda: parallel.map_all(
                lambda path: len(sift().detectAndCompute(cv2.imread(path, 0), None)), paths, None
            )
        )
    times = {"`bovw index`, s": ours.seconds, "OpenCV's SIFT, only extracting, s": theirs}
    times["A query, file to hits, ms"] = 1000 * query / len(paths[::20])
    yield "oxford: time", [{name: f"{value:.1f}" for name, value in times.items()}]


def oxford(index: bovw.ImageIndex, folder: Path) -> float:
    precisions = []
    for query in json.loads((folder / "queries.json").read_text()):
        hits = index.search(folder / "images" / query["query"], 200, query["region"])
        names = (hit.path.name for hit in hits)
        is_right = np.array([n in query["relevant"] for n in names if n not in query["ignored"]])
        at_each = is_right.cumsum() / np.arange(1, len(is_right) + 1)
        precisions.append(at_each[is_right].sum() / len(query["relevant"]))
    return float(np.mean(precisions))


def ukbench(index: bovw.ImageIndex) -> float:
    tops = np.array([[hit.position for hit in index.search(path, 4)] for path in index.paths_])
    return float((tops // 4 == np.arange(len(tops))[:, None] // 4).sum(axis=1).mean())


def gardens(index: bovw.ImageIndex, folder: Path) -> list[float]:
    index.fit(folder / "day_right")
    walks = (bovw.list_images(folder / name) for name in ("day_left", "night_right"))
    return [
        np.mean([abs(index.search(path, 1)[0].position - n) <= 2 for n, path in enumerate(walk)])
        for walk in walks
    ]
