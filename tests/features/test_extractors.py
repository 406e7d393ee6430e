import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from bovw import ORB, SIFT, BovwError, DenseColor, DenseSIFT, Features
from bovw.features.color_spaces import to_space

EXTRACTORS = [DenseSIFT(), SIFT(), ORB()]


def plain_dense_sift(grey, step, size, root, noise=0):
    down, across = np.gradient(grey.astype(float))
    octants = np.arctan2(down, across) / (np.pi / 4)
    apart = np.abs((octants[..., None] - np.arange(8) + 4) % 8 - 4)
    planes = np.hypot(down, across)[..., None] * np.maximum(1 - apart, 0)
    for axis in (0, 1):
        planes = ndimage.convolve1d(planes, np.bartlett(2 * size + 1), axis, mode="nearest")
    window = np.exp(-((np.arange(4) - 1.5) ** 2) / 8)
    for y in range(0, grey.shape[0] - 3 * size, step):
        for x in range(0, grey.shape[1] - 3 * size, step):
            bins = planes[y::size, x::size][:4, :4] * np.outer(window, window)[..., None]
            bins = np.maximum(bins / (size * window.sum()) ** 2, noise / 128) + noise / 256
            clipped = np.minimum(bins.ravel() / np.linalg.norm(bins), 0.2)
            unit = np.sqrt(clipped / clipped.sum()) if root else clipped / np.linalg.norm(clipped)
            yield x + 1.5 * size, y + 1.5 * size, *np.minimum(512 * unit, 255)


@given(
    st.integers(1, 30), st.integers(1, 9), st.integers(28, 60), st.integers(28, 60), st.booleans()
)
def test_dense_sift_matches_the_plain_method(photo, step, size, height, width, root):
    grey = photo[60 : 60 + height, 90 : 90 + width, 1]
    noise = step % 3
    features = DenseSIFT(step, (size,), root, noise=noise).extract(grey)
    expected = np.array(list(plain_dense_sift(grey, step, size, root, noise)))
    np.testing.assert_array_equal(features.keypoints[:, :2], expected[:, :2])
    errors = np.abs(features.descriptors - expected[:, 2:])
    assert errors.mean() < 0.7
    assert np.linalg.norm(errors, axis=1).max() < 0.04 * 512


@pytest.mark.parametrize("size", [1, 5, 64])
def test_the_steepest_gradients_do_not_overflow(size):
    stripes = (np.add.outer(np.arange(200), np.arange(230)) // 2 % 2 * 255).astype(np.uint8)
    expected = np.array(list(plain_dense_sift(stripes, 33, size, root=False)))[:, 2:]
    found = DenseSIFT(33, (size,), root=False, noise=0).extract(stripes).descriptors
    np.testing.assert_allclose(found, expected, atol=3)


def test_dense_sift_drops_faint_patches(photo):
    half_flat = photo.copy()
    half_flat[:, 120:] = 200
    assert 100 < DenseSIFT().extract(half_flat).keypoints[:, 0].max() < 142
    assert len(DenseSIFT(min_contrast=5).extract(photo)) < len(DenseSIFT().extract(photo))


@pytest.mark.parametrize("side", [128, 400])
def test_an_automatic_step_gives_any_image_about_as_many_points(rng, side):
    noise = rng.integers(0, 256, (side, side), np.uint8)
    assert 750 < len(DenseSIFT("auto", (4,)).extract(noise)) < 1250


@pytest.mark.parametrize("extractor", EXTRACTORS)
@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (3, 2000), (200, 1), (90, 90)])
def test_nothing_to_describe_gives_no_rows(extractor, shape):
    features = extractor.extract(np.full(shape, 128, np.uint8))
    assert features.descriptors.shape == (0, 32 if isinstance(extractor, ORB) else 128)
    assert features.keypoints.shape == (0, 4)


@pytest.mark.parametrize("extractor", EXTRACTORS)
def test_a_mask_confines_the_keypoints(extractor, photo):
    mask = np.zeros(photo.shape[:2], bool)
    mask[:, :120] = True
    features = extractor.extract(photo, mask)
    assert features.descriptors.dtype == np.uint8
    assert 0 < len(features) < len(extractor.extract(photo))
    assert features.keypoints[:, 0].max() < 121
    with pytest.raises(BovwError, match="the mask has shape"):
        extractor.extract(photo, mask.T)


@pytest.mark.parametrize("extractor", EXTRACTORS)
def test_grey_colour_and_float_images_agree(extractor, photo):
    expected = extractor.extract(photo).descriptors
    for twin in (cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), photo / 255):
        np.testing.assert_array_equal(extractor.extract(twin).descriptors, expected)


@pytest.mark.parametrize("kind", [SIFT, ORB])
def test_max_features_is_a_hard_cap(kind, photo):
    assert 0 < len(kind(max_features=21).extract(np.tile(photo, (2, 2, 1)))) <= 21


def test_features_check_what_they_are_given():
    with pytest.raises(BovwError, match="descriptor 1 holds NaN"):
        Features(np.array([[0.0], [np.nan]]))
    with pytest.raises(BovwError, match="keypoints must be 2 rows"):
        Features(np.ones((2, 3)), np.ones((3, 4)))
    with pytest.raises(BovwError, match="packed in uint8"):
        Features(np.ones((2, 3)), metric="hamming")


@given(st.integers(1, 9), st.integers(1, 9))
def test_dense_colour_matches_the_plain_method(photo, step, size):
    pixels = np.ascontiguousarray(photo[60:100, 90:125])
    lab = to_space(pixels.reshape(-1, 3), "lab").reshape(pixels.shape).astype(float)
    box = size | 1, size | 1, 1
    means, squares = (ndimage.uniform_filter(each, box, mode="mirror") for each in (lab, lab**2))
    chroma = 128 + 13 * means[..., 1:] / np.sqrt(np.abs(means[..., 1:]) + 4)
    cells = np.dstack([1.5 * means[..., :1], chroma, 20 * (squares - means**2 + 0.05) ** 0.25])
    expected = [
        cells[y::size, x::size][:4, :4].ravel()
        for y in range(0, 40 - 3 * size, step)
        for x in range(0, 35 - 3 * size, step)
    ]
    found = DenseColor(step, (size,)).extract(pixels).descriptors
    np.testing.assert_allclose(found, expected, atol=0.7)
