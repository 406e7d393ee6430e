"""Files of every released format open whole, and answer as they did."""

import json
import runpy
import shutil
from itertools import chain
from pathlib import Path

import numpy as np
import pytest

import bovw
from bovw._core import registry
from bovw.persistence import state, store

FIXTURES = Path(__file__).with_name("fixtures")
RECORDED = sorted(path.stem for path in FIXTURES.glob("format1/*.bovw"))


@pytest.fixture(scope="module")
def answer():
    return runpy.run_path(str(FIXTURES / "format1/record.py"))["answer"]


@pytest.mark.parametrize("name", RECORDED)
def test_format_1_answers_as_it_did_and_again_once_saved(name, answer, tmp_path):
    path = shutil.copy(FIXTURES / f"format1/{name}.bovw", tmp_path)
    expected = np.load(FIXTURES / "format1/answers.npz")[name]
    # Another processor may round an entry of a descriptor the other way.
    tolerance = {"classifier": 0.1, "vectorizer": 0.03, "index": 0.01}.get(name.split("_")[0], 1e-3)
    model = bovw.load(path)
    np.testing.assert_allclose(found := answer(name, model), expected, atol=tolerance)
    bovw.save(model, path)
    assert store.format_of(path) == 2
    np.testing.assert_array_equal(answer(name, bovw.load(path)), found)


def test_a_change_of_state_needs_a_new_format():
    """If this fails after a release, add a migration, and the state of the new format."""
    registry.find("no such part")  # which imports them all
    ours = {n: c for n, c in registry._classes.items() if c.__module__.startswith("bovw.")}
    found = {name: " ".join(sorted(chain(*state.state_names(c)))) for name, c in ours.items()}
    assert found == json.loads((FIXTURES / f"format{store.FORMAT_VERSION}.json").read_text())


def test_no_default_stands_in_for_a_missing_setting():
    tree = state.flatten(bovw.DenseSIFT(), "model", {})
    del tree["noise"]
    with pytest.raises(bovw.BovwError, match="its dense_sift lacks 'noise'"):
        state.rebuild(tree, {}, None)
