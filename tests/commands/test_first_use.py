"""The slips that a new user makes each get an answer."""

import os
import shutil

import pytest

import bovw
from bovw import BovwError
from bovw._core import registry
from bovw.app.launch import prepare


@pytest.mark.parametrize("name", ["histogram", "vlad", "fisher", "accurate"])
def test_a_preset_in_python_is_the_command_lines(cli, name):
    task = prepare("train", name, flags={"images": "photos", "output": "model"})
    assert registry.describe(bovw.preset(name)) == registry.describe(task.model())
    assert name in cli("train", "--help").out


@pytest.mark.parametrize("command", ["vocab", "train"])
def test_another_model_does_not_replace_an_index(cli, root, data, tmp_path, command):
    index = shutil.copy(root / "tests/fixtures/format1.index", tmp_path / "photos.index")
    before = index.read_bytes()
    assert "choose another name" in cli(command, data / "textures/train", "-o", index).error()
    assert index.read_bytes() == before


def test_an_output_is_not_written_under_a_misleading_name(cli, model_file, data, tmp_path):
    photo = data / "photos/cat.jpg"
    assert "--json" in cli("predict", model_file, photo, "-o", tmp_path / "out.json").error()
    assert "-o takes a folder" in cli("segment", photo, "-o", tmp_path / "out.png").error()
    assert not list(tmp_path.glob("out*"))


def test_columns_may_be_listed_with_commas(cli, data, tmp_path):
    options = "-o", tmp_path, "-k", 3, "--json", "--ignore", "texture, Red"
    left_out = cli("cluster", data / "tiles.csv", *options).json()["left_out"]
    assert left_out["texture"] == left_out["red"] == "ignored"


def test_the_oldest_of_identical_files_is_the_original(cli, data, tmp_path):
    (tmp_path / "in").mkdir()
    for name, moment in (("a copy.jpg", 2e9), ("the original.jpg", 1e9)):
        os.utime(shutil.copy(data / "photos/cat.jpg", tmp_path / "in" / name), (moment, moment))
    found = cli("organize", tmp_path / "in", "-o", tmp_path / "out", "--json").json()
    assert found["duplicates"][0][0].endswith("the original.jpg")


@pytest.mark.parametrize(
    ("slip", "answer"),
    [
        (lambda path: bovw.Histogram().fit([path]), "use ImageVectorizer"),
        (lambda path: bovw.ImageVectorizer(bovw.Fisher()).fit([path]), "instance of Extractor"),
        (lambda path: bovw.ColorSegmenter().fit_predict([path]), "one image here"),
        (lambda path: bovw.save(path, bovw.SIFT()), "the model comes first"),
    ],
)
def test_a_slip_in_python_names_its_remedy(data, slip, answer):
    with pytest.raises(BovwError, match=answer):
        slip(data / "photos/cat.jpg")
