import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from sklearn import metrics

from bovw import BovwError
from bovw.cluster import KMeans, pairwise_distances, score_clusters
from bovw.cluster.distances import DistanceMetric

POINTS = [(0, 2), (2, 0), (3, 1), (5, 1)]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("manhattan", [4, 4, 6, 2, 4, 2]),
        ("euclidean", [2.828, 3.162, 5.099, 1.414, 3.162, 2]),
        ("chebyshev", [2, 3, 5, 1, 3, 2]),
        ("hamming", [2, 2, 2, 2, 2, 1]),
    ],
)
def test_four_points_by_hand(metric, expected):
    found = pairwise_distances(POINTS, metric=metric)
    np.testing.assert_allclose(found[np.triu_indices(4, 1)], expected, atol=5e-4)


@given(
    st.sampled_from(["euclidean", "manhattan", "chebyshev", "cosine", 1.5, 3]),
    st.sampled_from([1, 5, 300]),
    st.sampled_from([2, 7, 40]),
)
def test_distances_are_scipys(metric, n_rows, n_columns):
    rows, others = np.random.default_rng(n_rows).normal(size=(2, n_rows, n_columns))
    power = {} if isinstance(metric, str) else {"p": metric}
    ours = "minkowski" if power else metric
    theirs = ours.replace("manhattan", "cityblock")
    for second in (None, others[:3]):
        expected = cdist(rows, rows if second is None else second, theirs, **power)
        found = pairwise_distances(rows, second, ours, **power)
        np.testing.assert_allclose(found, expected, atol=1e-12)
    distance = DistanceMetric(ours, **power)
    np.testing.assert_allclose(
        distance.condensed(distance.prepare(rows)), pdist(rows, theirs, **power), atol=1e-12
    )


def test_close_rows_far_from_the_others_keep_their_digits(rng):
    rows = rng.normal(size=(60, 50))
    rows[:20] = 1e7 + 1e-3 * rows[:20]
    np.testing.assert_allclose(pairwise_distances(rows), cdist(rows, rows), rtol=1e-9)


def test_a_high_power_does_not_overflow():
    found = pairwise_distances([[0, 0], [3e9, 1e9]], metric="minkowski", p=200)
    assert found[0, 1] == pytest.approx(3e9)


def test_bytes_are_packed_bits():
    assert pairwise_distances(np.uint8([[255, 1], [0, 3]]), metric="hamming")[0, 1] == 9


def test_gower_by_hand():
    table = pd.DataFrame({"age": [20, 30, 60], "eyes": ["blue", "blue", None], "floor": [1, 2, 1]})
    found = pairwise_distances(table, metric="gower", categorical=[2])
    np.testing.assert_allclose(found[np.triu_indices(3, 1)], [1.25 / 3, 1 / 2, 1.75 / 2])


def test_refusals_name_what_would_fit():
    with pytest.raises(BovwError, match=r"KMedoids.*not 'manhattan'"):
        KMeans(2, metric="manhattan").fit(POINTS)
    with pytest.raises(BovwError, match="gower"):
        pairwise_distances([["a", 1], ["b", 2]])
    with pytest.raises(BovwError, match="row 1 holds NaN"):
        pairwise_distances([[0, 1], [np.nan, 2]])
    with pytest.raises(BovwError, match="over the limit"):
        pairwise_distances(np.zeros((40_000, 1)))


def test_scores_by_hand():
    scores = score_clusters([[0], [2], [10], [12], [99]], [0, 0, 1, 1, -1])
    assert (scores.cohesion, scores.separation, scores.calinski_harabasz) == (1, 10, 50)
    assert scores.silhouette == pytest.approx((9 / 11 + 7 / 9) / 2)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_scores_are_scikit_learns(rng, metric):
    rows, labels = rng.normal(size=(200, 4)), np.append(rng.integers(0, 4, 199), 7)
    scores = score_clusters(rows, labels, metric)
    assert scores.silhouette == pytest.approx(metrics.silhouette_score(rows, labels, metric=metric))
    if metric == "euclidean":
        assert scores.calinski_harabasz == pytest.approx(
            metrics.calinski_harabasz_score(rows, labels)
        )
