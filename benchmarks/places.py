"""Loop closure and routes."""

import csv
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

import bovw
from benchmarks.harness import Row, Tables, best_time
from bovw._core.schema import Array
from bovw.places.routes import follow_route


def run(data: Path) -> Tables:
    table = csv.reader((data / "loop/closures.csv").read_text().splitlines()[1:])
    walks = [bovw.list_images(data / "gardens" / name) for name in ("day_right", "day_left")]
    routes = {
        "loop": (bovw.list_images(data / "loop/frames"), {(int(a), int(b)) for a, b in table}),
        "gardens": (
            walks[0] + walks[1],
            {(100 + n, m) for n in range(100) for m in range(n - 2, n + 3)},
        ),
    }
    settings = {"": (None, None), ", at 160 pixels": (160, None)}
    if find_spec("transformers"):
        settings[", `-c learned`"] = None, bovw.Learned()
    yield (
        "Closures",
        [
            {"": name + remark} | _closures(*route, *setting)
            for name, route in routes.items()
            for remark, setting in settings.items()
        ],
    )

    index = bovw.ImageIndex(random_state=0).fit(walks[0])
    night = follow_route(index, bovw.list_images(data / "gardens/night_right")).values()
    placed = np.mean([abs(hits[0].position - n) <= 2 for n, hits in enumerate(night)])
    frames = [cv2.resize(bovw.read_image(path), (640, 480)) for path in walks[0] + walks[1]]
    seconds, _ = best_time(lambda: list(map(bovw.LoopDetector().add, frames)))
    row = {"gardens by night, `--sequence`": f"{placed:.0%}"}
    yield "Routes", [row | {"640 × 480 frames a second, one at a time": f"{200 / seconds:.0f}"}]
    yield "ms a frame, after many", [{f"{n:,}": _after(n, frames) for n in (1000, 50_000)}]


def _after(count: int, frames: list[Array]) -> str:
    """The earlier keyframes are the first walk's, with their codes shuffled."""
    detector, rng = bovw.LoopDetector().start(), np.random.default_rng(0)
    for glance in islice(cycle(map(detector.glance, frames[:100])), count - 100):
        other = glance._replace(code=rng.permutation(glance.code))
        detector._remember(other, glance.landmarks, np.zeros(len(detector.codes_), np.float32))
    seconds, _ = best_time(lambda: list(map(detector.add, frames)))
    return f"{1000 * seconds / len(frames):.1f}"


def _closures(
    paths: list[Path], truth: set[tuple[int, int]], side: int | None, network: bovw.Learned | None
) -> Row:
    detector = bovw.LoopDetector(network=network)
    found = [each[:2] for path in paths if (each := detector.add(bovw.read_image(path, side)))]
    n_right = len(truth.intersection(found))
    share = n_right / len({frame for frame, _ in truth})
    return {"Closures found": f"{share:.0%}", "False ones": str(len(found) - n_right)}
