import csv
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import bovw


@pytest.fixture
def textures(data, tmp_path):
    return shutil.copytree(data / "textures/train", tmp_path / "textures")


def test_the_demo_runs_and_runs_again(cli, tmp_path):
    assert cli("demo", "-o", tmp_path, "--json").json()["train"]["accuracy"] > 0.9
    assert cli("demo", "-o", tmp_path, "--quiet")[::2] == (0, "")


def test_help_and_version(cli):
    assert "train" in cli().out
    assert bovw._native.jit.byte_path() in cli("--version").out
    assert "--tset" in cli("train", "--tset", "x").error()
    assert "Did you mean 'train'?" in cli("trian").error()
    assert cli("base").status == 2
    assert "give -o MODEL" in cli("train", "x").error()


@pytest.mark.parametrize("command", [(), ("train",)])
def test_help_imports_nothing_heavy(command):
    """If this fails, a module of bovw/app needs ``lazy import``, or a task has a decorator."""
    line = [sys.executable, "-X", "importtime", "-m", "bovw", *command, "--help"]
    log = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    imported = {row.rpartition(" ")[2] for row in log.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "pydantic", "PIL", "ruamel", "rich"}


NEW_COMMAND = """
from bovw.app.base import Outcome, Paths, Task
from bovw.app.options import argument, option

class Count(Task):
    "Count files."

    files: Paths = argument("FILES...", "Any files.")
    extra: int = option("--extra N", "More to add.", 2)

    def run(self):
        return Outcome(len(self.files) + self.extra, [])
"""


def test_a_new_command_is_one_file(cli, tmp_path, monkeypatch):
    (tmp_path / "count.py").write_text(NEW_COMMAND)
    (tmp_path / "job.yaml").write_text("task: count\nfiles: a\nextra: 5")
    monkeypatch.setattr(bovw.app, "__path__", [*bovw.app.__path__, str(tmp_path)])
    assert "Count files." in cli().out
    assert "More to add.  [default: 2]" in cli("count", "--help").out
    assert cli("count", "a", "b", "--json").json() == 4
    assert cli("run", tmp_path / "job.yaml", "--json").json() == 6
    assert "give any files" in cli("count").error()
    assert cli("count", "a", "--extra", "many").status == 2


def test_train_and_evaluate_agree(cli, data, textures, tmp_path):
    test, model = data / "textures/test", tmp_path / "new/a.bovw"
    trained = cli("train", textures, "-o", model, "--test", test, "-k", 64, "--json").json()
    evaluated = cli("evaluate", model, test, "--json").json()
    assert trained["mean_class_accuracy"] == evaluated["mean_class_accuracy"] > 0.85
    assert cli("info", model, "--json").json()["vectorizer"]["encoder"][0]["n_words"] == 64
    assert "gravel" in cli("info", model).out


def test_one_seed_gives_one_file_for_any_jobs(cli, textures, tmp_path):
    files = []
    for options in (["--jobs", 1], ["--jobs", 3], ["--seed", 1]):
        assert cli("train", textures, "-o", tmp_path / "a.bovw", "-k", 64, *options).status == 0
        files.append((tmp_path / "a.bovw").read_bytes())
    assert files[0] == files[1] != files[2]


def test_train_from_a_table_with_a_reused_vocabulary(cli, textures, train, tmp_path):
    table, words, model = tmp_path / "labels.csv", tmp_path / "words.bovw", tmp_path / "a.bovw"
    table.write_text("".join(f"{p.parent.name}/{p.name},{p.parent.name[:2]}\n" for p in train[0]))
    cli("vocab", textures, "-o", words, "-k", 20, "--set", "encoder.norm=l2")
    arguments = "train", textures, "--labels", table, "--vocabulary", words, "-o", model
    assert cli(*arguments).status == 0
    fitted = bovw.load(model)
    np.testing.assert_array_equal(
        fitted.vectorizer_.encoder_.words_, bovw.load(words).encoder_.words_
    )
    assert (fitted.vectorizer_.encoder_.norm, fitted.vectorizer_.extractors_[0].step) == ("l2", 4)
    assert fitted.classes_.tolist() == ["br", "ga", "gr", "re"]
    assert cli("info", model, "--json").json()["vectorizer"]["encoder"][0]["vocabulary"] == "reused"
    assert "another extractor" in cli(*arguments, "--set", "extractor=sift").error()
    assert "n_words=20" in cli(*arguments, "-k", 30).error()


