"""ORB vocabularies, beside DBoW2. ``ORB_SLAM2`` must name a checkout of that project."""

import os
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import manhattan_distances

import bovw
from benchmarks.harness import Row, Tables, best_time
from bovw._core.schema import Array

N_FEATURES = 1000


class Answer(NamedTuple):
    ready: float  # seconds to train or to load
    bag: float  # seconds a frame
    bags: sparse.csr_array


def run(data: Path) -> Tables:
    checkout = Path(os.environ["ORB_SLAM2"])
    training, asked = _frames(data / "oxford"), _frames(data / "ukbench", keeps_all=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        _build(checkout / "Thirdparty/DBoW2", scratch)
        ours, theirs, stock = (scratch / f"{each}.txt" for each in ("ours", "theirs", "ORBvoc"))

        def learn(frames: list[Array], count: int) -> bovw.Vocabulary:
            return bovw.Vocabulary(count, 10, "hamming", random_state=0).fit(frames)

        learn(training[:20], 1000).transform(asked[:1])  # compiles
        seconds, words = best_time(lambda: learn(training, 100_000))
        words.export(ours)
        their_seconds = _dbow2(scratch, training, theirs, "train").ready
        with tarfile.open(checkout / "Vocabulary/ORBvoc.txt.tar.gz") as archive:
            archive.extractall(scratch)
        rows = [
            {"Vocabulary": label, "Training, s": spent} | _compared(scratch, asked, path)
            for label, spent, path in (
                ("bovw's", f"{seconds:.1f}", ours),
                ("DBoW2's", f"{their_seconds:.1f}", theirs),
                ("ORB-SLAM's stock one", "", stock),
            )
        ]
    yield f"Trained on {len(training) * N_FEATURES:,} descriptors; bovw / DBoW2", rows


def _frames(folder: Path, keeps_all: bool = False) -> list[Array]:
    orb = bovw.ORB(N_FEATURES, spread=True)
    found = (orb.extract(path).descriptors for path in bovw.list_images(folder))
    return [np.resize(d, (N_FEATURES, 32)) for d in found if keeps_all or len(d) > N_FEATURES / 2]


def _build(source: Path, scratch: Path) -> None:
    files = Path(__file__).parent / "peers/dbow2.cpp", *source.glob("D*/*.cpp")
    flags = "-O3", "-march=native", "-w", f"-I{source}", "-I/usr/include/opencv4"
    subprocess.run(["g++", *flags, *files, "-lopencv_core", "-o", scratch / "dbow2"], check=True)


def _dbow2(scratch: Path, frames: list[Array], *arguments: Path | str) -> Answer:
    np.array(frames).tofile(scratch / "frames")
    output = subprocess.check_output([scratch / "dbow2", scratch / "frames", *arguments])
    ready, bag, *rest = map(float, output.split())
    frame, word, weight = np.reshape(rest, (-1, 3)).T
    places = frame.astype(np.int32), word.astype(np.int32)
    return Answer(ready, bag, sparse.csr_array((weight, places)))


def _compared(scratch: Path, frames: list[Array], path: Path) -> Row:
    path.write_bytes(path.read_bytes().rstrip())  # DBoW2 makes a node of a last newline
    theirs = _dbow2(scratch, frames, path)
    reading, words = best_time(lambda: bovw.Vocabulary.read(path))
    bovw.save(words, scratch / "words.bovw")
    opening, words = best_time(lambda: bovw.load(scratch / "words.bovw"), 3)
    seconds, found = best_time(lambda: [words.transform([each]) for each in frames], 2)
    bags = sparse.vstack(found, "csr")
    theirs.bags.resize(bags.shape)
    tops = manhattan_distances(bags).argsort(axis=1)[:, :4]
    return {
        "Words": f"{words.n_words_:,}",
        "Reading text, s": f"{reading:.2f} / {theirs.ready:.2f}",
        "Opening bovw's file, s": f"{opening:.3f}",
        "A bag, ms": f"{1000 * seconds / len(frames):.2f} / {1000 * theirs.bag:.2f}",
        "Largest gap in a weight": f"{abs(bags - theirs.bags).max():.0e}",
        "N-S": f"{(tops // 4 == np.arange(len(tops))[:, None] // 4).sum(axis=1).mean():.2f}",
    }
