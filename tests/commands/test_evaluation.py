import shutil

import numpy as np
import pytest
from PIL import Image

import bovw
from bovw.config.settings import preset_names

SMALL = "-k", 16, "--json"


@pytest.fixture
def textures(data, tmp_path):
    return shutil.copytree(data / "textures", tmp_path / "textures")


@pytest.mark.parametrize("preset", [name for name in preset_names() if name != "learned"])
def test_each_preset_trains_explains_and_lends_its_words(cli, textures, tmp_path, preset):
    model, page = tmp_path / "a.bovw", tmp_path / "a.html"
    arguments = "train", textures / "train", "-c", preset, "--test", textures / "test", "--json"
    arguments += "--set", "extractor.grid_points=200"
    first = cli(*arguments, "-o", model, "-k", 32).json()
    assert first["mean_class_accuracy"] >= 0.9
    assert cli("predict", model, textures / "test/grass/00.jpg", "--report", page).status == 0
    assert page.read_text("utf-8").count("<img") == 2
    assert cli(*arguments, "-o", model, "--vocabulary", model).json() == first | {
        "seen_by_vocabulary": []
    }
    assert "n_words" in cli("info", model).out


def test_labels_that_mean_nothing_score_as_chance(cli, tmp_path, rng):
    for number in range(60):
        folder = tmp_path / "in" / "ab"[number % 2]
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (40, 40), np.uint8)).save(folder / f"{number}.png")
        shutil.copy(folder / f"{number}.png", folder / f"{number} copy.png")
    arguments = "train", tmp_path / "in", "-o", tmp_path / "a.bovw", "-k", 64, "--json"
    held, crossed = cli(*arguments).json(), cli(*arguments, "--folds", 3).json()
    assert (held["method"], held["images"], held["training_images"]) == ("holdout", 24, 120)
    assert (crossed["method"], crossed["images"]) == ("cross-validation", 120)
    assert crossed["spread"] == pytest.approx(np.std(crossed["folds"], ddof=1))
    assert max(held["accuracy"], crossed["accuracy"]) < 0.8
    assert "accuracy" not in cli(*arguments, "--folds", 0).json()


def test_files_in_both_parts_are_named_and_counted(cli, textures, tmp_path):
    (textures / "test/grass/02.jpg").unlink()  # which overlaps a training tile
    copy = shutil.copy(textures / "train/grass/03.jpg", textures / "test/grass/renamed.jpg")
    model = tmp_path / "a.bovw"
    trained = cli("train", textures / "train", "-o", model, "--test", textures / "test", *SMALL)
    assert trained.json()["seen_in_training"] == [str(copy)]
    said = cli("evaluate", model, textures / "test").out
    assert "also in training: 1." in said
    assert "renamed.jpg" in said
    assert "no guide to new images" in cli("evaluate", model, textures / "train").out


def test_two_classes_get_curves_and_mistakes_get_pictures(cli, textures, tmp_path):
    for name in ("galaxies", "gravel", "retina"):
        shutil.rmtree(textures / "train" / name), shutil.rmtree(textures / "test" / name)
    (textures / "test/grass/00.jpg").rename(textures / "test/brick/misfiled.jpg")
    options = "--test", textures / "test", "--report", tmp_path / "a.html", *SMALL
    figures = cli("train", textures / "train", "-o", tmp_path / "a.bovw", *options).json()
    assert figures["confusion"] == [[10, 1], [0, 9]]
    assert 0.9 <= figures["roc_auc"] <= 1
    page = (tmp_path / "a.html").read_text("utf-8")
    assert all(text in page for text in ("ROC curve", "misfiled.jpg", "Patches of word"))


def test_a_sweep_gives_a_table_a_plot_and_the_best_model(cli, textures, tmp_path):
    (job := tmp_path / "job.yaml").write_text(
        "task: train\nimages: textures/train\noutput: a.bovw\nfolds: 2\nencoder: {pyramid: 1}\n"
        "sweep:\n  encoder.n_words: [2, 32]\n  classifier: {kernel: [linear, chi2]}\n"
    )
    rows = cli("run", job, "--json").json()["sweep"]
    assert rows[1]["settings"] == {"encoder.n_words": 2, "classifier.kernel": "chi2"}
    assert len(rows) == 4
    assert bovw.load(tmp_path / "a.bovw").vectorizer_.encoder_.n_words == 32
    assert "accuracy of each setting" in (tmp_path / "a.html").read_text("utf-8")
    job.write_text(job.read_text().replace("n_words", "n_word"))
    assert "line 7: there is no setting 'n_word'" in cli("run", job).error()


def test_the_holdout_scores_every_class_however_small(cli, textures, tmp_path):
    for path in (textures / "train").glob("*/*"):
        if path.stem > "02":
            path.unlink()
    figures = cli("train", textures / "train", "-o", tmp_path / "a.bovw", *SMALL).json()
    assert [each["images"] for each in figures["classes"].values()] == [1] * 5


def test_a_reused_vocabulary_is_owned_up_to(cli, textures, model_file, tmp_path):
    arguments = "train", textures / "train", "-o", tmp_path / "a.bovw", "--vocabulary", model_file
    said = cli(*arguments).out
    assert "held out of the classifier." in said
    assert "The reused vocabulary has seen 15 of these images" in said
    assert "no words for preset 'fisher'" in cli(*arguments, "-c", "fisher").error()


def test_a_failed_run_keeps_the_earlier_model(cli, textures, model_file):
    before, arguments = model_file.read_bytes(), ("train", textures / "train", "-o", model_file)
    (textures / "test/grass/00.jpg").write_bytes(b"")
    assert "00.jpg" in cli(*arguments, "--test", textures / "test", "--strict", *SMALL).error()
    assert (
        "for histograms" in cli(*arguments, "-c", "vlad", "--set", "classifier.kernel=chi2").error()
    )
    assert model_file.read_bytes() == before


def test_a_report_of_nothing_but_blank_images(cli, model_file, tmp_path):
    (tmp_path / "blank/grass").mkdir(parents=True)
    Image.new("L", (50, 50)).save(tmp_path / "blank/grass/a.png")
    result = cli(
        "evaluate", model_file, tmp_path / "blank", "--report", tmp_path / "a.html", "--json"
    )
    assert result.json()["accuracy"] == 0
