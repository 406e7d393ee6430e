import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import bovw
from bovw.cluster import Codebook
from bovw.features import _patches
from bovw.features._scale_space import LEVELS, SIGMA, STEPS, ScaleSpace
from bovw.features.sift import mirrored_sift

SIGMAS = SIGMA * 2 ** (np.arange(LEVELS) / STEPS)


@pytest.fixture(scope="module")
def grey(data):
    return bovw.read_image(data / "photos/astronaut.jpg", 420)[:360, :, 1].copy()


def plain_octave(grey):
    levels = [grey.astype(float)]
    for sigma in np.sqrt(np.diff(SIGMAS**2, prepend=0.25)):
        radius = min(8, int(sigma * np.sqrt(-2 * np.log(0.004))))
        levels.append(ndimage.gaussian_filter(levels[-1], sigma, mode="nearest", radius=radius))
    return np.array(levels[1:])


def plain_extrema(levels, least):
    dog, ring = np.diff(levels, axis=0), np.arange(27).reshape(3, 3, 3) != 13
    is_peak = (dog > ndimage.maximum_filter(dog, footprint=ring)) | (
        dog < ndimage.minimum_filter(dog, footprint=ring)
    )
    for place in np.argwhere((is_peak & (abs(dog) >= 0.8 * least))[1:-1, 4:-4, 4:-4]) + np.array(
        [1, 4, 4]
    ):
        cube = dog[tuple(slice(i - 1, i + 2) for i in place)]
        slopes = np.gradient(cube)
        hessian = np.array([[each[1, 1, 1] for each in np.gradient(s)] for s in slopes])
        hessian *= 1 + np.eye(3)  # one-sided differences at the cube's faces halve the diagonal
        slope = np.array([each[1, 1, 1] for each in slopes])
        way = -np.linalg.solve(hessian, slope)
        contrast, flat = abs(cube[1, 1, 1] + slope @ way / 2), hessian[1:, 1:]
        is_corner = np.trace(flat) ** 2 < 12.1 * np.linalg.det(flat)
        if is_corner and contrast > least and (abs(way) < (1, 1.5, 1.5)).all():
            yield *(place + way)[[0, 2, 1]], contrast


def plain_descriptor(levels, level, x, y, angle):
    v, u = (np.mgrid[:17, :17] - 8) * 0.9 * SIGMA * 2 ** (level / STEPS)
    turned = (u + 1j * v) * np.exp(1j * angle) + x + 1j * y
    plane = levels[int(level - 0.5) if level > 0.5 else 0]
    patch = ndimage.map_coordinates(plane, [turned.imag, turned.real], order=1, mode="nearest")
    across, up = np.diff(patch, axis=1), -np.diff(patch, axis=0)
    gradient = across[1:] + across[:-1] + 1j * (up[:, 1:] + up[:, :-1])
    apart = abs((np.angle(gradient)[..., None] / (np.pi / 4) - np.arange(8) + 4) % 8 - 4)
    places = (np.arange(16)[:, None] - 7.5) * 0.3
    pooling = (1 - abs(places - (np.arange(4) - 1.5))).clip(0) * np.exp(-(places**2) / 8)
    shares = abs(gradient)[..., None] * (1 - apart).clip(0)
    bins = np.einsum("yj,xi,yxo->jio", pooling, pooling, shares).ravel()
    clipped = np.minimum(bins / np.linalg.norm(bins), 0.2)
    return 512 * np.sqrt(clipped / clipped.sum())


@settings(max_examples=12)
@given(st.integers(70, 130), st.integers(70, 130))
def test_extrema_and_descriptors_are_those_of_the_plain_method(grey, height, width):
    crop = grey[60 : 60 + height, 110 : 110 + width]
    space, levels = ScaleSpace.of(crop, 0.5), plain_octave(crop)
    points = space.extrema(1.0)
    points, expected = points[points[:, 0] == 0], np.array(list(plain_extrema(levels, 1.0)))
    np.testing.assert_allclose(
        *(a[a[:, 3].argsort()] for a in (points[:, 1:], expected)), atol=0.01
    )

    angles, found = (
        np.linspace(0, 6, len(points), dtype=np.float32),
        np.empty((len(points), 128), np.uint8),
    )
    _patches.describe(*space, points, angles, True, found)
    plain = [
        plain_descriptor(levels, *p[1:4], angle) for p, angle in zip(points, angles, strict=True)
    ]
    assert np.linalg.norm(found - np.array(plain), axis=1).max() < 0.03 * 512


def matched(first, second):
    nearest, squares = Codebook(second.descriptors).nearest(first.descriptors, 2)
    passed = squares[:, 0] < 0.64 * squares[:, 1]
    return first.keypoints[passed], second.keypoints[nearest[passed, 0]]


def turns(before, after):
    return (after[:, 3] - before[:, 3] + 180) % 360 - 180


@settings(max_examples=12)
@given(st.floats(-170, 170), st.floats(0.5, 1.6), st.floats(0.4, 1))
def test_keypoints_follow_a_planted_transform(grey, degrees, scale, gain):
    view = cv2.getRotationMatrix2D((210, 180), -degrees, scale)
    seen = cv2.warpAffine(cv2.GaussianBlur(grey, (0, 0), 0.6), view, (420, 360)) * gain
    before, after = matched(*map(bovw.SIFT(500).extract, (grey, seen.astype(np.uint8))))
    misses = np.linalg.norm(before[:, :2] @ view[:, :2].T + view[:, 2] - after[:, :2], axis=1)
    assert len(misses) > 100
    assert np.mean(misses < 2) > 0.85
    assert np.median(misses) < 0.4 * max(1, scale)
    assert np.median(after[:, 2] / before[:, 2]) == pytest.approx(scale, rel=0.08)
    assert np.median(turns(before, after)) == pytest.approx(degrees, abs=1.5)


@pytest.mark.parametrize("other", ["mirror", "opencv"])
def test_descriptors_match_those_of_a_mirror_image_and_opencvs(grey, other):
    sift = bovw.SIFT(800)
    if other == "mirror":
        ours, theirs = matched(mirrored_sift(sift.extract(grey)), sift.extract(grey[:, ::-1]))
    else:
        ours, theirs = matched(sift.extract(grey), bovw.OpenCV("sift").extract(grey))
    assert len(ours) > 300
    assert np.median(np.linalg.norm(ours[:, :2] - theirs[:, :2], axis=1)) < 0.5
    assert np.median(abs(turns(ours, theirs))) < 6


def test_a_sharp_corner_does_not_take_all_the_features(grey, rng):
    faint = grey // 2 + 64
    faint[:120, :140] = np.kron(rng.integers(0, 2, (30, 35)) * 255, np.ones((4, 4)))
    x, y = bovw.SIFT(200).extract(faint).keypoints[:, :2].T
    assert np.mean((x > 140) | (y > 120)) > 0.25
