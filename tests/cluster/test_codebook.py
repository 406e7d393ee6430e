import os
import pickle
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from bovw import BovwError
from bovw.cluster import Codebook
from bovw.neighbors.grouped import GROUP_SIZE, GroupedCodebook

shapes = st.tuples(st.integers(1, 200), st.integers(1, 140), st.integers(1, 70), st.integers(1, 6))
seeds = st.integers(0, 2**32 - 1)


def check(rows, centres, count, metric="euclidean"):
    count = min(count, len(centres))
    if metric == "hamming":
        expected = np.bitwise_count(rows[:, None] ^ centres).sum(axis=2)
    else:
        expected = cdist(rows.astype(float), centres.astype(float), "sqeuclidean")
    codebook = Codebook(centres, metric)
    labels, distances = codebook.nearest(rows, count)
    np.testing.assert_allclose(distances, np.sort(expected)[:, :count], rtol=1e-12)
    np.testing.assert_allclose(np.take_along_axis(expected, labels, 1), distances, rtol=1e-12)
    np.testing.assert_allclose(codebook.distances(rows), expected, rtol=1e-12)
    return labels, np.argsort(expected, kind="stable")[:, :count]


@given(shapes, seeds, st.sampled_from([2, 4, 256]), st.sampled_from([0, 1e-3, 1]))
def test_bytes_find_the_exact_nearest(byte_path, shape, seed, top, jitter):
    n_rows, n_centres, columns, count = shape
    rng = np.random.default_rng(seed)
    rows = rng.integers(256 - top, 256, (n_rows, columns), np.uint8)
    centres = rng.integers(256 - top, 256, (n_centres, columns)).astype(float)
    found, expected = check(rows, centres - jitter * rng.random(centres.shape), count)
    if not jitter:  # ties are exact, and go to the lowest number
        np.testing.assert_array_equal(found, expected)


@given(
    shapes,
    seeds,
    st.sampled_from([np.float32, np.float64]),
    st.sampled_from([1e-30, 1e-20, 1, 1e17, 1e25]),
    st.sampled_from([0, 1e4, 1e7]),
)
def test_floats_find_the_exact_nearest(shape, seed, dtype, scale, offset):
    n_rows, n_centres, columns, count = shape
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(n_rows + n_centres, columns))
    points += offset * rng.integers(-1, 2, (len(points), 1))
    points = (points * scale).astype(dtype)
    check(points[:n_rows], points[n_rows:], count)


@given(seeds, st.sampled_from([32, 77, 2048]), st.sampled_from([1e-25, 1e-3, 1, 1e4, 1e30]))
def test_floats_rounded_to_16_bits_find_the_exact_nearest(seed, columns, reach):
    rng = np.random.default_rng(seed)
    centres = np.repeat(rng.normal(size=(10, columns)), 6, axis=0)
    centres += 1e-4 * rng.normal(size=centres.shape)  # closer than the rounding can tell apart
    rows = np.median(centres, axis=0) + reach * rng.normal(size=(40, columns))
    rows[:8, 1:] = np.median(centres, axis=0)[1:]  # all of a row's length in one column
    assert Codebook(centres).scratch_for(rows, 1).words.dtype == np.int16
    check(np.vstack([rows, centres + 1e-5]), centres, 3)


@given(shapes, seeds)
def test_bits_find_the_exact_nearest(shape, seed):
    n_rows, n_centres, columns, count = shape
    points = np.random.default_rng(seed).integers(0, 256, (n_rows + n_centres, columns), np.uint8)
    np.testing.assert_array_equal(*check(points[:n_rows], points[n_rows:], count, "hamming"))


def test_long_rows_of_extreme_bytes_do_not_overflow(byte_path, rng):
    rows = rng.choice(np.array([0, 255], np.uint8), (20, 5000), p=[0.05, 0.95])
    centres = np.repeat(rng.choice([0, 255], (70, 50)), 100, axis=1)
    np.testing.assert_array_equal(*check(rows, centres, 2))


@given(seeds, st.sampled_from([40, 64, 500]), st.sampled_from([np.uint8, np.float32]))
def test_a_probe_finds_the_nearest_in_the_groups_within_it(byte_path, seed, n_centres, dtype):
    rng = np.random.default_rng(seed)
    rows, centres = rng.integers(0, 256, (1100, 7)).astype(dtype), 255 * rng.random((n_centres, 7))
    codebook = GroupedCodebook(centres, probe=1.5)
    groups = np.argsort(codebook.order) // GROUP_SIZE
    means = [centres[groups == group].mean(axis=0) for group in range(groups.max() + 1)]
    ratios = cdist(rows, means, "sqeuclidean")
    ratios /= ratios.min(axis=1, keepdims=True)
    if n_centres % GROUP_SIZE:
        ratios[:, -2:] = ratios[:, -2:].min(axis=1, keepdims=True)
    squares = np.where(ratios[:, groups] <= 1.5, cdist(rows, centres, "sqeuclidean"), np.inf)
    is_clear = np.abs(ratios - 1.5).min(axis=1) > 1e-3
    labels, _ = codebook.nearest(rows, 3)
    assert np.isinf(squares).any() or n_centres == 40
    np.testing.assert_array_equal(labels[is_clear], np.argsort(squares)[is_clear, :3])


def test_threads_share_out_the_rows(rng):
    rows, codebook = rng.random((30_000, 16)), Codebook(rng.random((300, 16)))
    assert len(codebook.tasks_for(rows, 3)) > 1
    np.testing.assert_array_equal(codebook.nearest(rows, 2, 3), codebook.nearest(rows, 2, 1))


def test_no_rows_have_no_labels():
    assert Codebook(np.eye(3)).nearest(np.empty((0, 3)))[0].shape == (0, 1)


def test_rows_that_do_not_fit_are_refused():
    with pytest.raises(BovwError, match="need 3 columns"):
        Codebook(np.eye(3)).nearest(np.ones((2, 4)))
    with pytest.raises(BovwError, match="row 1 holds NaN"):
        Codebook(np.eye(3)).nearest(np.array([[0, 0, 0], [0, np.nan, 0]]))


def test_a_pickle_leaves_the_processors_layout_behind():
    codebook = Codebook(np.eye(3))
    before = pickle.dumps(codebook)
    codebook.nearest(np.eye(3))
    assert pickle.dumps(codebook) == before


_CROSS_COMPILE = """
import numba, numpy as np
from bovw.cluster import Codebook
from bovw.neighbors import filtered
book, rows = Codebook(np.eye(8)), np.eye(8, dtype=np.uint8)
arguments = 1, 1, book.packed_for(rows), book.scratch_for(rows, 1)
signature = tuple(map(numba.typeof, arguments))
filtered._score.compile(signature)
print(filtered._score.inspect_asm(signature))
"""


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="x86 only")
@pytest.mark.parametrize(
    ("cpu", "features", "instruction"),
    [("znver4", "+avx2,+avx512f,+avx512vnni", "vpdpbusd"), ("haswell", "+avx2", "vpmaddwd")],
)
def test_each_processor_gets_its_instruction(cpu, features, instruction, tmp_path):
    target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": tmp_path}
    environment = os.environ | {name: str(value) for name, value in target.items()}
    assembly = subprocess.check_output([sys.executable, "-c", _CROSS_COMPILE], env=environment)
    assert assembly.count(instruction.encode()) >= 12
