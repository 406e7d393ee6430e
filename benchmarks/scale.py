"""Memory and time as a collection grows tenfold, and as Dask gets a second worker."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import bovw
from benchmarks.harness import Row, Tables, command
from bovw._runtime import parallel

SIZES = 4_500, 45_000


def run(data: Path) -> Tables:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        small, large = (_collection(data, out / str(size), size) for size in SIZES)
        jobs = {"vocab": ("-o", out / "words"), "encode": ("-o", out / "vectors.npz")}
        rows = []
        for name, options in jobs.items():
            model = [out / "words"] if name == "encode" else []
            runs = [
                command("bovw", name, *model, each, *options, "--json", "-q")
                for each in (small, large)
            ]
            rows.append(
                {"": f"`{name}`"}
                | {
                    f"{size:,} images": f"{r.seconds:.0f} s, {r.gigabytes:.2f} GB"
                    for size, r in zip(SIZES, runs, strict=True)
                }
                | {
                    "Time": f"{runs[1].seconds / runs[0].seconds:.1f}×",
                    "Memory": f"{runs[1].gigabytes / runs[0].gigabytes:.2f}×",
                }
            )
        yield "Streaming", rows
        run = command("bovw", "train", large, "-o", out / "model", "--json", "-q")
        yield (
            "`train` on 45,000 images",
            [{"Seconds": f"{run.seconds:.0f}", "Peak GB": f"{run.gigabytes:.2f}"}],
        )
        # Last, because Dask leaves OMP_NUM_THREADS=1 in the environment.
        yield (
            "`encode` of 4,500 images on Dask",
            _workers(out / "words", small, out / "vectors.npz"),
        )


def _collection(data: Path, folder: Path, size: int) -> Path:
    """Different crops of the Scene-15 images, in their classes."""
    paths = bovw.list_images(data / "scene15")

    def write(number: int) -> None:
        path = paths[number % len(paths)]
        left, top, right, bottom = np.random.default_rng(number).integers(0, 16, 4).tolist()
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        with Image.open(path) as image:
            crop = image.crop((left, top, image.width - right, image.height - bottom))
            crop.save(folder / path.parent.name / f"{number}.jpg", quality=85)

    parallel.map_all(write, list(range(size)), None)
    return folder


def _workers(model: Path, images: Path, output: Path) -> list[Row]:
    from distributed import LocalCluster

    seconds = []
    for count in (1, 2):
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(n_workers=count, threads_per_worker=1, **options) as cluster:
            rest = "-o", output, "--json", "-q", "--scheduler", cluster.scheduler_address
            command("bovw", "encode", model, next(images.iterdir()), *rest)  # the workers import
            seconds.append(command("bovw", "encode", model, images, *rest).seconds)
    return [
        {
            "Workers of one thread": str(count),
            "Seconds": f"{each:.1f}",
            "Speed": f"{seconds[0] / each:.2f}×",
        }
        for count, each in enumerate(seconds, 1)
    ]
