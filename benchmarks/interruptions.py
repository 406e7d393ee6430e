"""Kill commands at random moments, and compare each rerun with a clean run."""

import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, Tables, command


def run(data: Path) -> Tables:
    scenes, rng = data / "scene15/train", np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        images, out, model = (Path(scratch, name) for name in ("images", "out", "model"))
        for folder in sorted(scenes.iterdir())[:3]:
            shutil.copytree(folder, images / folder.name)
        command("bovw", "vocab", images, "-o", model, "--json", "-q")
        jobs = [
            (["train", images, "-o", out / "result"], 7),
            (["encode", model, scenes, "-o", out / "result.npz"], 7),
            (["index", images, "-o", out / "result", "--rebuild"], 6),
        ]
        yield (
            "Interruptions",
            [_interrupt([*job, "--json", "-q"], out, count, rng) for job, count in jobs],
        )


def _interrupt(job: list[object], out: Path, n_kills: int, rng: np.random.Generator) -> Row:
    def contents(pattern: str) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in out.glob(pattern)}

    def stopped(sign: int) -> float | None:
        """Seconds from the signal to the exit; None if the run ended first."""
        words = [sys.executable, "-m", "bovw", *map(str, job)]
        with subprocess.Popen(
            words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            time.sleep(rng.uniform(0.25, 0.95) * seconds)
            process.send_signal(sign)
            sent = time.perf_counter()
        return time.perf_counter() - sent if process.returncode else None

    shutil.rmtree(out, ignore_errors=True)
    seconds, clean = command("bovw", *job).seconds, contents("*")
    n_whole = n_equal = 0
    for _ in range(n_kills):
        while stopped(signal.SIGKILL) is None:
            pass
        n_whole += contents("[!.]*") == clean
        command("bovw", *job)
        n_equal += contents("*") == clean
    return {
        "": f"`{job[0]}`",
        "Kills": str(n_kills),
        "Earlier output whole": str(n_whole),
        "Rerun equal, nothing left over": str(n_equal),
        "Slowest of 3 Ctrl-C, s": f"{max(stopped(signal.SIGINT) or 0 for _ in range(3)):.1f}",
    }
