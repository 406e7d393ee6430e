import pickle
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bovw
from bovw import BovwError
from bovw._runtime import mapped
from bovw.search import geometry, inverted, postings


def names(result):
    return [hit.path.stem for hit in result if hit.verified]


def synthetic(rng, count=200):
    keypoints = rng.uniform((0, 0, 8, 0), (640, 480, 60, 360), (count, 4))
    return bovw.Features(
        rng.integers(0, 256, (count, 32), np.uint8), keypoints, image_size=(640, 480)
    )


@pytest.mark.parametrize("extractor", [None, bovw.ORB()], ids=["sift", "orb"])
def test_a_planted_view_is_found_with_its_outline(photos, data, extractor):
    index = bovw.ImageIndex(extractor, random_state=0).fit(photos)
    flat = bovw.read_image(data / "photos/astronaut.jpg")
    corners = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]]) * flat.shape[1::-1] - 0.5
    seen = np.float32([[420, 90], [830, 230], [700, 660], [260, 520]])
    scene = cv2.resize(bovw.read_image(data / "textures/train/gravel/00.jpg"), (1000, 750))
    view = cv2.getPerspectiveTransform(np.float32(corners), seen)
    cv2.warpPerspective(flat, view, (1000, 750), scene, borderMode=cv2.BORDER_TRANSPARENT)
    result = index.search(scene, top=3)
    assert (names(result), len(result), result.matched) == (["astronaut"], 3, True)
    np.testing.assert_allclose(result[0].outline, seen, atol=12)
    in_query, in_hit = result[0].points.transpose(1, 0, 2)
    assert np.median(np.abs(geometry.project(view, in_hit) - in_query)) < 2


def test_a_region_picks_one_of_two_objects(index, data):
    query = data / "queries/snapshot.jpg"
    assert sorted(names(index.search(query))) == ["coffee", "rocket"]
    result = index.search(query, region=(380, 240, 400, 300))
    assert names(result) == ["coffee"]
    assert (result[0].points[:, 0] > (380, 240)).all()
    with pytest.raises(BovwError, match="holds no pixel of this 800 × 560"):
        index.search(query, region=(900, 0, 50, 50))


def test_no_match_and_nothing_to_go_on(index, data):
    unseen = index.search(data / "textures/train/grass/00.jpg", top=4)
    assert (unseen.matched, len(unseen)) == (False, 4)
    assert all(0 <= hit.score < 0.5 for hit in unseen)
    blank = index.search(np.zeros((80, 80), np.uint8))
    assert (blank.matched, blank.hits, blank.n_features) == (False, [], 0)


def test_an_index_of_one_image_finds_it(photo):
    (hit,) = bovw.ImageIndex().fit([photo]).search(photo)
    assert (hit.verified, hit.path, hit.position) == (True, None, 0)


def test_features_of_another_kind_are_refused(index, photo):
    with pytest.raises(BovwError, match="use one extractor"):
        index.search(bovw.ORB().extract(photo))


def test_any_number_of_threads_gives_one_file(index, photos, tmp_path):
    bovw.save(index, tmp_path / "a")
    bovw.save(bovw.ImageIndex(random_state=0, n_jobs=1).fit(photos), tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert (tmp_path / "a").stat().st_size < 36 * index.n_features_
    loaded = bovw.load(tmp_path / "a")
    assert not isinstance(loaded.postings_, np.ndarray)
    assert names(pickle.loads(pickle.dumps(loaded)).search(photos[2])) == ["cat"]


def test_an_index_of_format_1_keeps_opening(root, data, tmp_path):
    shutil.copytree(data / "photos", tmp_path / "photos")
    index = bovw.load(shutil.copy(root / "tests/fixtures/format1.index", tmp_path))
    best = index.search(data / "queries/cat-turned.jpg")[0]
    assert (best.path, best.verified) == (tmp_path / "photos/cat.jpg", True)
    assert index.update([tmp_path / "photos/camera.jpg"]).changes_[:5] == (1, 0, 0, 0, 3)


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 7))
def test_damage_gives_an_error_or_the_right_answer(index, photos, tmp_path, place, bit):
    (path := tmp_path / "a.index").unlink(missing_ok=True)
    bovw.save(index, path)
    features = bovw.SIFT(200).extract(bovw.read_image(photos[2], 200))
    content = bytearray(path.read_bytes())
    content[int(len(content) * place**2)] ^= 1 << bit
    path.write_bytes(content)
    try:
        found = bovw.load(path).search(features)
    except BovwError as error:
        assert "a.index" in str(error)  # noqa: PT017
    else:
        assert [hit.score for hit in found] == [hit.score for hit in index.search(features)]


