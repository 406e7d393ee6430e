import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist

import bovw
from bovw import BovwError, ColorSegmenter
from bovw.cluster import KMeans, MiniBatchKMeans
from bovw.features.color_spaces import to_space
from bovw.segment import components

SPACES = ["lab", "rgb", "hsv"]


def stripes(colors, widths):
    return np.repeat(np.array(colors, np.uint8)[None], 6, axis=0).repeat(widths, axis=1)


@pytest.mark.parametrize("space", SPACES)
@given(st.integers(0, 999), st.integers(1, 12), st.sampled_from([3, 256]), st.integers(0, 3))
def test_flat_colours_come_back_exactly(space, seed, count, span, spare):
    rng = np.random.default_rng(seed)
    colors = np.unique(rng.integers(0, 257 - span, 3) + rng.integers(0, span, (count, 3)), axis=0)
    image = stripes(colors, widths := rng.integers(1, 9, len(colors)))
    segmenter = ColorSegmenter(len(colors) + spare, space)
    labels = segmenter.fit_predict(image)
    np.testing.assert_array_equal(segmenter.palette_[labels], image)
    np.testing.assert_allclose(segmenter.shares_, np.sort(widths)[::-1] / widths.sum())


@pytest.mark.parametrize("space", SPACES)
def test_every_pixel_gets_its_nearest_colour_and_the_palette_is_their_mean(photo, space):
    segmenter = ColorSegmenter(6, space, random_state=0)
    labels, pixels = segmenter.fit_predict(photo).ravel(), photo.reshape(-1, 3)
    nearest = cdist(to_space(pixels, space), segmenter.centers_).argmin(axis=1)
    np.testing.assert_array_equal(labels, nearest)
    np.testing.assert_array_equal(segmenter.predict(photo).ravel(), nearest)
    np.testing.assert_allclose(
        segmenter.palette_, [pixels[labels == j].mean(0) for j in range(6)], atol=0.5
    )
    np.testing.assert_allclose(segmenter.shares_, np.bincount(labels) / len(labels))
    assert (np.diff(segmenter.shares_) <= 0).all()


@pytest.mark.parametrize("contrast", [1, 0.05])
@pytest.mark.parametrize("clusterer", [None, MiniBatchKMeans()])
def test_the_histogram_costs_little_error(photo, contrast, clusterer):
    image = (photo * contrast + 120 * (1 - contrast)).astype(np.uint8)
    result = ColorSegmenter(5, "rgb", clusterer=clusterer, random_state=0).fit_segment(image)
    error = ((result.palette[result.labels].astype(float) - image) ** 2).sum(axis=2).mean()
    best = KMeans(5, random_state=0).fit(image.reshape(-1, 3)).inertia_ / result.labels.size
    assert error < 1.03 * best + 0.75  # whole-number colours cost up to 0.25 a channel


def test_lab_is_opencvs(rng):
    colors = rng.integers(0, 256, (2000, 3), np.uint8)
    expected = cv2.cvtColor(colors[None] / np.float32(255), cv2.COLOR_RGB2Lab)[0]
    np.testing.assert_allclose(to_space(colors, "lab"), expected, atol=0.5)


def test_hue_is_a_circle():
    image = stripes([(255, 0, 12), (255, 12, 0), (255, 160, 0)], 1)
    assert ColorSegmenter(2, "hsv").fit_predict(image)[0].tolist() == [0, 0, 1]


@pytest.mark.parametrize("position", [0, 0.1])
def test_hidden_pixels_are_left_out(position):
    image = stripes([(255, 0, 0), (0, 0, 255), (0, 0, 0), (0, 255, 0)], [3, 1, 9, 9])
    rgba = np.dstack([image, np.where(image.any(axis=2), 200, 0).astype(np.uint8)])
    result = ColorSegmenter(2, position=position).fit_segment(rgba, mask=image[..., 1] == 0)
    assert result.hex_colors == ["#ff0000", "#0000ff"]
    assert result.shares.tolist() == [0.75, 0.25]
    assert (result.labels[:, 4:] == -1).all()
    with pytest.raises(BovwError, match="every pixel is transparent or masked"):
        ColorSegmenter().fit(image, mask=np.zeros(image.shape[:2]))


def test_position_separates_distant_patches_of_one_colour():
    image = stripes([(200, 0, 0), (0, 0, 200), (200, 0, 0)], [12, 10, 8])
    labels = ColorSegmenter(3, position=1, random_state=0).fit_predict(image)
    assert labels[0].tolist() == [0] * 12 + [1] * 10 + [2] * 8


def test_speckle_is_removed():
    clean = stripes([(0, 0, 0), (255, 255, 255)], [20, 10])
    speckled = clean.copy()
    speckled[2, 3:5], speckled[4, 25] = 255, 0
    segmenter = ColorSegmenter(2, min_area=3)
    np.testing.assert_array_equal(segmenter.fit_predict(speckled), clean[..., 0] // 255)
    np.testing.assert_allclose(segmenter.shares_, [2 / 3, 1 / 3])


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 12))
def test_pieces_match_scipys(seed, height, width):
    labels = np.random.default_rng(seed).integers(-1, 3, (height, width), np.int16)
    pieces, sizes, owners = components.connected_components(labels)
    for label in range(3):
        expected = np.bincount(ndimage.label(labels == label)[0].ravel())[1:]
        assert sorted(sizes[owners == label]) == sorted(expected)
    np.testing.assert_array_equal(np.append(owners, -1)[pieces], labels)
    np.testing.assert_array_equal(components.without_small_components(labels, 4) < 0, labels < 0)


@pytest.mark.parametrize("count", [2, 4, 7])
def test_auto_finds_the_number_of_noisy_colours(rng, count):
    corners = 30 + 190 * np.array(list(np.ndindex(2, 2, 2)))[:count]
    image = stripes(corners, 200) + rng.normal(0, 5, (6, 200 * count, 3))
    assert len(ColorSegmenter("auto", random_state=0).fit(image.astype(np.uint8)).palette_) == count


def test_one_palette_serves_many_photos_and_survives_a_file(tmp_path):
    red, green, blue = (255, 0, 0), (0, 255, 0), (0, 0, 255)
    photos = [stripes([red, green], [1, 5]), stripes([blue, red], [3, 1])]
    bovw.save(ColorSegmenter(3).fit(photos), tmp_path / "a.bovw")
    segmenter = bovw.load(tmp_path / "a.bovw")
    assert segmenter.palette_.tolist() == [list(green), list(blue), list(red)]
    assert segmenter.segment(stripes([(250, 9, 9)], 2)).shares.tolist() == [0, 0, 1]


def test_the_thread_count_changes_nothing(photo):
    large = cv2.resize(photo, (1600, 1100))
    one, three = (ColorSegmenter(random_state=0, n_jobs=n).fit_predict(large) for n in (1, 3))
    np.testing.assert_array_equal(one, three)
