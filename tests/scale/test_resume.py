import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from contextlib import suppress
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bovw
from bovw._runtime import mapped, resume
from bovw._runtime.executor import Executor
from bovw.classify import svm
from bovw.cluster import KMeans
from bovw.encode.base import Encoder
from bovw.io import output, sources

FEW_WORDS = "--set", "encoder.n_words=32"
JOBS = {
    "vocab": ("vocab", "photos", "-o", "out/result", *FEW_WORDS),
    "train": ("train", "photos", "-o", "out/result", *FEW_WORDS),
    "folds": ("train", "photos", "-o", "out/result", "--folds", 2, *FEW_WORDS),
    "encode": ("encode", "model.bovw", "photos", "-o", "out/result.npz"),
    "predict": ("predict", "model.bovw", "photos", "-o", "out/result.csv"),
    "segment": ("segment", "photos", "-o", "out"),
    "index": ("index", "photos", "-o", "out/result"),
}


@pytest.fixture
def reads(data, model_file, tmp_path, monkeypatch):
    """Each decoding and encoding so far. Ctrl-C comes when there are ``reads.limit`` of them."""

    class Reads(list):
        limit = None

    def counted(function):
        def step(*arguments):
            if len(seen) == seen.limit:
                raise KeyboardInterrupt
            seen.append(function.__name__)
            return function(*arguments)

        return step

    for name in ("brick", "gravel"):
        shutil.copytree(data / "textures/test" / name, tmp_path / "photos" / name)
    seen = Reads()
    monkeypatch.setattr(sources, "decode", counted(sources.decode))
    monkeypatch.setattr(Encoder, "encode", counted(Encoder.encode))
    monkeypatch.chdir(tmp_path)
    return seen


def taken(folder):
    found = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    shutil.rmtree(folder)
    return found


@pytest.mark.parametrize("job", JOBS)
def test_a_rerun_skips_finished_work_and_equals_a_clean_run(cli, reads, tmp_path, job):
    assert cli(*JOBS[job]).status == 0
    clean, n_clean = taken(tmp_path / "out"), len(reads)
    reads.limit = n_clean + n_clean * 9 // 10
    assert cli(*JOBS[job], "-j", 1).status == 130
    reads.clear()
    assert cli(*JOBS[job]).status == 0
    assert len(reads) < n_clean * 0.7
    assert taken(tmp_path / "out") == clean


@pytest.mark.parametrize("change", ["file", "setting", "output"])
def test_a_change_is_never_answered_from_old_work(cli, reads, tmp_path, change):
    reads.limit = 15
    cli(*JOBS["segment"], "-j", 1)
    reads.limit, settings = None, ("-k", 3) if change == "setting" else ()
    if change == "file":
        shutil.copy(tmp_path / "photos/gravel/01.jpg", tmp_path / "photos/brick/00.jpg")
    if change == "output":
        (tmp_path / "out/brick/00.labels.png").unlink()
    cli(*JOBS["segment"], *settings)
    resumed = taken(tmp_path / "out")
    cli(*JOBS["segment"], *settings)
    assert resumed == taken(tmp_path / "out")


def test_a_saved_vocabulary_still_names_what_it_skipped(cli, reads, tmp_path, monkeypatch):
    (tmp_path / "photos/torn.jpg").write_bytes(b"torn")
    with monkeypatch.context() as stopped:
        stopped.setattr("bovw.persistence.store.save", Mock(side_effect=KeyboardInterrupt))
        assert cli(*JOBS["vocab"]).status == 130
    reads.clear()
    result = cli(*JOBS["vocab"], "--json")
    assert (result.json()["images"], len(reads)) == (20, 2)  # the torn one: colour, then features
    assert "torn.jpg" in result.err


def test_a_rerun_clears_its_own_leftovers_and_no_others(cli, reads, tmp_path):
    reads.limit = 5
    cli(*JOBS["segment"], "-j", 1)
    reads.limit = None
    ours, theirs = (
        tmp_path / f"out/.bovw-{output._tag(tmp_path / name)}-{'0' * 16}.part"
        for name in ("areas.csv", "vectors.npz")
    )
    ours.touch(), theirs.touch()
    cli(*JOBS["segment"])
    assert (ours.exists(), theirs.exists()) == (False, True)