def test_votes_are_those_of_a_plain_count(rng):
    words, signatures = rng.integers(0, 5, (6, 40)), rng.integers(0, 2**63, (6, 40, 2), np.uint64)
    images = []
    for number in range(5):
        images.append((words[number], postings.pack(signatures[number], np.ones((40, 4)))))
        postings.renumber(images[-1][1], number)
    found = inverted.InvertedFile.build(5, images).match(
        words[5, :, None], signatures[5, :, None], 5
    )

    gaps = np.bitwise_count(signatures[5, :, None, None] ^ signatures[:5]).sum(axis=3)
    having = np.array([(words[:5] == word).any(axis=1).sum() for word in words[5]])
    votes = np.exp(-((gaps / 32) ** 2)) * (gaps <= 56) * (words[5, :, None, None] == words[:5])
    votes *= (np.log(6 / (having + 0.5)) / np.log(4))[:, None, None] ** 2
    for axes in ((2,), (1, 2)):
        votes *= np.sqrt(votes / np.maximum(votes.sum(axes, keepdims=True), 1e-300))
    assert votes.any()
    np.testing.assert_allclose(found.scores, votes.sum(axis=(0, 2)), rtol=1e-6)


def test_building_in_runs_on_disk_changes_nothing(rng, monkeypatch):
    images = [synthetic(rng) for _ in range(30)]
    whole = bovw.ImageIndex(n_words=20, random_state=0).fit(images[:20]).update(images[20:])
    monkeypatch.setattr(inverted, "_RUN_POSTINGS", 700)
    monkeypatch.setattr(mapped, "_BLOCK_BYTES", 5000)
    parts = bovw.ImageIndex(n_words=20, random_state=0).fit(images[:20]).update(images[20:])
    assert isinstance(parts.postings_, np.memmap)
    for name in ("postings_", "list_starts_", "list_checksums_", "list_images_"):
        np.testing.assert_array_equal(getattr(parts, name), getattr(whole, name))
    assert [parts.search(images[i])[0].position for i in (3, 27)] == [3, 27]


@given(st.integers(0, 999))
def test_a_transform_is_recovered_among_false_pairs_and_a_mirror_is_not(seed):
    rng = np.random.default_rng(seed)
    source, target = rng.uniform((0, 0, 0.02, 0), (1, 1, 0.1, 2 * np.pi), (2, 150, 4))
    turn, scale = rng.uniform(0, 2 * np.pi), rng.uniform(0.3, 0.6)
    linear = scale * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    true = np.arange(0, 150, 5)
    target[true, :2] = (source[true, :2] - 0.5) @ linear.T + 0.5 + rng.normal(0, 0.001, (30, 2))
    target[true, 2], target[true, 3] = (
        source[true, 2] * scale,
        (source[true, 3] + turn) % (2 * np.pi),
    )
    assert len(np.intersect1d(geometry.fit_view(source, target).inliers, true)) >= 28
    target[:, 0] = 1 - target[:, 0]
    mirrored = geometry.fit_view(source, target)
    assert mirrored is None or len(mirrored.inliers) < 8
