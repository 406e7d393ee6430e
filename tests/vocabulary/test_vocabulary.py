import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfTransformer

import bovw
from bovw import BovwError, Vocabulary


def matrices_of(kind, rng):
    rows = [rng.integers(0, 256, (count, 16), np.uint8) for count in (90, 0, 40, 7)]
    return [each / 7 for each in rows] if kind == "floats" else rows


@pytest.mark.parametrize("branching", [None, 3])
@pytest.mark.parametrize("kind", ["bytes", "floats", "bits"])
def test_a_bag_is_the_tf_idf_of_the_assigned_words(rng, tmp_path, kind, branching):
    matrices, metric = matrices_of(kind, rng), "hamming" if kind == "bits" else "euclidean"
    bovw.save(Vocabulary(20, branching, metric, random_state=0).fit(matrices), tmp_path / "a")
    words = bovw.load(tmp_path / "a")
    counts = [np.bincount(words.assign(each), minlength=20) for each in matrices]
    expected = TfidfTransformer(norm="l1").fit_transform(counts).toarray()
    np.testing.assert_allclose(words.transform(matrices).toarray(), expected)
    if branching is None and kind != "bits":
        gaps = np.linalg.norm(matrices[0][:, None] - words.words_.astype(float), axis=2)
        np.testing.assert_array_equal(words.assign(matrices[0]), gaps.argmin(axis=1))


def test_a_tree_grows_as_far_as_its_descriptors_allow(rng):
    with pytest.warns(bovw.BovwWarning, match="only 137 of 1,000 words"):
        assert Vocabulary(1000, 10).fit(matrices_of("bytes", rng)).n_words_ == 137
    with pytest.raises(BovwError, match="cannot make 1,000 words from 137"):
        Vocabulary(1000).fit(matrices_of("bytes", rng))


def test_slips_are_named(rng):
    matrices = matrices_of("bytes", rng)
    with pytest.raises(BovwError, match="even of one"):
        Vocabulary(4).fit(matrices[0])
    with pytest.raises(BovwError, match="length 8"):
        Vocabulary(4).fit(matrices).assign(matrices[0][:, :8])


@pytest.mark.parametrize("extractor", ["sift", "dense_sift"])
def test_one_vocabulary_serves_train_encode_and_index(cli, data, tmp_path, extractor):
    words, model, index = (tmp_path / name for name in ("words.bovw", "a.bovw", "a.index"))
    cli("vocab", data / "photos", "-o", words, "-k", 200, "--set", f"extractor={extractor}")
    assert cli("train", data / "textures", "-o", model, "--vocabulary", words).status == 0
    assert cli("encode", words, data / "queries", "-o", tmp_path / "a.npz").status == 0
    assert cli("index", data / "photos", "-o", index, "--vocabulary", words).status == 0
    for user in (model, index):
        np.testing.assert_array_equal(
            bovw.load(user).vocabulary_.words_, bovw.load(words).vocabulary_.words_
        )
    assert np.load(tmp_path / "a.npz")["vectors"].shape == (2, 200)
    best = bovw.load(index).search(data / "queries/cat-turned.jpg")[0]
    assert (best.path.name, best.verified) == ("cat.jpg", True)
