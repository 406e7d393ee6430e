from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import parametrize_with_checks

from bovw import BovwError, BovwWarning
from bovw.cluster import KMeans, MiniBatchKMeans
from bovw.cluster.kmeans import seeding, yinyang
from bovw.cluster.kmeans.small import few_centres
from bovw.cluster.points import Points

PLAIN = {"tol": 0, "refine": False}


def plain_lloyd(rows, centres, iterations, bits=False, weights=None):
    weights = np.ones(len(rows)) if weights is None else weights
    rows, centres = (np.unpackbits(m, axis=1) if bits else m for m in (rows, centres))
    rows, centres = rows.astype(float), centres.astype(float)
    for _ in range(iterations):
        labels = cdist(rows, centres, "sqeuclidean").argmin(axis=1)
        centres = np.array(
            [np.average(rows, 0, weights * (labels == j)) for j in range(len(centres))]
        )
        centres = centres > 0.5 if bits else centres
    labels = cdist(rows, centres, "sqeuclidean").argmin(axis=1)
    return np.packbits(centres, axis=1) if bits else centres, labels


def blobs(rng, n_clusters, per_cluster=60, columns=2):
    """Clusters on a grid, and the grid."""
    side = int(np.ceil(n_clusters**0.5))
    means = np.zeros((n_clusters, columns))
    means[:, 0], means[:, 1] = np.divmod(np.arange(n_clusters), side)
    rows = np.repeat(means, per_cluster, axis=0) + rng.normal(
        0, 0.1, (n_clusters * per_cluster, columns)
    )
    return rng.permutation(rows), means


def finds_all(centres, means):
    return len(set(cdist(centres, means).argmin(axis=1))) == len(means)


@pytest.mark.filterwarnings("ignore::bovw.BovwWarning")
@parametrize_with_checks(
    [KMeans(2, n_init=2), MiniBatchKMeans(2)],
    # scikit-learn expects its own k-means to fail these two, as the start is random.
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "random" for kind in ("dense", "sparse")
    },
)
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("top", "columns"), [(256, 24), (4, 40), (256, 3)])
def test_bytes_give_plain_lloyds_result(byte_path, rng, top, columns):
    rows = rng.integers(0, top, (6000, columns), np.uint8)
    start = rows[:150] + rng.random((150, columns)) / 10
    weights = 1 + rng.random(6000)  # or small whole numbers tie, and rounding picks the winner
    fitted = KMeans(150, start, max_iter=12, **PLAIN).fit(rows, sample_weight=weights)
    centres, labels = plain_lloyd(rows, start, 12, weights=weights)
    np.testing.assert_array_equal(fitted.labels_, labels)
    np.testing.assert_allclose(fitted.cluster_centers_, centres, rtol=1e-12)


@given(st.integers(0, 999), st.integers(1, 90), st.integers(1, 12), st.sampled_from([0, 1e6]))
def test_floats_give_plain_lloyds_result(seed, n_clusters, columns, offset):
    rows = np.random.default_rng(seed).normal(offset, 1, (1500, columns))
    fitted = KMeans(n_clusters, rows[:n_clusters], max_iter=8, **PLAIN).fit(rows)
    centres, labels = plain_lloyd(rows, rows[:n_clusters], 8)
    np.testing.assert_array_equal(fitted.labels_, labels)
    np.testing.assert_allclose(fitted.cluster_centers_ - offset, centres - offset, atol=1e-7)
    assert fitted.inertia_ == pytest.approx(((rows - centres[labels]) ** 2).sum())


@given(st.integers(0, 999), st.sampled_from([1, 2, 4, 8, 17, 70]), st.sampled_from([2, 9, 40]))
def test_rows_that_are_passed_over_change_neither_labels_nor_errors(seed, n_clusters, columns):
    rng = np.random.default_rng(seed)
    rows = rng.normal(rng.choice([0, 30, 1e6]), 1, (9000, columns))
    rows[0] *= rng.choice([1, 1e9])
    found = yinyang.Assignment(Points(rows, np.ones(9000), "euclidean", 1), rows[-n_clusters:])
    for _ in range(6):
        found.move_to(found.means())
        squares = cdist(rows, found.centres, "sqeuclidean")
        np.testing.assert_array_equal(found.labels, squares.argmin(axis=1))
        assert found.error == pytest.approx(squares.min(axis=1).sum(), rel=1e-9)
    np.testing.assert_allclose(found.distances, squares.min(axis=1), rtol=1e-12)


