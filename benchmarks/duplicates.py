"""Finding copies among look-alikes, beside ImageHash at its best threshold."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagehash
import numpy as np
from PIL import Image

import bovw
from benchmarks import edits
from benchmarks.harness import Row, Tables, best_time, command
from bovw._core.schema import Array

_SEED, _N_LARGE = 11, 120


def run(data: Path) -> Tables:
    with tempfile.TemporaryDirectory() as scratch:
        (small := Path(scratch, "small")).mkdir()
        truth = edits.make_collection(data, small, 12, _SEED)
        yield f"{len(truth)} copies among {len(bovw.list_images(small))} files", _race(small, truth)

        (large := Path(scratch, "large")).mkdir()
        grain = np.random.default_rng(0).integers(0, 6, (3000, 4000, 3), np.uint8)
        for path in bovw.list_images(data / "oxford")[::7][:_N_LARGE]:
            pixels = np.asarray(Image.open(path).convert("RGB").resize((4000, 3000)))
            Image.fromarray(np.minimum(pixels, 250) + grain).save(large / path.name, quality=90)
        times = {"bovw, s": best_time(lambda: bovw.find_duplicates(large))[0]}
        times["phash, s"] = best_time(lambda: _hashes(large))[0]
        yield f"{_N_LARGE} JPEGs of 12 megapixels", [{k: f"{v:.1f}" for k, v in times.items()}]


def _hashes(folder: Path) -> Array:
    with ThreadPoolExecutor() as pool:
        found = pool.map(lambda path: imagehash.phash(Image.open(path)), bovw.list_images(folder))
        return np.array([each.hash.ravel() for each in found])


def _race(folder: Path, truth: dict[str, tuple[str, str]]) -> list[Row]:
    def original(name: str) -> str:
        return truth.get(name, ("", name))[1]

    command(
        "bovw",
        "duplicates",
        Path(__file__).parents[1] / "data",
        "-o",
        f"{folder}-0",
        "--json",
        "-q",
    )
    ours = command("bovw", "duplicates", folder, "-o", f"{folder}-1", "--json", "-q")
    pairs = [(Path(s["keep"]).name, Path(c["path"]).name) for s in ours.output for c in s["copies"]]
    right = [kept for kept, copy in pairs if original(kept) == original(copy)]
    worse = sum(kept in truth and truth[kept][0] not in edits.EQUAL for kept in right)
    rows = [("bovw", len(right), len(pairs) - len(right), worse, f"{ours.seconds:.1f}")]

    seconds, bits = best_time(lambda: _hashes(folder))
    owners = np.array([original(path.name) for path in bovw.list_images(folder)])
    first, second = np.triu_indices(len(bits), 1)
    gaps, is_copy = (bits[first] != bits[second]).sum(axis=1), owners[first] == owners[second]
    counts = [((gaps <= t)[is_copy].sum(), (gaps <= t)[~is_copy].sum()) for t in range(32)]
    rows.append(("phash", *max(counts, key=lambda n: n[0] - n[1]), "", f"{seconds:.1f}"))
    header = "", "Copies found", "Different photos called copies", "Worse file kept", "Seconds"
    return [dict(zip(header, map(str, row), strict=True)) for row in rows]
