import numpy as np
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import bovw
from bovw import BovwError, ImageClassifier
from bovw._core import registry
from bovw.app.launch import prepare

BLANK = np.zeros((60, 60), np.uint8)


def test_unseen_tiles_are_classified(model, held_out):
    paths, labels = held_out
    probabilities = model.predict_proba(paths)
    assert model.score(paths, labels) >= 0.9
    np.testing.assert_array_equal(model.classes_[probabilities.argmax(1)], model.predict(paths))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_the_default_is_the_histogram_preset():
    preset = prepare("train", flags={"images": "a", "output": "b"})
    default = ImageClassifier().default_parts()["vectorizer"]
    assert registry.describe(default) == registry.describe(preset.vectorizer())


@pytest.mark.filterwarnings("ignore:.*has no features")
def test_a_blank_image_gets_no_answer(model, held_out):
    images = [BLANK, held_out[0][0]]
    assert model.predict(images).tolist() == [None, "brick"]
    assert model.predict_proba(images)[0].tolist() == [0.2] * 5
    assert model.score(images, ["brick", "brick"]) == 0.5


@pytest.mark.parametrize("classifier", [KNeighborsClassifier(), LinearSVC(), bovw.SVM("chi2")])
def test_any_classifier_on_a_frozen_vocabulary(model, train, held_out, classifier):
    other = clone(ImageClassifier(FrozenEstimator(model.vectorizer_), classifier)).fit(*train)
    assert other.vectorizer_ is model.vectorizer_
    assert other.score(*held_out) > 0.8
    assert hasattr(other, "predict_proba") == hasattr(classifier, "predict_proba")


def test_the_outermost_seed_and_thread_count_reach_every_part(model, train):
    fitted = clone(model).set_params(random_state=7, n_jobs=1).fit(*train)
    for part in (fitted.vectorizer_, fitted.vectorizer_.encoder_, fitted.classifier_):
        assert (part.random_state, part.n_jobs) == (7, 1)
    assert fitted.vectorizer.random_state is None


@pytest.mark.filterwarnings("ignore:.*has no features")
def test_labels_that_cannot_be_learned_are_refused(model, photo):
    with pytest.raises(BovwError, match="two or more"):
        clone(model).fit([photo, photo], ["a", "a"])
    with pytest.raises(BovwError, match="as many labels"):
        clone(model).fit([photo, photo], ["a"])
    with pytest.raises(BovwError, match="class 'b' has no readable image with features"):
        clone(model).fit([photo, BLANK], ["a", "b"])
