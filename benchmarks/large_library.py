"""How `bovw duplicates` grows, on synthetic pictures of which one in a hundred is a copy."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import Tables, command

_FOLDER_SIZE = 10_000


def run(data: Path) -> Tables:
    with tempfile.TemporaryDirectory() as scratch:
        fill(Path(scratch))
        yield from measure(Path(scratch))


def fill(root: Path) -> None:
    rng, picture = np.random.default_rng(0), np.zeros((240, 320, 3), np.uint8)
    for number in range(10 * _FOLDER_SIZE):
        (folder := root / str(number // _FOLDER_SIZE)).mkdir(exist_ok=True)
        if number % 100 == 1:
            cv2.imwrite(folder / f"{number}.jpg", picture[20:200, 30:270])
            continue
        picture[:], sizes = 128, 900 / np.arange(4, 204)[:, None, None] ** 0.75
        shapes = rng.uniform(0, (320, 240), (200, 1, 2)) + sizes * rng.uniform(-1, 1, (200, 3, 2))
        for shape, color in zip(np.int32(shapes), rng.integers(256, size=(200, 3)), strict=True):
            cv2.fillConvexPoly(picture, shape, color.tolist())
        cv2.imwrite(folder / f"{number}.jpg", picture)


def measure(root: Path) -> Tables:
    rows, folders = [], sorted(root.iterdir())
    for count in (1, 10):
        with tempfile.TemporaryDirectory() as output:
            done = command("bovw", "duplicates", *folders[:count], "-o", output, "--json", "-q")
        pairs = [(s["keep"], c["path"]) for s in done.output for c in s["copies"]]
        numbers = np.array([[int(Path(path).stem) for path in pair] for pair in pairs])
        n_right = np.count_nonzero((numbers[:, 0] % 100 == 0) & (np.diff(numbers)[:, 0] == 1))
        rows.append(
            {
                "Files": f"{count * _FOLDER_SIZE:,}",
                "Copies found": f"{n_right} of {count * _FOLDER_SIZE // 100}",
                "Wrong": str(len(pairs) - n_right),
                "Seconds": f"{done.seconds:.0f}",
                "Peak GB": f"{done.gigabytes:.2f}",
            }
        )
    yield "Pictures of 320 × 240", rows
