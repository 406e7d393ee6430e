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
from bovw.search import geometry, postings, segments, voting
from bovw.search.embedding import HammingEmbedding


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
    assert not isinstance(loaded.database_.segments_[0].postings_, np.ndarray)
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
    rows = np.c_[
        postings.pack(signatures[:5].reshape(-1, 2), np.ones((200, 4))),
        words[:5].ravel().astype("u8"),
    ]
    postings.renumber(rows, np.arange(200) // 40)
    parts = [segments.Segment.of_features(part, 5) for part in (rows[:120], rows[120:])]
    found = voting.vote(parts, np.ones(5, bool), words[5, :, None], signatures[5, :, None])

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
    monkeypatch.setattr(segments, "_RUN_POSTINGS", 700)
    monkeypatch.setattr(mapped, "_BLOCK_BYTES", 5000)
    parts = bovw.ImageIndex(n_words=20, random_state=0).fit(images[:20]).update(images[20:])
    (ours,), (plain,) = parts.database_.segments_, whole.database_.segments_
    assert isinstance(ours.postings_, np.memmap)
    for name in ("postings_", "words_", "starts_", "checksums_"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(plain, name))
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


@pytest.mark.parametrize("extractor", [None, bovw.ORB()], ids=["sift", "orb"])
def test_a_mirror_image_is_found_and_marked(photos, extractor):
    index, pixels = bovw.ImageIndex(extractor).fit(photos), bovw.read_image(photos[0])
    plain, mirror = (index.search(each[40:, 60:])[0] for each in (pixels, pixels[:, ::-1]))
    assert [(h.position, h.verified, h.mirrored) for h in (plain, mirror)] == [
        (0, True, False),
        (0, True, True),
    ]
    in_query, in_hit = mirror.points.transpose(1, 0, 2)
    expected = (pixels.shape[1] - 61, -40) + (-1, 1) * in_hit
    assert np.median(np.abs(in_query - expected)) < 1
    assert np.median(np.abs(geometry.project(mirror.homography, in_hit) - expected)) < 1


def test_a_far_view_is_vouched_for_but_not_verified(photos):
    wide = cv2.resize(bovw.read_image(photos[0]), (900, 500))
    views = [wide[:, left : left + 300] for left in (150, 300, 450)]
    index = bovw.ImageIndex(random_state=0).fit([*photos[1:], *views])
    hits = index.search(wide[:, :280], top=3)
    assert [(hit.position, hit.verified) for hit in hits] == [(6, True), (7, False), (8, False)]


@pytest.mark.parametrize("length", [8, 48, 64, 128, 384])
def test_no_bit_of_a_signature_repeats_another(rng, length):
    rows = rng.normal(size=(2000, length))
    embedding = HammingEmbedding.of(bovw.Vocabulary(1).fit([rows]), 0)
    bits = np.unpackbits(
        embedding.quantise(bovw.Features(rows), 1, 1)[1][:, 0].view(np.uint8), axis=1
    )
    assert np.abs(np.corrcoef(bits.T) - np.eye(128)).max() < (0.9 if length == 8 else 0.5)