def test_groups_of_several_panels_give_the_same(rng, monkeypatch):
    monkeypatch.setattr(yinyang, "_MAX_GROUPS", 3)
    rows = rng.normal(size=(5000, 4))
    fitted = KMeans(250, rows[:250], max_iter=10, **PLAIN).fit(rows)
    np.testing.assert_array_equal(fitted.labels_, plain_lloyd(rows, rows[:250], 10)[1])


def test_bits_get_majority_centres(rng):
    patterns = rng.random((40, 72)) < 0.5
    rows = np.packbits(np.tile(patterns, (50, 1)) ^ (rng.random((2000, 72)) < 0.2), axis=1)
    fitted = KMeans(40, rows[:40], "hamming", max_iter=6, **PLAIN).fit(rows)
    centres, labels = plain_lloyd(rows, rows[:40], 6, bits=True)
    np.testing.assert_array_equal(fitted.cluster_centers_, centres)
    np.testing.assert_array_equal(fitted.labels_, labels)
    assert fitted.inertia_ == np.bitwise_count(rows ^ centres[labels]).sum()


def test_weights_equal_repeated_rows(rng):
    rows, counts = rng.normal(size=(300, 3)), rng.integers(0, 4, 300)
    weighted = KMeans(7, rows[:7], **PLAIN).fit(rows, sample_weight=counts)
    repeated = KMeans(7, rows[:7], **PLAIN).fit(np.repeat(rows, counts, axis=0))
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)


def test_a_huge_row_leaves_no_trace_in_a_cluster_that_it_passed_through(rng):
    rows = np.vstack([rng.normal(size=(200, 2)), [[1e15, 1e15]]])
    fitted = KMeans(3, rows[:3], **PLAIN).fit(rows)
    means = [rows[fitted.labels_ == j].mean(axis=0) for j in range(3)]
    np.testing.assert_allclose(fitted.cluster_centers_, means, rtol=1e-10)


@pytest.mark.parametrize("method", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_the_thread_count_changes_nothing(method, dtype, rng):
    rows = (rng.random((20_000, 32)) * 255).astype(dtype)
    one, three = (method(100, max_iter=6, random_state=1, n_jobs=n).fit(rows) for n in (1, 3))
    np.testing.assert_array_equal(one.cluster_centers_, three.cluster_centers_)
    np.testing.assert_array_equal(one.labels_, three.labels_)
    np.testing.assert_array_equal(one.labels_, one.predict(rows))
    assert one.inertia_ == three.inertia_


@pytest.mark.parametrize("method", [KMeans, MiniBatchKMeans])
@given(st.integers(0, 999), st.integers(1, 40), st.sampled_from(["random", "k-means++"]))
def test_k_distinct_points_give_k_clusters(method, seed, n_clusters, init):
    rng = np.random.default_rng(seed)
    rows = np.repeat(rng.normal(size=(n_clusters, 3)), rng.integers(1, 30, n_clusters), axis=0)
    fitted = method(n_clusters, init, random_state=seed).fit(rows)
    assert len(set(fitted.labels_)) == n_clusters
    assert fitted.inertia_ == pytest.approx(0, abs=1e-20)


def test_fewer_distinct_points_than_clusters_is_reported():
    with pytest.warns(BovwWarning, match="only 2 of 3"):
        KMeans(3).fit([[0.5], [0.5], [1.5], [1.5]])
    with pytest.raises(BovwError, match="ask for fewer"):
        KMeans(3).fit([[0], [1]])


def test_a_start_far_from_the_data_is_repaired(rng):
    rows, _ = blobs(rng, 4)
    assert len(set(KMeans(4, np.full((4, 2), 99.0), **PLAIN).fit_predict(rows))) == 4


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e200])
def test_a_bad_number_is_named_by_its_row(bad):
    rows = np.ones((20, 2))
    rows[13, 1] = bad
    with pytest.raises(BovwError, match="row 13"):
        KMeans(2).fit(rows)


