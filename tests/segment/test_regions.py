import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bovw import RegionSegmenter
from bovw.cluster import KMeans
from bovw.segment import components, tree
from bovw.segment._merge import N_EXPONENTS, N_NODE_CUES, WORDS
from bovw.segment.graph import Graph


def shapes(height, width):
    """A disc and a bar on a plain ground, and their true labels by falling area."""
    y, x = np.ogrid[:height, :width]
    truth = np.zeros((height, width), int)
    truth[(y - 0.5 * height) ** 2 + (x - 0.3 * width) ** 2 < (0.3 * height) ** 2] = 1
    truth[height // 5 : height // 2, 2 * width // 3 : -width // 9] = 2
    return np.array([(90, 140, 210), (200, 60, 40), (60, 150, 60)], np.uint8)[truth], truth


@pytest.mark.parametrize("size", [(90, 130), (1000, 1500)])
@pytest.mark.parametrize("clusterer", [None, KMeans()])
def test_edges_follow_the_full_size_photo(size, clusterer, rng):
    image, truth = shapes(*size)
    noisy = image + rng.integers(0, 9, image.shape, np.uint8)
    labels = RegionSegmenter(clusterer=clusterer).fit_predict(noisy)
    assert labels.max() == 2
    assert (labels != truth).mean() < 2e-4


def test_texture_alone_divides_a_photo():
    upright = np.tile(np.array([70, 70, 70, 190, 190, 190], np.uint8), (180, 30))
    labels = RegionSegmenter(2).fit_predict(np.hstack([upright, upright.T]))
    assert np.mean((labels == labels[90, 90]) == (np.arange(360) < 180)) > 0.93


@pytest.mark.parametrize("count", [1, 2, 7, 40])
def test_as_many_connected_regions_as_asked_for(photo, count):
    segmenter = RegionSegmenter(count)
    labels = segmenter.fit_predict(cv2.resize(photo, None, fx=2, fy=2))
    assert sorted(components.connected_components(labels)[2]) == list(range(count))
    np.testing.assert_allclose(segmenter.shares_, np.bincount(labels.ravel()) / labels.size)
    assert (np.diff(segmenter.shares_) <= 0).all()


def test_coarser_cuts_merge_the_regions_of_finer_ones(photo):
    fine, coarse = (RegionSegmenter(scale=scale).fit_predict(photo) for scale in (0.25, 2))
    assert fine.max() > 2 * coarse.max()
    assert len(set(zip(fine.flat, coarse.flat, strict=True))) == fine.max() + 1


@pytest.mark.parametrize("scale", [1, 3])
def test_hidden_pixels_change_nothing(photo, rng, scale):
    image = cv2.resize(photo, None, fx=scale, fy=scale)
    mask = np.ones(image.shape[:2], bool)
    mask[:, 100:130] = False
    mask[50, 115] = True  # an island
    scrambled = np.where(mask[..., None], image, rng.integers(0, 256, image.shape, np.uint8))
    labels = RegionSegmenter().fit_predict(image, mask=mask)
    np.testing.assert_array_equal(RegionSegmenter().fit_predict(scrambled, mask=mask), labels)
    np.testing.assert_array_equal(labels >= 0, mask)
    assert len(components.connected_components(labels)[1]) == labels.max() + 1


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 9), (9, 1), (8, 8), (3, 2000), (2, 90_000), (200, 300)]
)
def test_a_flat_image_of_any_shape_is_one_region(shape):
    np.testing.assert_array_equal(RegionSegmenter().fit_predict(np.full(shape, 7, np.uint8)), 0)


@given(st.integers(0, 999), st.integers(2, 25))
def test_merging_by_border_strength_is_average_linkage(seed, n_nodes):
    rng = np.random.default_rng(seed)
    ends = np.argwhere(np.triu(rng.random((n_nodes, n_nodes)) < 0.3, 1))
    lengths = rng.integers(1, 9, len(ends))
    borders = np.column_stack([lengths, lengths * (0.1 + rng.random(len(ends)))])
    parameters = np.append(np.zeros(N_EXPONENTS + N_NODE_CUES), 1)
    grown = tree.greedy_tree(Graph(np.full((n_nodes, WORDS + 2), 500), ends, borders), parameters)

    groups, heights = np.arange(n_nodes), []
    while pairs := {(a, b) for a, b in np.sort(groups[ends]).tolist() if a != b}:
        totals = {pair: borders[(np.sort(groups[ends]) == pair).all(1)].sum(0) for pair in pairs}
        height, (a, b) = min((total[1] / total[0], pair) for pair, total in totals.items())
        groups[groups == b] = a
        heights.append(height)
    np.testing.assert_allclose(np.exp(grown.heights), heights, rtol=1e-4)
