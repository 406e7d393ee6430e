import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn import datasets, mixture
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import bovw
from bovw import BovwError
from bovw.cluster import (
    AgglomerativeClustering,
    Codebook,
    GaussianMixture,
    HierarchicalKMeans,
    KMeans,
    KMedoids,
    SpectralClustering,
    choose_n_clusters,
    pairwise_distances,
)
from bovw.cluster.base import set_count

WITH_CENTRES = [
    KMeans(algorithm="hartigan"),
    KMeans(sample_size=300),
    KMeans(condense=100),
    HierarchicalKMeans(),
    HierarchicalKMeans(branching=4, clusterer=KMedoids()),
    KMedoids(),
    KMedoids(metric="manhattan", sample_size=200),
    GaussianMixture(),
]
METHODS = [
    *WITH_CENTRES,
    GaussianMixture(covariance_type="full"),
    AgglomerativeClustering(),
    SpectralClustering(),
    HierarchicalKMeans(clusterer=AgglomerativeClustering()),
]


def blobs(sizes=(150,) * 4, columns=3, seed=0):
    centres = 20 * np.eye(max(len(sizes), columns))[: len(sizes)]
    return datasets.make_blobs(sizes, centers=centres, random_state=seed)


def seeded(method, **settings):
    method = clone(method).set_params(**settings)
    return method.set_params(random_state=0) if "random_state" in method.get_params() else method


@pytest.mark.filterwarnings("ignore::bovw.BovwWarning")
@parametrize_with_checks(
    [HierarchicalKMeans(2), KMedoids(2), AgglomerativeClustering(), SpectralClustering(2)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "random" for kind in ("dense", "sparse")
    },
)
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_every_method_finds_plain_clusters_alike_on_any_threads_and_is_saved(method, tmp_path):
    rows, truth = blobs()
    fitted = set_count(seeded(method, n_jobs=1), 4)
    labels = fitted.fit_predict(rows)
    assert adjusted_rand_score(truth, labels) == 1
    np.testing.assert_array_equal(clone(fitted).set_params(n_jobs=3).fit_predict(rows), labels)
    bovw.save(fitted, tmp_path / "a.bovw")
    loaded = bovw.load(tmp_path / "a.bovw")
    again = loaded.predict(rows) if hasattr(loaded, "predict") else loaded.labels_
    np.testing.assert_array_equal(again, labels)


@pytest.mark.parametrize("method", WITH_CENTRES, ids=repr)
def test_a_method_with_centres_makes_a_vocabulary_and_a_palette(method, photo):
    features = bovw.DenseSIFT(step=12).extract(photo)
    encoder = bovw.Histogram(6, clusterer=method, random_state=0).fit([features])
    assert np.count_nonzero(encoder.encode(features)) == 6
    segmenter = bovw.ColorSegmenter(3, clusterer=method, random_state=0).fit(photo)
    assert len(np.unique(segmenter.palette_, axis=0)) == 3


def test_a_method_without_centres_makes_no_palette(photo):
    with pytest.raises(BovwError, match="has no centres"):
        bovw.ColorSegmenter(clusterer=SpectralClustering()).fit(photo)


@given(st.integers(0, 99))
def test_no_single_move_improves_hartigans_result(seed):
    rows = np.random.default_rng(seed).normal(size=(40, 12))
    fitted = KMeans(4, algorithm="hartigan", tol=0, refine=False, random_state=seed).fit(rows)
    sizes, own = np.bincount(fitted.labels_), fitted.labels_
    squares = cdist(rows, fitted.cluster_centers_, "sqeuclidean")
    saved = squares[np.arange(40), own] * sizes[own] / np.maximum(sizes[own] - 1, 1)
    costs = squares * sizes / (sizes + 1)
    costs[np.arange(40), own] = np.inf
    assert (costs.min(axis=1) >= saved - 1e-9).all()


@pytest.mark.parametrize("settings", [{}, {"algorithm": "hartigan"}, {"sample_size": 400}])
@pytest.mark.parametrize("seed", range(3))
def test_outliers_get_their_own_label_and_pull_no_centre(settings, seed):
    rows, truth = blobs()
    far = np.random.default_rng(seed).normal(0, 5000, (12, rows.shape[1]))
    fitted = KMeans(4, trim=0.04, random_state=seed, **settings).fit(np.vstack([rows, far]))
    assert (fitted.labels_[-12:] == -1).all()
    assert (fitted.labels_ == -1).sum() == 24
    means = [rows[truth == label].mean(axis=0) for label in range(4)]
    assert cdist(means, fitted.cluster_centers_).min(axis=1).max() < 0.5
    np.testing.assert_array_equal(fitted.predict(np.vstack([rows, far])), fitted.labels_)