def test_settings_are_checked():
    with pytest.raises(BovwError, match="n_clusters should be greater than or equal to 1, not 0"):
        KMeans(0).fit(np.eye(3))
    with pytest.raises(BovwError, match="packbits"):
        KMeans(2, metric="hamming").fit(np.eye(3))


def test_the_error_never_rises_and_restarts_keep_the_best(rng):
    rows, _ = blobs(rng, 25)
    once, often = (
        KMeans(25, "random", n_init=n, random_state=0, **PLAIN).fit(rows) for n in (1, 9)
    )
    assert often.inertia_ < once.inertia_
    assert (np.diff(once.errors_) <= 0).all()
    assert (once.errors_[-1], len(once.errors_)) == (once.inertia_, once.n_iter_)


@pytest.mark.parametrize("seed", range(5))
def test_refinement_finds_the_clusters_that_lloyd_misses(seed, rng):
    rows, means = blobs(rng, 49)
    stuck, refined = (
        KMeans(49, "random", refine=r, random_state=seed).fit(rows) for r in (False, True)
    )
    assert not finds_all(stuck.cluster_centers_, means)
    assert finds_all(refined.cluster_centers_, means)
    assert (np.diff(refined.errors_) <= 0).all()


def test_batched_seeding_draws_as_kmeans_plus_plus_does(rng):
    line, weights = np.array([0.0, 1, 3, 7]), np.array([1.0, 2, 1, 0.5])
    points = Points(line[:, None], weights, "euclidean", 1)
    drawn = Counter(tuple(seeding.kmeans_plus_plus(points, 3, rng)[:, 0]) for _ in range(1500))
    for triple, count in drawn.items():
        chance = weights[line == triple[0]][0] / weights.sum()
        for step in (1, 2):
            odds = weights * ((line[:, None] - triple[:step]) ** 2).min(axis=1)
            chance *= odds[line == triple[step]][0] / odds.sum()
        assert count == pytest.approx(1500 * chance, abs=4 * (1500 * chance) ** 0.5 + 1)


def test_partial_fit_keeps_running_means(rng):
    rows, means = blobs(rng, 4, 500)
    fitted = MiniBatchKMeans(4, random_state=0)
    for batch in np.split(rows, 10):
        fitted.partial_fit(batch)
    labels = fitted.predict(rows)
    assert finds_all(fitted.cluster_centers_, means)
    np.testing.assert_allclose(
        fitted.cluster_centers_, [rows[labels == j].mean(0) for j in range(4)]
    )


def test_mini_batches_come_near_full_k_means(rng):
    rows = rng.normal(size=(30_000, 8))
    errors = [method(50, random_state=0).fit(rows).inertia_ for method in (MiniBatchKMeans, KMeans)]
    assert errors[0] < 1.02 * errors[1]


@pytest.mark.parametrize("n_rows", [1, 40, 3000])
def test_the_small_solver_ends_at_the_means_of_a_good_clustering(rng, n_rows):
    truth, weights = rng.integers(4, size=n_rows), rng.uniform(1, 5, n_rows)
    rows = 30 * np.eye(4)[truth] + rng.normal(size=(n_rows, 4))
    centres, error = few_centres(rows, 4, rng, weights, n_starts=3)
    means = [np.average(rows[truth == n], 0, weights[truth == n]) for n in np.unique(truth)]
    np.testing.assert_allclose(centres, np.unique(means, axis=0), atol=1e-4)
    gaps = np.square(rows[:, None] - centres).sum(axis=2).min(axis=1)
    assert error == pytest.approx(np.average(gaps, weights=weights), abs=1e-4)
