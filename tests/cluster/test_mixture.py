import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.utils.estimator_checks import parametrize_with_checks

from bovw.cluster import GaussianMixture


def joint_logs(mixture, rows):
    logs = stats.norm.logpdf(rows[:, None], mixture.means_, np.sqrt(mixture.covariances_))
    return logs.sum(axis=2) + np.log(mixture.weights_)


@parametrize_with_checks([GaussianMixture()])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 9))
def test_an_iteration_is_the_plain_one(seed, n_components, columns):
    rng = np.random.default_rng(seed)
    rows, weights = rng.normal(size=(300, columns)), rng.random(300)
    before, after = (
        GaussianMixture(n_components, n, 0, 1e-12, random_state=0).fit(rows, sample_weight=weights)
        for n in (2, 3)
    )
    shares = special.softmax(joint_logs(before, rows), axis=1) * weights[:, None]
    means = shares.T @ rows / shares.sum(axis=0)[:, None]
    np.testing.assert_allclose(after.weights_, shares.sum(axis=0) / weights.sum(), atol=1e-5)
    np.testing.assert_allclose(after.means_, means, atol=1e-5)
    variances = shares.T @ rows**2 / shares.sum(axis=0)[:, None] - means**2
    np.testing.assert_allclose(after.covariances_, variances, atol=1e-5)
    assert (np.diff(after.lower_bounds_) > -1e-6).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("distance", [3, 1e4])
def test_densities_hold_for_tight_clusters_far_apart(rng, dtype, distance):
    rows = (rng.normal(size=(2000, 5)) + distance * rng.integers(0, 2, (2000, 1))).astype(dtype)
    mixture = GaussianMixture(4, min_variance=1e-12, random_state=0).fit(rows)
    logs = joint_logs(mixture, rows.astype(float))
    np.testing.assert_allclose(mixture.score_samples(rows), special.logsumexp(logs, 1), atol=0.01)
    np.testing.assert_allclose(mixture.predict_proba(rows), special.softmax(logs, 1), atol=0.01)
    np.testing.assert_array_equal(mixture.predict(rows), mixture.predict_proba(rows).argmax(1))


def test_a_constant_column_and_a_far_row_give_numbers(rng):
    rows = np.column_stack([rng.normal(size=200), np.ones(200)]).astype(np.float32)
    mixture = GaussianMixture(3, random_state=0).fit(rows)
    assert mixture.predict_proba(np.float32([[1e30, 5]])).sum() == pytest.approx(1)


def test_threads_change_nothing_and_memory_is_not_rows_by_components(rng):
    rows = rng.normal(size=(40_000, 4)).astype(np.float32)
    one = GaussianMixture(400, 1, random_state=0, n_jobs=1).fit(rows)
    tracemalloc.start()
    two = GaussianMixture(400, 1, random_state=0, n_jobs=2).fit(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(one.means_, two.means_)
    assert peak < 40_000 * 400 * 4 / 3
