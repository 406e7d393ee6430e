import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.frozen import FrozenEstimator

from bovw import BovwError, BovwWarning, DenseSIFT, Features, Histogram
from bovw.cluster import MiniBatchKMeans
from bovw.features.corpus import Corpus
from bovw.vocabulary.projection import Projector, fit_projection


@pytest.fixture
def bags(rng):
    return [rng.normal(rng.normal(size=6), 1, (size, 6)) for size in rng.integers(20, 60, 12)]


def counts_of(bags, words):
    return np.array(
        [np.bincount(cdist(bag, words).argmin(1), minlength=len(words)) for bag in bags]
    )


@pytest.mark.parametrize(
    ("norm", "plain"),
    [
        ("none", lambda counts: counts),
        ("l1", lambda counts: counts / counts.sum()),
        ("l2", lambda counts: counts / np.linalg.norm(counts)),
        ("sqrt", lambda counts: np.sqrt(counts / counts.sum())),
    ],
)
def test_hard_counts_under_each_norm(bags, norm, plain):
    encoder = Histogram(10, norm=norm, random_state=0)
    vectors = encoder.fit_transform(bags)
    np.testing.assert_allclose(
        vectors, list(map(plain, counts_of(bags, encoder.words_))), rtol=1e-6
    )


def test_tfidf_is_scikit_learns(bags):
    encoder = Histogram(25, tfidf=True, norm="l2", random_state=0).fit(bags[:8])
    counts = counts_of(bags, encoder.words_)
    expected = TfidfTransformer().fit(counts[:8]).transform(counts).toarray()
    np.testing.assert_allclose(encoder.transform(bags), expected, rtol=1e-6)


def test_soft_votes_fall_with_distance(bags):
    encoder = Histogram(10, "soft", n_neighbors=4, softness=0.5, norm="none").fit(bags)
    expected = np.zeros(10)
    for distances in cdist(bags[0], encoder.words_, "sqeuclidean"):
        near = np.argsort(distances)[:4]
        shares = np.exp(-(distances[near] / distances.min() - 1) / 0.5)
        expected[near] += shares / shares.sum()
    np.testing.assert_allclose(encoder.encode(bags[0]), expected, rtol=1e-4)


def test_a_pyramid_counts_each_cell_apart(bags):
    keypoints = [[0, 0, 1, 0], [99, 0, 1, 0], [99, 30, 1, 0], [500, 59, 1, 0]]
    features = Features(bags[0][:4], np.array(keypoints), image_size=(100, 60))
    encoder = Histogram(1, pyramid=(1, 2, (3, 1)), norm="none").fit(bags)
    assert encoder.encode(features).tolist() == [4, 1, 1, 0, 2, 2, 1, 1]
    with pytest.raises(BovwError, match="needs Features with keypoints"):
        encoder.encode(bags[0])


def test_pca_keeps_distances_along_the_main_axes(rng):
    flat = rng.normal(size=(500, 2)) @ rng.normal(size=(2, 9)) + 50
    points = Histogram(4, pca=2).fit([flat]).points(Features(flat))
    ratios = np.linalg.norm(np.diff(points, axis=0), axis=1) / np.linalg.norm(
        np.diff(flat, axis=0), axis=1
    )
    assert points.shape == (500, 2)
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-3)


@given(st.integers(1, 70), st.integers(1, 40), st.sampled_from([0, 1]), st.booleans())
def test_the_projection_is_the_plain_product(length, n_components, position, is_bytes):
    rng = np.random.default_rng(length)
    rows = rng.integers(0, 256, (103, length)).astype(np.uint8 if is_bytes else np.float32)
    places, matrix = rng.random((103, 2), np.float32), fit_projection(rows, n_components, position)
    found = Projector(matrix, rows.dtype, bool(position))(rows, places if position else None)
    expected = np.column_stack([rows, places, np.ones(103)]) @ matrix
    expected = expected.clip(0, 255) if is_bytes else expected
    assert found.dtype == rows.dtype
    np.testing.assert_allclose(found, expected, atol=0.51 if is_bytes else 1e-3)


def test_descriptors_of_another_length_are_not_projected(rng):
    encoder = Histogram(4, pca=3).fit([rng.random((50, 8))])
    with pytest.raises(BovwError, match="length 90 should have 8"):
        encoder.points(Features(rng.random((5, 90))))


def test_a_probe_changes_few_votes_and_only_in_a_large_vocabulary(train):
    bags = [DenseSIFT().extract(path) for path in train[0][::4]]
    for n_words, lowest, highest in ((1024, 1e-4, 0.15), (256, 0, 0)):
        encoder = Histogram(n_words, pca=32, norm="l1", sample_size=8000, random_state=0).fit(bags)
        exact = encoder.transform(bags)
        moved = np.abs(encoder.set_params(probe=1.5).transform(bags) - exact).sum(axis=1) / 2
        assert lowest <= moved.mean() <= highest


def test_position_tells_equal_descriptors_apart(rng):
    keypoints = np.repeat([[5, 5, 1, 0], [95, 5, 1, 0]], 50, axis=0)
    features = Features(rng.normal(size=(100, 4)), keypoints, image_size=(100, 100))
    encoder = Histogram(2, position=5, random_state=0).fit([features])
    words = encoder.quantise(encoder.points(features))[0][:, 0]
    assert (words == np.repeat([words[0], 1 - words[0]], 50)).all()


@given(st.lists(st.integers(0, 80), min_size=1, max_size=30).filter(any), st.integers(1, 400))
def test_the_sample_is_bounded_and_shared_evenly(sizes, wanted):
    bags = [np.column_stack([np.full(size, i), np.arange(size)]) for i, size in enumerate(sizes)]
    sample = Corpus(bags).sample(wanted, 0, with_positions=False).descriptors
    assert len(np.unique(sample, axis=0)) == len(sample) == min(wanted, sum(sizes))
    taken = np.bincount(sample[:, 0].astype(int), minlength=len(sizes))
    assert (taken >= np.minimum(sizes, taken.max() - 1)).all()


@pytest.mark.parametrize("clusterer", [MiniBatchKMeans(), cluster.KMeans()])
def test_any_clusterer_with_centres_makes_words(bags, clusterer):
    assert Histogram(7, clusterer=clusterer).fit(bags).words_.shape == (7, 6)


def test_a_vocabulary_is_reused_as_it_is(bags):
    first = Histogram(7, pca=3).fit(bags)
    second = Histogram(7, pca=3, norm="l1", vocabulary=FrozenEstimator(first)).fit(bags[:1])
    np.testing.assert_allclose(second.transform(bags), first.transform(bags) ** 2, rtol=1e-5)
    with pytest.raises(BovwError, match="the vocabulary has n_words=7"):
        Histogram(8, vocabulary=FrozenEstimator(first)).fit(bags)


def test_too_few_descriptors_are_refused(bags):
    with pytest.raises(BovwError, match="cannot make 30 words from 5 descriptors"):
        Histogram(30).fit([bags[0][:5]])
    with pytest.warns(BovwWarning, match="only 5 of 30 words are used"):
        Histogram(30).fit([bags[0][:5]] * 9)
    with pytest.raises(BovwError, match=r"image 1: .* length 3"):
        Histogram(3).fit([bags[0], bags[1][:, :3]])
