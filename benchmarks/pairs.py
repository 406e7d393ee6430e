"""Pairs for COLMAP, which must be on the path: one Oxford landmark among other photos."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import bovw
from benchmarks.harness import Row, Tables, best_time, command

N_EACH, N_REGISTERED, TOP = 50, 40, 10
_ON_CPU = {"SiftExtraction.use_gpu": 0}


def run(data: Path) -> Tables:
    for name in ("hertford", "all_souls"):
        landmark, others = photos_of(data, name)
        with tempfile.TemporaryDirectory() as scratch:
            rows = registered(Path(scratch), landmark[:N_REGISTERED], others)
        yield f"{N_REGISTERED} photos of {name} among {len(others)} others", rows
    with tempfile.TemporaryDirectory() as scratch:
        yield f"Seconds, for {2 * N_EACH} photos", [_race(Path(scratch), landmark, others)]


def photos_of(data: Path, name: str) -> tuple[list[Path], list[Path]]:
    queries = json.loads((data / "oxford/queries.json").read_text())
    query = next(each for each in queries if each["query"].startswith(name))
    rng, folder = np.random.default_rng(0), data / "oxford/images"
    others = {path.name for path in folder.iterdir()} - {*query["relevant"], *query["ignored"]}
    landmark = rng.choice(sorted(query["relevant"]), N_EACH, False)
    return [folder / n for n in landmark], [folder / n for n in rng.permutation(sorted(others))]


def registered(scratch: Path, landmark: list[Path], others: list[Path]) -> list[Row]:
    """Pairs are chosen among all the photos. COLMAP sees only the landmark's, to save hours."""
    listed, names = scratch / "pairs.txt", {path.name for path in landmark}
    pairs = bovw.choose_pairs(_folder(scratch / "all", landmark + others))
    chosen = list(filter(names.issuperset, pairs))
    listed.write_text("".join(f"{a} {b}\n" for a, b in chosen))
    photos, bare = _folder(scratch / "photos", landmark), scratch / "bare.db"
    _colmap("feature_extractor", bare, image_path=photos, **_ON_CPU)

    def row(label: str, count: object, matcher: str, start: Path = bare, **options: object) -> Row:
        database, sparse = shutil.copy(start, scratch / f"{matcher}.db"), scratch / matcher
        _colmap(matcher, database, **options, **{"SiftMatching.use_gpu": 0})
        sparse.mkdir()
        _colmap("mapper", database, image_path=photos, output_path=sparse)
        models = [path.read_bytes() for path in sparse.glob("*/images.bin")]
        sizes = sorted(sum(name.encode() in model for name in names) for model in models)
        return {"": label, "Pairs": str(count), "Photos in each model": str(sizes[::-1])}

    twice = {"TransitiveMatching.num_iterations": 2}
    return [
        row("bovw's", len(chosen), "matches_importer", match_list_path=listed, match_type="pairs"),
        row(
            "And their neighbours'",
            "",
            "transitive_matcher",
            scratch / "matches_importer.db",
            **twice,
        ),
        row("All", len(names) * (len(names) - 1) // 2, "exhaustive_matcher"),
    ]


def _race(scratch: Path, landmark: list[Path], others: list[Path]) -> Row:
    photos = _folder(scratch / "photos", landmark + others[:N_EACH])
    bare, tree = scratch / "bare.db", {"vocab_tree_path": scratch / "tree.bin"}
    ours = command("bovw", "pairs", photos, "-o", scratch / "pairs", "--top", TOP, "--json", "-q")
    sizes = {"num_visual_words": 8192, "num_iterations": 3}
    few = _ON_CPU | {"SiftExtraction.max_num_features": 1024}
    times = {
        "`bovw pairs`": ours.seconds,
        "COLMAP: extracting": _colmap("feature_extractor", bare, image_path=photos, **few),
        "Building its tree": _colmap("vocab_tree_builder", bare, **tree, **sizes),
        "Retrieving": _colmap("vocab_tree_retriever", bare, **tree, num_images=TOP),
    }
    return {name: f"{seconds:.1f}" for name, seconds in times.items()}


def _folder(folder: Path, paths: list[Path]) -> Path:
    folder.mkdir()
    for path in paths:
        shutil.copy(path, folder)
    return folder


def _colmap(step: str, database: Path, **options: object) -> float:
    words = [f"--{key}={value}" for key, value in (options | {"database_path": database}).items()]
    return best_time(lambda: subprocess.check_output(["colmap", step, *words]))[0]
