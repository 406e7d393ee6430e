from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.base import clone

from bovw import SVM, DenseSIFT, Histogram, ImageClassifier, ImageVectorizer, Vocabulary
from bovw.classify.folds import deal_folds
from bovw.classify.scores import Scores
from bovw.classify.validation import Workbench
from bovw.io.image_set import ImageSet


def small(n_words=16, norm="sqrt", kernel="linear"):
    vectorizer = ImageVectorizer(DenseSIFT(8), Histogram(n_words, norm=norm, tfidf=True, pca=8))
    return ImageClassifier(vectorizer, SVM(kernel), random_state=0)


@given(st.integers(0, 999), st.integers(2, 6))
def test_scores_are_scikit_learns(seed, n_classes):
    rng = np.random.default_rng(seed)
    truth, probabilities = np.arange(90) % n_classes, rng.dirichlet(np.ones(n_classes), 90)
    truth[:20] = 0
    scores = Scores.of(truth, np.arange(90), np.arange(n_classes), probabilities)
    figures, predicted = scores.summary(), probabilities.argmax(axis=1)
    precision, recall, *_ = metrics.precision_recall_fscore_support(truth, predicted, average=None)
    assert figures["confusion"] == metrics.confusion_matrix(truth, predicted).tolist()
    assert [each["precision"] for each in figures["classes"].values()] == pytest.approx(precision)
    assert figures["mean_class_accuracy"] == pytest.approx(recall.mean())
    wilson = stats.binomtest((truth == predicted).sum(), 90).proportion_ci(method="wilson")
    assert figures["accuracy_interval"] == pytest.approx(tuple(wilson), abs=1e-4)
    assert ("roc_auc" in figures) == (n_classes == 2)


def test_calibration_error_and_blanks_by_hand():
    probabilities = np.array([[0.9, 0.1], [0.9, 0.1], [0.3, 0.7], [0, 0]])
    scores = Scores.of(np.array(list("abba")), np.arange(4), np.array(list("ab")), probabilities)
    assert scores.calibration_error == pytest.approx((2 * 0.4 + 0.3) / 4)
    assert (scores.accuracy, scores.predicted.tolist()) == (0.5, [0, 0, 1, -1])


@given(st.lists(st.integers(0, 30), min_size=1, max_size=60), st.integers(2, 7))
def test_folds_keep_copies_together_and_every_class_in_training(groups, n_folds):
    groups = np.array(groups)
    labels = groups % 4
    folds = deal_folds(labels, n_folds, np.random.default_rng(0), groups)
    for fold in folds:
        assert not set(groups[fold]) & set(groups[~fold])
        assert set(labels[~fold]) == set(labels)
    has_company = np.array([len(set(groups[labels == label])) > 1 for label in labels])
    np.testing.assert_array_equal(sum(folds, np.zeros(len(labels), int)), has_company)


def test_each_fold_is_scored_as_by_a_model_that_never_saw_it(train):
    paths, labels = np.array(train[0]), np.array(train[1])
    models = [small(), small(norm="l1"), small(8), small(kernel="chi2")]
    folds = deal_folds(labels, 2, np.random.default_rng(0))
    compared = Workbench(ImageSet(paths), labels, many_passes=True).compare(models, folds)
    for model, scores in zip(models, compared, strict=True):
        for fold, found in zip(folds, scores, strict=True):
            fresh = clone(model).fit(paths[~fold], labels[~fold])
            np.testing.assert_allclose(
                found.probabilities, fresh.predict_proba(paths[fold]), atol=1e-3
            )


def test_work_that_settings_share_is_done_once(train, monkeypatch):
    calls = Counter()

    def count(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a: calls.update([name]) or original(*a))

    count(DenseSIFT, "extract"), count(Vocabulary, "fit_sample"), count(Histogram, "_pool")
    models = [
        small(k, norm, kernel)
        for kernel in ("linear", "chi2")
        for norm in ("l1", "l2")
        for k in (8, 16)
    ]
    labels = np.array(train[1])
    Workbench(ImageSet(train[0]), labels, many_passes=True).compare(
        models, [np.arange(75) % 5 == 0]
    )
    assert calls == {"extract": 75, "fit_sample": 2, "_pool": 4 * 75}


def test_a_block_of_noise_is_weighed_down(rng):
    labels = np.arange(900) % 3
    rows = np.hstack(
        [
            rng.normal(size=(900, 50)) + 0.3 * rng.normal(size=(3, 50))[labels],
            rng.normal(size=(900, 3000)),
        ]
    )
    plain, weighed = (
        SVM(weigh_blocks=flag, random_state=0).fit(rows[:300], labels[:300], [50, 3000])
        for flag in (False, True)
    )
    assert weighed.score(rows[300:], labels[300:]) > plain.score(rows[300:], labels[300:]) + 0.1