def test_condensing_keeps_a_rare_cluster_and_the_error_covers_all_rows():
    rows, truth = blobs((20_000, 20_000, 5))
    rows[truth == 2] *= 50
    fitted = KMeans(3, condense=600, random_state=0).fit(rows)
    assert adjusted_rand_score(truth, fitted.labels_) == 1
    assert fitted.inertia_ == pytest.approx(-fitted.score(rows))


def test_the_cosine_goes_by_direction(rng):
    directions = np.repeat(np.eye(3), 50, axis=0) + rng.normal(0, 0.05, (150, 3))
    rows = directions * rng.uniform(0.01, 100, (150, 1))
    fitted = KMeans(3, metric="cosine", random_state=0).fit(rows)
    assert adjusted_rand_score(np.arange(150) // 50, fitted.labels_) == 1
    expected = cdist(rows, fitted.cluster_centers_, "cosine")
    np.testing.assert_allclose(fitted.transform(rows), expected, atol=1e-12)
    assert fitted.inertia_ == pytest.approx(expected.min(axis=1).sum())


@given(st.integers(0, 99), st.integers(1, 6), st.sampled_from(["euclidean", "manhattan"]))
def test_no_single_swap_improves_the_medoids(seed, count, metric):
    rng = np.random.default_rng(seed)
    rows, weights = rng.normal(size=(30, 3)), rng.uniform(0.1, 3, 30)
    fitted = KMedoids(count, metric=metric, random_state=seed).fit(rows, sample_weight=weights)
    distances, medoids = pairwise_distances(rows, metric=metric), fitted.medoid_indices_
    assert fitted.inertia_ == pytest.approx(weights @ distances[:, medoids].min(axis=1))
    for place, row in np.ndindex(count, 30):
        trial = np.where(np.arange(count) == place, row, medoids)
        assert weights @ distances[:, trial].min(axis=1) >= fitted.inertia_ * (1 - 1e-6)
    given_distances = KMedoids(count, metric="precomputed", random_state=seed)
    np.testing.assert_array_equal(
        given_distances.fit_predict(distances, sample_weight=weights), fitted.labels_
    )


def test_a_medoid_lies_in_its_own_cluster_even_among_copies():
    with pytest.warns(bovw.BovwWarning, match="too few distinct"):
        fitted = KMedoids(3, random_state=0).fit([[0], [0], [0], [1]])
    assert fitted.labels_[fitted.medoid_indices_].tolist() == [0, 1, 2]


def test_medoids_of_mixed_columns(tmp_path):
    rows = [["cat", 4.0], ["cat", None], ["cat", 5.0], ["cow", 700.0], ["cow", 650.0]]
    bovw.save(KMedoids(2, metric="gower", random_state=0).fit(rows), tmp_path / "a.bovw")
    loaded = bovw.load(tmp_path / "a.bovw")
    assert loaded.labels_.tolist() == [0, 0, 0, 1, 1]
    assert loaded.predict([["cow", None], ["dog", 9]]).tolist() == [1, 0]


@pytest.mark.parametrize("linkage", ["single", "complete", "average", "centroid", "ward"])
def test_linkage_is_scipys(rng, linkage):
    rows = rng.normal(size=(300, 30))
    tree = AgglomerativeClustering(linkage=linkage).fit(rows).dendrogram_
    np.testing.assert_allclose(tree.linkage, hierarchy.linkage(rows, linkage))
    assert [len(set(tree.cut(count))) for count in (1, 2, 17, 300)] == [1, 2, 17, 300]


@pytest.mark.parametrize("shape", [(2, 1), (3, 2), (200, 1), (500, 3), (60, 40)])
def test_single_linkage_bears_ties_and_repeated_rows(rng, shape):
    rows = rng.integers(8, size=shape) + 1e6
    merges = AgglomerativeClustering(1, linkage="single").fit(rows).merges_
    expected = hierarchy.linkage(rows, "single")
    np.testing.assert_allclose(hierarchy.cophenet(merges), hierarchy.cophenet(expected))


def test_a_dendrogram_by_hand():
    rows = [(0, 2), (2, 0), (3, 1), (5, 1)]
    method = AgglomerativeClustering(linkage="complete", metric="chebyshev", distance_threshold=1)
    assert method.fit(rows).dendrogram_.linkage[:, 2].tolist() == [1, 3, 5]
    assert adjusted_rand_score(method.labels_, [0, 1, 1, 2]) == 1
    with pytest.raises(BovwError, match="use average, complete or single"):
        method.set_params(linkage="ward").fit(rows)
    with pytest.raises(BovwError, match="over its limit of 20,000; use KMeans"):
        AgglomerativeClustering().fit(np.zeros((20_001, 1)))


@pytest.mark.parametrize(
    "method", [AgglomerativeClustering(linkage="single"), SpectralClustering(2)], ids=repr
)
def test_rings_and_their_count_are_found(method):
    rows, truth = datasets.make_circles(500, noise=0.03, factor=0.4, random_state=0)
    assert adjusted_rand_score(truth, seeded(method).fit_predict(rows)) == 1
    assert choose_n_clusters(rows, seeded(method)).n_clusters == 2


@pytest.mark.parametrize(
    "method",
    [KMeans(), KMedoids(metric="manhattan"), GaussianMixture(), AgglomerativeClustering()],
    ids=repr,
)
def test_the_count_of_unequal_clusters_is_chosen(method):
    choice = choose_n_clusters(blobs((300, 200, 40, 40, 30))[0], seeded(method), max_clusters=9)
    assert (choice.n_clusters, list(choice.evidence)) == (5, list(range(2, 10)))


def test_full_covariances_match_scikit_learns(rng):
    rows = blobs((200, 200))[0] @ rng.normal(size=(3, 3)) * [1, 1000, 0.01]
    ours = GaussianMixture(2, covariance_type="full", min_variance=1e-12, random_state=0).fit(rows)
    theirs = mixture.GaussianMixture(2, reg_covar=1e-14, random_state=0).fit(rows)
    np.testing.assert_allclose(ours.score_samples(rows), theirs.score_samples(rows), atol=1e-3)
    assert ours.bic(rows) == pytest.approx(theirs.bic(rows))


@pytest.mark.parametrize("metric", ["euclidean", "hamming"])
@pytest.mark.parametrize(("count", "branching"), [(1, "auto"), (9, 2), (100, 5), (700, "auto")])
def test_a_tree_labels_as_it_predicts_and_a_full_beam_is_exact(rng, metric, count, branching):
    rows = rng.integers(0, 256, (4000, 37), np.uint8)
    fitted = HierarchicalKMeans(count, branching, metric=metric, random_state=0).fit(rows)
    assert len(np.unique(fitted.labels_)) == len(fitted.cluster_centers_) == count
    np.testing.assert_array_equal(fitted.predict(rows), fitted.labels_)
    assert fitted.inertia_ == pytest.approx(-fitted.score(rows))
    tree = fitted.tree_._replace(centres=np.rint(fitted.tree_.centres).astype(np.uint8))
    expected = Codebook(tree.centres[:count], metric).nearest(rows[:50], count)
    np.testing.assert_array_equal(tree.nearest(rows[:50], count), expected)


def test_a_divisive_dendrogram_is_cut_by_count_or_height():
    rows, truth = blobs()
    tree = HierarchicalKMeans(12, random_state=0).fit(rows).dendrogram_
    assert hierarchy.is_valid_linkage(tree.linkage)
    assert (
        adjusted_rand_score(truth, tree.cut(4))
        == adjusted_rand_score(truth, tree.cut(height=60))
        == 1
    )
    assert tree.linkage[-1, 2] == pytest.approx(np.sqrt(rows.var(axis=0).sum() * len(rows)))


@given(st.integers(0, 10**6), st.integers(-3, 40))
def test_a_broken_tree_is_refused(place, value):
    tree = HierarchicalKMeans(9, 3, random_state=0).fit(blobs()[0]).tree_
    children = tree.children.copy()
    children[place % len(children)] = value
    if not np.array_equal(children, tree.children):
        with pytest.raises(BovwError, match="malformed"):
            tree._replace(children=children).check()
