import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import bovw
from bovw import (
    SVM,
    VLAD,
    DenseColor,
    DenseSIFT,
    Fisher,
    Histogram,
    ImageClassifier,
    ImageVectorizer,
)

LAYOUT = {"pca": 12, "position": 0.5, "pyramid": (1, (3, 1))}


def trained(train, encoder, classifier=None, extractor=None, count=75):
    vectorizer = ImageVectorizer(extractor or DenseSIFT(8), encoder)
    return ImageClassifier(vectorizer, classifier, random_state=0).fit(
        train[0][:count], train[1][:count]
    )


@pytest.mark.parametrize(
    "encoder",
    [Histogram(16, "soft", tfidf=True, **LAYOUT), VLAD(6, **LAYOUT), Fisher(6, **LAYOUT)],
    ids=["histogram", "vlad", "fisher"],
)
@pytest.mark.parametrize("extractor", [None, [DenseSIFT(8, mirror=True), DenseColor(8)]])
@pytest.mark.parametrize("classifier", [SVM(weigh_blocks=True), LogisticRegression()])
def test_the_parts_sum_to_the_score(train, photo, encoder, extractor, classifier):
    model = trained(train, encoder, classifier, extractor)
    why = model.explain(photo, "grass")
    score, intercept = model.decision_function([photo])[0, 2], model.classifier_.intercept_[2]
    assert why.contributions.sum() + intercept == pytest.approx(score, abs=1e-3)
    assert why.heat_map().sum() + why.baseline == pytest.approx(why.score, abs=1e-3)
    assert why.score == pytest.approx(score, abs=1e-4)
    assert model.explain(photo).label == model.predict([photo])[0]


def test_two_classes_have_opposite_explanations(train, photo):
    model = trained(train, Histogram(16), count=30)
    first, second = (model.explain(photo, label) for label in model.classes_)
    np.testing.assert_allclose(first.contributions, -second.contributions)
    assert second.contributions.sum() + np.diff(model.classifier_.intercept_)[0] == pytest.approx(
        model.decision_function([photo])[0], abs=1e-4
    )


@pytest.mark.parametrize(
    ("encoder", "kernel"),
    [
        (Fisher(8, pca=16), "linear"),
        *((Histogram(64), k) for k in ("linear", "chi2", "intersection")),
    ],
)
def test_the_heat_lies_on_the_texture_that_was_asked_about(train, data, encoder, kernel):
    tiles = [bovw.read_image(data / f"textures/test/{name}/00.jpg") for name in ("brick", "grass")]
    model = trained(train, encoder, SVM(kernel))
    for side, label in enumerate(["brick", "grass"]):
        halves = [
            half.sum() for half in np.hsplit(model.explain(np.hstack(tiles), label).heat_map(), 2)
        ]
        assert np.argmax(halves) == side


def test_what_cannot_be_explained_says_why(model, train, photo):
    with pytest.raises(bovw.BovwError, match="no features"):
        model.explain(np.zeros((50, 50), np.uint8))
    with pytest.raises(bovw.BovwError, match="KNeighborsClassifier has no weights"):
        trained(train, Histogram(8), KNeighborsClassifier()).explain(photo)
