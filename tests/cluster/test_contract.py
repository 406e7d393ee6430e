"""What holds for every clusterer, and for everything that takes a metric."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.base import clone

from bovw import BovwError, BovwWarning, cluster
from bovw.cluster import (
    AgglomerativeClustering,
    Codebook,
    GaussianMixture,
    HierarchicalKMeans,
    KMeans,
    KMedoids,
    MiniBatchKMeans,
    SpectralClustering,
    pairwise_distances,
    score_clusters,
)
from bovw.cluster.base import find_centres, set_count

PREDICTORS = [
    *(
        method
        for metric in ("euclidean", "cosine", "hamming")
        for method in (
            KMeans(metric=metric),
            KMeans(metric=metric, trim=0.1, max_iter=2),
            KMeans(metric=metric, sample_size=90),
            KMeans(metric=metric, condense=90),
            MiniBatchKMeans(metric=metric, batch_size=50),
            HierarchicalKMeans(metric=metric),
            HierarchicalKMeans(metric=metric, branching=3),
            HierarchicalKMeans(metric=metric, branching=4, clusterer=KMedoids()),
            KMedoids(metric=metric),
        )
    ),
    KMeans(algorithm="hartigan"),
    HierarchicalKMeans(clusterer=AgglomerativeClustering(linkage="single")),
    HierarchicalKMeans(clusterer=GaussianMixture()),
    KMedoids(metric="gower"),
    KMedoids(metric="minkowski", p=3, sample_size=90),
    GaussianMixture(),
    GaussianMixture(covariance_type="full"),
]


def test_every_clusterer_that_predicts_is_listed():
    classes = (getattr(cluster, name) for name in cluster.__all__)
    assert {each for each in classes if hasattr(each, "predict")} == set(map(type, PREDICTORS))


@pytest.mark.parametrize("method", PREDICTORS, ids=repr)
@given(
    seed=st.integers(0, 999),
    count=st.sampled_from([2, 7, 30, 70]),
    shape=st.sampled_from([(40, 1), (8, 2), (2, 9), (3, 33), (256, 3)]),  # values, columns
    dtype=st.sampled_from([np.uint8, np.float32, np.float64]),
)
def test_predicting_the_fitted_rows_gives_their_labels(method, seed, count, shape, dtype):
    """On so few values, rows often lie as near to one centre as to another."""
    rows = np.random.default_rng(seed).integers(0, shape[0], (250, shape[1]), np.uint8)
    if dtype != np.uint8 and getattr(method, "metric", "") != "hamming":
        rows = (rows / (1 + 9 * (seed % 2))).astype(dtype)
    method = set_count(clone(method), count).set_params(random_state=seed)
    with warnings.catch_warnings(record=True, action="always", category=BovwWarning) as too_few:
        labels = method.fit_predict(rows)
    if too_few and isinstance(method, KMedoids):  # medoids that are copies each keep a cluster
        rows, labels = (np.delete(each, method.medoid_indices_, 0) for each in (rows, labels))
    np.testing.assert_array_equal(method.predict(rows), labels)
    np.testing.assert_array_equal(method.predict(rows[::-3]), labels[::-3])


def test_a_large_tree_of_bits_predicts_its_labels(rng):
    rows = rng.integers(0, 256, (5000, 4), np.uint8)
    tree = HierarchicalKMeans(1000, metric="hamming", random_state=0).fit(rows)
    np.testing.assert_array_equal(tree.predict(rows), tree.labels_)


ROWS = np.random.default_rng(0).integers(1, 256, (60, 4), np.uint8)
LABELS = np.arange(60) % 3
REFUSED = {
    "codebook": lambda: Codebook(ROWS, "cosine"),
    "codebook of no bits": lambda: Codebook(ROWS / 2, "hamming"),
    "tree": lambda: HierarchicalKMeans(3).fit(ROWS).tree_._replace(metric="cosine").nearest(ROWS),
    "distances": lambda: pairwise_distances(ROWS, metric="l1"),
    "two precomputed": lambda: pairwise_distances(1 - np.eye(2), np.eye(2), "precomputed"),
    "scores": lambda: score_clusters(ROWS, LABELS, "cityblock"),
    "scores by no power": lambda: score_clusters(ROWS, LABELS, "minkowski", p=0.5),
    "words": lambda: find_centres(KMeans(), 3, ROWS, metric="cosine"),
    "words by cosine": lambda: find_centres(KMeans(metric="cosine"), 3, ROWS),
    "words of bits": lambda: find_centres(KMeans(metric="cosine"), 3, ROWS, metric="hamming"),
    "splits": lambda: HierarchicalKMeans(3, clusterer=KMeans(metric="cosine")).fit(ROWS),
    "splits of bits": lambda: HierarchicalKMeans(
        3, clusterer=KMedoids(metric="manhattan"), metric="hamming"
    ).fit(ROWS),
    "hartigan": lambda: KMeans(3, metric="cosine", algorithm="hartigan").fit(ROWS),
    "ward": lambda: AgglomerativeClustering(metric="cosine").fit(ROWS),
}


@pytest.mark.parametrize("call", REFUSED.values(), ids=REFUSED)
def test_a_distance_that_cannot_be_honoured_is_refused(call):
    with pytest.raises(BovwError):
        call()


@pytest.mark.parametrize(
    "method",
    [
        KMedoids(4, random_state=0),
        AgglomerativeClustering(4, linkage="average"),
        SpectralClustering(4, random_state=0),
    ],
    ids=repr,
)
@pytest.mark.parametrize("metric", ["cityblock", "chebyshev", "minkowski", "cosine"])
def test_a_distance_gives_what_its_matrix_gives(method, metric, rng):
    rows, power = rng.normal(1, 1, (120, 4)), {"p": 3} if metric == "minkowski" else {}
    matrix, ours = cdist(rows, rows, metric, **power), metric.replace("cityblock", "manhattan")
    expected = clone(method).set_params(metric="precomputed").fit_predict(matrix)
    found = clone(method).set_params(metric=ours, **power).fit_predict(rows)
    np.testing.assert_array_equal(found, expected)
    assert not np.array_equal(found, clone(method).fit_predict(rows))
