"""A file that changes under us gives an error or the earlier answer, and never ends the process."""

import os
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bovw
from bovw._runtime import mapped, stored
from bovw.io.vectors import read_arrays
from bovw.persistence.tensors import open_tensors, write_tensors


@pytest.fixture(autouse=True, params=[False, True], ids=["posix", "windows"])
def way_of_reading(request, monkeypatch):
    if os.name == "nt" and not request.param:
        pytest.skip("no pread")
    monkeypatch.setattr(stored, "_OPENS_FOR_EACH_READ", request.param)


@pytest.fixture(scope="module")
def images():
    rng = np.random.default_rng(0)
    return [bovw.Features(rng.integers(0, 256, (60, 32), np.uint8)) for _ in range(12)]


@pytest.fixture
def index_file(images, tmp_path):
    index = bovw.ImageIndex(n_words=20, n_candidates=0, random_state=0).fit(images)
    bovw.save(index, path := tmp_path / "a.index")
    os.utime(path, (1, 1))  # so that a change shows, however coarse the clock
    return path


def _overwrite(path):
    path.write_bytes(path.read_bytes()[::-1])


def _cut(path):
    os.truncate(path, 100)


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50)).map(sorted), max_size=6))
def test_runs_are_those_of_the_array(tmp_path, runs):
    array = np.arange(150.0).reshape(50, 3)
    with (tmp_path / "a").open("wb") as file:
        write_tensors(file, {"a": array, "one": np.array(7), "none": array[:0]}, {})
    arrays = open_tensors(stored.OpenFile(tmp_path / "a"))[1]
    starts, stops = np.array(runs, int).reshape(-1, 2).T
    expected = np.concatenate([array[:0], *(array[slice(*run)] for run in runs)])
    np.testing.assert_array_equal(arrays["a"].runs(starts, stops), expected, strict=True)
    np.testing.assert_array_equal(arrays["a"][starts % 50], array[starts % 50])
    assert (np.asarray(arrays["one"]).tolist(), np.shape(arrays["none"])) == (7, (0, 3))


@pytest.mark.parametrize("change", [_overwrite, _cut])
def test_every_use_of_a_changed_index_is_an_error(index_file, images, change):
    index = bovw.load(index_file)
    assert index.search(images[3])[0].position == 3
    change(index_file)
    for use in (
        lambda: index.search(images[3]),
        lambda: index.update(),
        lambda: bovw.save(index, index_file.with_stem("b")),
        lambda: pickle.dumps(index),
    ):
        with pytest.raises(bovw.BovwError, match=r"a\.index has changed"):
            use()


def test_a_change_that_keeps_the_date_fails_the_checksums(index_file, images):
    index = bovw.load(index_file)
    _overwrite(index_file)
    os.utime(index_file, (1, 1))
    with pytest.raises(bovw.BovwError, match=r"a\.index is damaged"):
        index.search(images[3])


def test_an_index_outlives_an_update_of_its_file(index_file, images):
    index = bovw.load(index_file)
    bovw.save(bovw.load(index_file).update(images[:2]), index_file)
    assert index.search(images[7])[0].position == 7


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("block_bytes", [1 << 10, 1 << 25])
def test_the_rows_of_a_npy_file_stay_as_they_were_read(tmp_path, monkeypatch, order, block_bytes):
    monkeypatch.setattr(mapped, "_BLOCK_BYTES", block_bytes)
    expected = np.arange(6000.0).reshape(-1, 3).astype(">f4", order=order)
    np.save(path := tmp_path / "a.npy", expected)
    rows = read_arrays(path)[0]
    if order == "C" and block_bytes < rows.nbytes:  # workers still find the rows themselves
        np.testing.assert_array_equal(mapped.place_of(rows[7:]).copy(), expected[7:])
    _cut(path)
    np.testing.assert_array_equal(rows, expected)