def test_a_full_disk_keeps_the_earlier_output_and_the_progress(cli, reads, tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(28, "No space left on device")

    cli(*JOBS["encode"])
    earlier = (tmp_path / "out/result.npz").read_bytes()
    with monkeypatch.context() as full:
        full.setattr("os.fsync", no_space)
        assert "No space left" in cli(*JOBS["encode"]).error()
    assert (tmp_path / "out/result.npz").read_bytes() == earlier
    reads.clear()
    assert "20 done earlier" in cli(*JOBS["encode"]).err
    assert (reads, os.listdir("out")) == ([], ["result.npz"])  # noqa: PTH208


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("sign", ["SIGKILL", "SIGINT"])
def test_a_killed_process_leaves_nothing_in_the_way(cli, reads, data, tmp_path, sign):
    job = ["encode", "model.bovw", *[str(data / "textures")] * 12, "-o", "out/result.csv"]
    cli(*job)
    clean = taken(tmp_path / "out")
    # A shell starts a background job with SIGINT ignored, and children inherit that.
    start = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); import bovw.__main__"
    with subprocess.Popen([sys.executable, "-c", start, *job, "-q", "-j", "1"]) as run:
        while run.poll() is None and not any(
            p.stat().st_size > 9000 for p in tmp_path.glob("out/*.progress")
        ):
            time.sleep(0.005)
        run.send_signal(getattr(signal, sign))
    assert run.returncode != 0
    assert "done earlier" in cli(*job).err
    assert taken(tmp_path / "out") == clean


@given(st.integers(0, 700), st.booleans())
def test_a_damaged_journal_gives_right_results_or_none(tmp_path, place, is_cut):
    def results():
        return [
            Executor(journal).once(lambda n=n: n, lambda n=n: np.arange(n)).tolist()
            for n in (3, 4, 5)
        ]

    with (
        suppress(KeyboardInterrupt),
        resume.saving_progress(tmp_path / "a", is_folder=False) as journal,
    ):
        expected = results()
        raise KeyboardInterrupt
    content = bytearray(journal.path.read_bytes())
    place = 14 + place % (len(content) - 14)
    content[place] ^= 16
    journal.path.write_bytes(content[:place] if is_cut else content)
    with resume.saving_progress(tmp_path / "a", is_folder=False) as journal:
        assert results() == expected
    assert not journal.path.exists()


def test_a_journal_calls_nothing(tmp_path):
    with (tmp_path / "a").open("w+b") as file:
        pickle.dump(os.getcwd, file)
        file.seek(0)
        with pytest.raises(bovw.BovwError, match="damaged"):
            resume._Reader(file).load()


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float16"])
def test_kmeans_leaves_a_mapped_file_where_it_is(rng, tmp_path, monkeypatch, dtype):
    monkeypatch.setattr(mapped, "_BLOCK_BYTES", 1 << 18)
    np.save(tmp_path / "a.npy", rows := rng.uniform(0, 255, (30_000, 512)).astype(dtype))
    expected = KMeans(4, max_iter=3, random_state=0).fit(rows).cluster_centers_
    tracemalloc.start()
    found = KMeans(4, max_iter=3, random_state=0).fit(np.load(tmp_path / "a.npy", "r"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 2
    np.testing.assert_array_equal(found.cluster_centers_, expected)


@pytest.mark.filterwarnings("ignore:.*has no features")
def test_many_images_train_from_compact_vectors(model, train, held_out, monkeypatch):
    paths, labels = [np.zeros((50, 50), np.uint8), *train[0]], ["brick", *train[1]]
    monkeypatch.setattr(svm, "MAX_LINEAR_GRAM_ROWS", 20)
    compact = bovw.ImageClassifier(model.vectorizer, random_state=0).fit(paths, labels)
    vectors = compact.vectorizer_.transform(train[0])
    plain = bovw.SVM(random_state=0).fit(vectors, train[1])
    np.testing.assert_allclose(
        compact.classifier_.predict_proba(vectors), plain.predict_proba(vectors), atol=0.05
    )
    assert compact.score(*held_out) > 0.9
