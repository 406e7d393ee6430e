import cv2
import joblib
import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import bovw
from bovw import ORB, SIFT, BovwError, DenseSIFT, Histogram, ImageVectorizer


class ColourPatches:
    def extract(self, image):
        return image[::8, ::8].reshape(-1, 3)


@pytest.fixture(scope="module")
def photos(data):
    return [bovw.read_image(path, 200) for path in bovw.list_images(data / "photos")]


@pytest.mark.parametrize("extractor", [DenseSIFT(), SIFT(), ORB()])
def test_paths_pixels_and_features_encode_alike(extractor, photos, tmp_path):
    vectorizer = ImageVectorizer(extractor, Histogram(16, pca=8, pyramid=(1, 2)), random_state=0)
    expected = vectorizer.fit_transform(photos)[0]
    Image.fromarray(photos[0]).save(tmp_path / "a.png")
    for vector in vectorizer.transform([tmp_path / "a.png", extractor.extract(photos[0])]):
        np.testing.assert_array_equal(vector, expected)
    assert np.linalg.norm(expected) == pytest.approx(1)


def test_bare_descriptors_give_the_same_vocabulary(photos):
    descriptors = [DenseSIFT().extract(photo).descriptors for photo in photos]
    direct = ImageVectorizer(None, Histogram(16), random_state=0).fit_transform(photos)
    given = ImageVectorizer("precomputed", Histogram(16), random_state=0).fit_transform(descriptors)
    np.testing.assert_array_equal(given, direct)


def test_binary_descriptors_get_binary_words(photos):
    words = ImageVectorizer(ORB(), Histogram(16)).fit(photos).encoder_.words_
    assert (words.dtype, words.shape) == (np.uint8, (16, 32))


@pytest.mark.parametrize("other", [SIFT(), DenseSIFT(root=False), ORB()])
def test_another_extractors_features_are_refused(model, photo, other):
    with pytest.raises(BovwError, match="but the vocabulary has dense RootSIFT"):
        model.vectorizer_.transform([other.extract(photo)])


def test_keypoints_come_back_in_the_originals_pixels(tmp_path):
    y, x = np.mgrid[:1500, :2000]
    spot = 255 * np.exp(-((x - 1500) ** 2 + (y - 400) ** 2) / (2 * 30**2))
    Image.fromarray(spot.astype(np.uint8)).save(tmp_path / "a.jpg", quality=95)
    features = ImageVectorizer(SIFT()).extract(tmp_path / "a.jpg")
    assert features.image_size == (2000, 1500)
    np.testing.assert_allclose(features.keypoints[0, :2], [1500, 400], atol=1)
    assert features.keypoints[0, 2] == pytest.approx(12 * 30, rel=0.2)


def test_a_blank_image_gets_a_zero_vector_and_a_warning(model, tmp_path):
    Image.new("L", (80, 80)).save(tmp_path / "blank.png")
    with pytest.warns(bovw.BovwWarning, match=r"blank\.png has no features"):
        assert not model.vectorizer_.transform([tmp_path / "blank.png"]).any()


def test_the_library_never_drops_a_row(model, photo, tmp_path):
    with pytest.raises(bovw.UnreadableImageError, match=r"gone\.jpg"):
        model.vectorizer_.transform([photo, tmp_path / "gone.jpg"])
    with pytest.raises(BovwError, match="give a list"):
        model.vectorizer_.transform(photo)


def test_a_users_extractor_works_and_is_saved_by_joblib(photos, tmp_path):
    vectorizer = ImageVectorizer(ColourPatches(), Histogram(8))
    expected = vectorizer.fit_transform(photos)
    with pytest.raises(BovwError, match=r"ColourPatches is not one; use joblib\.dump"):
        bovw.save(vectorizer, tmp_path / "a.bovw")
    assert vectorizer.encoder_.words_.shape == (8, 3)
    joblib.dump(vectorizer, tmp_path / "a.joblib")
    np.testing.assert_array_equal(joblib.load(tmp_path / "a.joblib").transform(photos), expected)


def test_grid_search_reaches_a_part_left_to_its_default(train):
    pipeline = make_pipeline(ImageVectorizer(random_state=0), LinearSVC())
    search = GridSearchCV(pipeline, {"imagevectorizer__encoder__n_words": [1, 32]}, cv=2).fit(
        *train
    )
    assert search.best_params_ == {"imagevectorizer__encoder__n_words": 32}


def test_an_extractor_may_hold_what_cannot_be_copied(photos):
    extractor = ColourPatches()
    extractor.detector = cv2.SIFT.create()
    assert clone(ImageVectorizer(extractor, Histogram(8))).fit_transform(photos).shape == (7, 8)
