import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from scipy.spatial.distance import cdist

import bovw
from bovw import (
    VLAD,
    BovwError,
    DenseColor,
    DenseSIFT,
    Features,
    Fisher,
    Histogram,
    ImageVectorizer,
)


def scattered(rng, count=400, columns=5):
    keypoints = np.column_stack([rng.random((count, 2)) * [99, 59], np.ones((count, 2))])
    return Features(rng.normal(size=(count, columns)), keypoints, image_size=(100, 60))


def unit(vector):
    return vector / (np.linalg.norm(vector) or 1)


def root(vector):
    return np.sign(vector) * np.sqrt(np.abs(vector))


def plain_vlad(encoder, points):
    nearest = cdist(points, encoder.words_).argmin(axis=1)
    sums = [(points[nearest == j] - word).sum(axis=0) for j, word in enumerate(encoder.words_)]
    return np.concatenate([unit(root(each)) for each in sums])


def plain_fisher(encoder, points):
    weights, deviations = encoder.mixture_.weights_, np.sqrt(encoder.mixture_.covariances_)
    z = (points[:, None] - encoder.mixture_.means_) / deviations
    logs = (stats.norm.logpdf(z) - np.log(deviations)).sum(axis=2) + np.log(weights)
    shares = special.softmax(logs, axis=1)[..., None]
    of_means = (shares * z).sum(axis=0) / np.sqrt(weights)[:, None]
    of_spreads = (shares * (z**2 - 1)).sum(axis=0) / np.sqrt(2 * weights)[:, None]
    return unit(root(np.hstack([of_means, of_spreads]).ravel()))


@pytest.mark.parametrize(("kind", "plain"), [(VLAD, plain_vlad), (Fisher, plain_fisher)])
@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 3), st.integers(1, 3))
def test_encodings_match_their_definitions(kind, plain, seed, n_words, rows, columns):
    rng = np.random.default_rng(seed)
    encoder = kind(n_words, pyramid=(1, (rows, columns)), random_state=0).fit([scattered(rng)])
    features = scattered(rng)
    x, y = (features.positions() * [columns, rows]).astype(int).T
    cells = [np.ones(len(x), bool), *(y * columns + x == cell for cell in range(rows * columns))]
    expected = unit(np.concatenate([plain(encoder, features.descriptors[cell]) for cell in cells]))
    assert encoder.encode(features) @ expected > 0.9995
    assert np.linalg.norm(encoder.encode(features)) == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize("kind", [VLAD, Fisher])
def test_one_descriptor_leaves_most_cells_empty_but_finite(kind, rng):
    encoder = kind(4, pyramid=(1, 4)).fit([scattered(rng)])
    assert np.linalg.norm(encoder.encode(scattered(rng, 1))) == pytest.approx(1, rel=1e-5)
    with pytest.raises(BovwError, match="cannot encode binary descriptors"):
        kind(2).fit([Features(np.eye(9, dtype=np.uint8), metric="hamming")])


@pytest.mark.parametrize("kind", [DenseSIFT, DenseColor])
def test_mirrored_descriptors_are_those_of_the_mirrored_image(kind, photo):
    image = photo[:, :101]  # a width on which the grid is symmetric
    both, flipped = kind(4, (4,), mirror=True).extract(image), kind(4, (4,)).extract(image[:, ::-1])
    x, y = both.positions()[both.is_mirrored].T
    order = np.lexsort((x, y))
    np.testing.assert_allclose(np.column_stack([x, y])[order], flipped.positions(), atol=1e-6)
    gaps = both.descriptors[both.is_mirrored][order].astype(int) - flipped.descriptors
    assert np.abs(gaps).mean() < 0.05


def test_colour_descriptors_see_what_grey_cannot():
    red, green, grey = (
        np.full((30, 30, 3), c, np.uint8) for c in [(200, 60, 60), (40, 140, 60), 102]
    )
    describe = DenseColor().extract
    assert np.abs(describe(red).descriptors.astype(int) - describe(green).descriptors).max() > 100
    assert not len(describe(grey))
    grey[9, 9] = 0
    np.testing.assert_array_equal(describe(grey).descriptors, describe(grey[..., 0]).descriptors)


@pytest.mark.parametrize("encoder", [Histogram(8), [Fisher(4, pca=8), VLAD(3, pyramid=(1, 2))]])
def test_channels_are_joined_at_equal_weight(data, encoder, tmp_path):
    photos = [bovw.read_image(path, 100) for path in bovw.list_images(data / "photos")]
    photos[0] = photos[0][..., 0]
    fused = ImageVectorizer([DenseSIFT(), DenseColor()], encoder, random_state=0).fit(photos)
    bovw.save(fused, tmp_path / "a.bovw")
    alone = [
        ImageVectorizer(extractor, each, random_state=0).fit_transform(photos)
        for extractor, each in zip(fused.extractor, fused.new_encoders(), strict=True)
    ]
    expected = np.hstack(alone) / np.sqrt(2)
    np.testing.assert_allclose(
        bovw.load(tmp_path / "a.bovw").transform(photos), expected, atol=1e-6
    )
