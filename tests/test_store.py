import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

import bovw
from bovw import BovwError
from bovw._core import registry
from bovw.persistence import store


@pytest.mark.parametrize(
    "name", [name for role in registry.ROLES for name in registry.names_for(role)]
)
def test_every_part_works_with_no_arguments(name, tmp_path):
    part = clone(registry.find(name)())
    part.check_settings()
    bovw.save(part, tmp_path / "a.bovw")
    assert bovw.load(tmp_path / "a.bovw").get_params() == part.get_params()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"vectorizer__extractor": bovw.ORB(fast_threshold=2), "vectorizer__max_side": None},
        {"vectorizer__encoder__tfidf": True, "vectorizer__encoder__pca": 8},
        {"classifier__kernel": "chi2", "vectorizer__encoder__pyramid": [1, [3, 1]]},
    ],
)
@pytest.mark.filterwarnings("ignore:.*has no features")
def test_a_model_answers_alike_after_loading(model, train, held_out, tmp_path, settings):
    numbers = np.unique(train[1], return_inverse=True)[1]
    fitted = clone(model).set_params(**settings).fit(train[0][:60], numbers[:60])
    bovw.save(fitted, tmp_path / "a.bovw")
    loaded = bovw.load(tmp_path / "a.bovw")
    np.testing.assert_array_equal(*(m.predict_proba(held_out[0]) for m in (loaded, fitted)))
    assert loaded.classes_.tolist() == [0, 1, 2, 3]


def test_a_file_of_format_1_keeps_opening(root, held_out):
    model = bovw.load(root / "tests/fixtures/format1_classifier.bovw")
    expected = np.loadtxt(root / "tests/fixtures/format1_classifier.txt")
    np.testing.assert_allclose(model.decision_function(held_out[0][::10]), expected, atol=0.15)
    assert model.classes_.tolist() == ["brick", "galaxies", "grass", "gravel", "retina"]
    palette = bovw.load(root / "tests/fixtures/format1_palette.bovw")
    assert palette.predict(np.uint8([[[9, 9, 200], [200, 9, 9]]])).tolist() == [[1, 0]]


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_damage_anywhere_is_noticed(model, tmp_path, place, is_cut):
    (path := tmp_path / "a.bovw").unlink(missing_ok=True)
    bovw.save(model, path)
    content = bytearray(path.read_bytes())
    at = int(len(content) * place**3)  # mostly in the header
    content[at] ^= 0x04
    path.write_bytes(content[:at] if is_cut else content)
    with pytest.raises(BovwError, match=r"a\.bovw (is damaged|is not a bovw model|has the newer)"):
        bovw.load(path)


def test_a_newer_format_asks_for_an_upgrade(model, tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(store, "FORMAT_VERSION", store.FORMAT_VERSION + 1)
        bovw.save(model, tmp_path / "a.bovw")
    with pytest.raises(BovwError, match="upgrade bovw"):
        bovw.load(tmp_path / "a.bovw")


def test_arrays_that_disagree_are_refused(model_file):
    model = bovw.load(model_file)
    model.vectorizer_.vocabulary_.centers_ = np.ones((64, 5))
    bovw.save(model, model_file)
    with pytest.raises(BovwError, match="the words have the wrong shape"):
        bovw.load(model_file)


def test_a_failed_write_leaves_the_earlier_file(model, model_file, monkeypatch):
    def no_space(_):
        raise OSError(28, "No space left on device")

    before = model_file.read_bytes()
    monkeypatch.setattr("os.fsync", no_space)
    with pytest.raises(BovwError, match=r"model\.bovw: No space left"):
        bovw.save(model.vectorizer_, model_file)
    assert model_file.read_bytes() == before
    assert list(model_file.parent.iterdir()) == [model_file]
