import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from bovw import SVM
from bovw.classify import svm
from bovw.classify.kernels import compare


def histograms(sizes, words=60, draws=60, seed=0):
    """Training rows with these class sizes, and 2,000 balanced test rows."""
    rng = np.random.default_rng(seed)
    topics = rng.dirichlet(np.full(words, 8), len(sizes))
    parts = np.repeat(np.arange(len(sizes)), sizes), np.arange(2000) % len(sizes)
    return [(np.sqrt(rng.multinomial(draws, topics[y]) / draws), y) for y in parts]


@parametrize_with_checks(
    [SVM(), SVM("chi2")],
    expected_failed_checks=lambda machine: (
        {"check_decision_proba_consistency": "it gives negative data, whatever the tags say"}
        if machine.kernel == "chi2"
        else {}
    ),
)
def test_scikit_learns_contract(estimator, check):
    check(estimator)


def test_kernels_match_their_definitions(rng):
    rows = (rng.random((300, 270)) * (rng.random((300, 270)) < 0.5)).astype(np.float32)
    expected = {
        "linear": rows @ rows.T,
        "chi2": -additive_chi2_kernel(rows),
        "intersection": np.minimum(rows[:, None], rows).sum(axis=2),
    }
    for name, matrix in expected.items():
        np.testing.assert_allclose(compare(name, rows, None, 2), matrix, rtol=1e-4)
        np.testing.assert_allclose(compare(name, rows[:9], rows, 1), matrix[:9], rtol=1e-4)


def test_the_weights_are_those_of_a_plain_linear_svm():
    (rows, labels), _ = histograms([80, 80])
    ours = SVM(C=2).fit(rows + 100, labels).coef_[1]
    plain = SVC(kernel="linear", C=2 / rows.var(axis=0).sum()).fit(rows, labels).coef_[0]
    assert np.corrcoef(ours, plain)[0, 1] > 0.999


@pytest.mark.parametrize("kernel", ["linear", "chi2", "intersection"])
def test_confidence_matches_accuracy(kernel):
    train, (rows, labels) = histograms([60] * 8, draws=40)
    fitted = SVM(kernel, random_state=0).fit(*train)
    probabilities = fitted.predict_proba(rows)
    accuracy = (probabilities.argmax(axis=1) == labels).mean()
    assert 0.55 < accuracy < 0.95
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)


@pytest.mark.parametrize(
    ("sizes", "floor"),
    [([5, 5], 0.85), ([500, 5], 0.8), ([5] * 200, 0.7), ([1, 1, 1], 0.7), ([1, 5, 5], 0.66)],
)
def test_few_and_many_classes_balanced_or_not(sizes, floor):
    train, (rows, labels) = histograms(sizes, words=200, draws=400)
    assert balanced_accuracy_score(labels, SVM(random_state=0).fit(*train).predict(rows)) > floor


def test_a_handful_of_rows_does_not_give_certainty():
    train, (rows, _) = histograms([5, 5], draws=5000)
    assert SVM().fit(*train).predict_proba(rows).max() < 0.995


@pytest.mark.parametrize("spoil", ["a wide column of noise", "far from the origin"])
def test_tall_tables_are_learned_whatever_their_units(rng, spoil):
    targets = rng.integers(0, 4, 3000)
    rows = rng.normal(size=(3000, 12)) + 4 * np.eye(12)[targets]
    rows = rows * np.append(np.ones(11), 300) if "wide" in spoil else rows + 1e9
    assert (
        SVM(random_state=0).fit(rows[:1500], targets[:1500]).score(rows[1500:], targets[1500:])
        > 0.97
    )


def test_the_solver_for_many_rows_is_as_accurate(monkeypatch):
    train, test = histograms([300] * 6, draws=40)
    on_gram = SVM(random_state=0).fit(*train).score(*test)
    monkeypatch.setattr(svm, "MAX_LINEAR_GRAM_ROWS", 100)
    one, two = (SVM(random_state=0, n_jobs=n).fit(*train) for n in (1, 2))
    assert one.score(*test) > on_gram - 0.01
    np.testing.assert_array_equal(one.coef_, two.coef_)
