"""How long commands take to start, beside the imports that they cannot do without."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Tables, best_time
from bovw.app.demo import DATA


def run(data: Path) -> Tables:
    with tempfile.TemporaryDirectory() as out:
        environment = os.environ | {"NUMBA_CACHE_DIR": f"{out}/cache"}

        def seconds(*words: object, repeats: int = 5) -> float:
            command = [sys.executable, *map(str, words)]
            options = {"env": environment, "check": True, "capture_output": True}
            return best_time(lambda: subprocess.run(command, **options), repeats)[0]

        light, heavy = seconds("-c", "import numpy"), seconds("-c", "import cv2, sklearn.svm")
        first, second = (seconds("-m", "bovw", "demo", "-o", out, repeats=1) for _ in range(2))
        model, photo = f"{out}/textures.bovw", DATA / "photos/cat.jpg"
        times = [
            ("`bovw --help`", seconds("-m", "bovw", "--help"), "numpy", light),
            (
                "`bovw predict`, one photo",
                seconds("-m", "bovw", "predict", model, photo),
                "cv2, sklearn.svm",
                heavy,
            ),
            ("Compiling, in the first `bovw demo`", first - second, "cv2, sklearn.svm", heavy),
        ]
    yield (
        "Starting",
        [
            {
                "": name,
                "Seconds": f"{ours:.2f}",
                "Beside": f"`import {modules}`, {theirs:.2f}",
                "Ratio": f"{ours / theirs:.1f}",
            }
            for name, ours, modules, theirs in times
        ],
    )