def test_encode_writes_the_librarys_vectors(cli, model, model_file, textures, tmp_path):
    paths = bovw.list_images(textures)
    expected = model.vectorizer_.transform(paths)
    for name in ("a.npz", "a.csv") * 2:
        assert cli("encode", model_file, textures, "-o", tmp_path / name).status == 0
    with np.load(tmp_path / "a.npz") as archive:
        assert archive["paths"].tolist() == list(map(str, paths))
        np.testing.assert_array_equal(archive["vectors"], expected)
    table = np.loadtxt(
        tmp_path / "a.csv", np.float32, delimiter=",", skiprows=1, usecols=range(1, 321)
    )
    np.testing.assert_array_equal(table, expected)


def test_predict_ranks_classes_and_admits_a_blank(cli, model_file, held_out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("L", (80, 80)).save("=blank.png")
    arguments = "predict", model_file, held_out[0][0], "=blank.png", "--top", 2
    tile, blank = cli(*arguments, "--json", "-o", "a.csv").json()
    assert (tile["label"], len(tile["top"]), blank["label"]) == ("brick", 2, None)
    assert tile["probability"] > tile["top"][1]["probability"]
    assert "no features to go on" in cli(*arguments).out
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[0]["label"], rows[1]["path"], rows[1]["label"]) == ("brick", "'=blank.png", "")


def test_unreadable_files_are_named_counted_and_change_nothing(cli, textures, tmp_path):
    clean, model = tmp_path / "clean.bovw", tmp_path / "a.bovw"
    cli("train", textures, "-o", clean, "-k", 32, "--folds", 0)
    (textures / "grass/00 cut.jpg").write_bytes((textures / "grass/00.jpg").read_bytes()[:900])
    result = cli("train", textures, "-o", model, "-k", 32, "--folds", 0, "--quiet")
    assert result.err.count("00 cut.jpg") == 1
    assert "skipped 1 unreadable" in result.err.splitlines()[-1]
    assert model.read_bytes() == clean.read_bytes()
    assert cli("evaluate", model, textures, "--json").json()["images"] == 75
    assert "00 cut.jpg" in cli("evaluate", model, textures, "--strict").error()


def test_bad_input_leaves_earlier_output_whole(cli, textures, model_file, tmp_path):
    before = model_file.read_bytes()
    (tmp_path / "empty").mkdir()
    shutil.copytree(textures / "brick", tmp_path / "one/brick")
    (tmp_path / "cut.bovw").write_bytes(before[:-9])
    for arguments, message in [
        (("train", tmp_path / "empty"), "no images in"),
        (("train", tmp_path / "one"), "has one class"),
        (("train", textures / "brick"), "has no classes"),
        (("train", textures, "--test", tmp_path / "typo"), "typo does not exist"),
        (("vocab", textures / "brick/00.jpg", "-k", 5000), "ask for fewer words"),
        (("train", textures, "--vocabulary", tmp_path / "cut.bovw"), "cut.bovw is damaged"),
        (("vocab", textures, "--report", model_file), "two results would go to"),
    ]:
        assert message in cli(*arguments, "-o", model_file).error()
    assert model_file.read_bytes() == before


def test_a_file_that_is_not_ours_is_never_replaced(cli, textures, model_file, tmp_path):
    (tmp_path / "mine.csv").write_text("path,label\na.jpg,cat\n")
    np.savez(tmp_path / "mine.npz", paths=[1], vectors=[2])
    for *command, name in [
        ("vocab", textures, "-o", "mine.csv"),
        ("vocab", textures, "-o", model_file, "--report", "mine.csv"),
        ("predict", model_file, textures, "-o", "mine.csv"),
        ("encode", model_file, textures, "-o", "mine.csv"),
        ("encode", model_file, textures, "-o", "mine.npz"),
    ]:
        before = (tmp_path / name).read_bytes()
        assert "is not a bovw" in cli(*command, tmp_path / name).error()
        assert (tmp_path / name).read_bytes() == before


def test_the_vocabulary_report_has_a_sheet_for_each_word(cli, data, tmp_path):
    words, page = tmp_path / "a.bovw", tmp_path / "a.html"
    assert cli("vocab", data / "photos", "-o", words, "-k", 12, "--report", page).status == 0
    assert page.read_text("utf-8").count('alt="Patches of word') == 12
    assert "knows no classes" in cli("predict", words, data / "photos").error()
