"""Each command and its call give the same, by default; and results show in a notebook."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import bovw


@pytest.fixture(autouse=True)
def tiles(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("brick", "gravel"):
        shutil.copytree(data / "textures/test" / name, f"tiles/{name}")
    shutil.copy("tiles/brick/00.jpg", "tiles/a&b.jpg")


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files if path.suffix != ".html"}


@pytest.mark.parametrize(
    ("command", "call"),
    [
        ("segment tiles -o a", lambda _: bovw.segment_images("tiles", "b")),
        ("organize tiles -o a --copies", lambda _: bovw.organize("tiles", "b", copies=True)),
        ("index tiles -o a/x", lambda _: bovw.update_index(["tiles"], "a/x")),
        ("encode model.bovw tiles -o a/x.npz", lambda m: bovw.encode_images(m, "tiles", "b/x.npz")),
        ("predict model.bovw tiles -o a/x", lambda m: bovw.predict(m, ["tiles"]).to_csv("b/x")),
    ],
    ids=lambda value: str(value).partition(" ")[0],
)
def test_a_call_writes_what_its_command_does(cli, model, model_file, command, call):
    assert cli(*command.split()).status == 0
    expected = contents(Path("a").rename("c"))
    call(model)
    assert contents("a") | contents("b") == expected != {}


def test_an_organization_names_its_photos():
    found = bovw.organize(["tiles/brick", "tiles/gravel", "tiles/a&b.jpg"], n_groups=2)
    assert [{path.name for path in copies} for copies in found.duplicates] == [
        {"00.jpg", "a&b.jpg"}
    ]
    assert {path.parent.name for path in found.groups[1]} == {"gravel"}
    assert found.labels[found.paths.index(found.groups[1][0])] == 1
    assert found._repr_html_().count("<img") == 12
    assert sorted(path.name for path in Path().iterdir()) == ["tiles"]


def test_predictions_of_files_and_pixels(model):
    with pytest.warns(bovw.BovwWarning, match="no features"):
        tile, blank = found = bovw.predict(model, ["tiles/a&b.jpg", np.zeros((60, 60))], top=9)
    assert (tile.label, len(tile.top), blank.label, blank.path) == ("brick", 5, None, "image 1")
    assert sum(each.probability for each in tile.top) == pytest.approx(1)
    assert "a&amp;b.jpg" in found._repr_html_()


def test_a_shared_palette_is_returned_and_can_be_applied():
    given = bovw.ColorSegmenter(3)
    survey = bovw.segment_images("tiles/brick", "a", given, shared=True)
    later = bovw.segment_images("tiles/a&b.jpg", "b", survey.segmenter)
    assert later.photos[0].areas == survey.photos[0].areas
    assert not hasattr(given, "palette_")
    assert later._repr_html_().count("<img") == 2


def test_an_update_says_what_it_did_and_hits_show():
    assert bovw.update_index("tiles/brick", "a.index").is_new
    done = bovw.update_index("tiles/gravel/00.jpg", "a.index", n_words="auto")
    assert (done.changes.added, done.changed_settings) == (1, ())
    assert bovw.update_index("tiles/brick", "a.index", n_words=64).changed_settings == ("n_words",)
    result = bovw.load("a.index").search("tiles/gravel/00.jpg", top=2)
    assert (result._repr_html_().count("<img"), result[0]._repr_html_().count("<img")) == (2, 1)


@pytest.mark.parametrize(
    ("slip", "answer"),
    [
        (lambda: bovw.organize([np.zeros((9, 9))]), "not pixels"),
        (lambda: bovw.organize("tiles", links=True), "need an output"),
        (lambda: bovw.organize("tiles", n_groups=0), "1 or more"),
        (lambda: bovw.predict("tiles", "model.bovw"), "bovw.load"),
        (lambda: bovw.encode_images("model.bovw", "tiles", "a.npz"), "bovw.load"),
        (lambda: bovw.update_index("tiles", "a", n_word=9), "did you mean 'n_words'"),
        (lambda: bovw.segment_images("tiles", "a", 5), "ColorSegmenter"),
    ],
)
def test_a_slip_names_its_remedy(slip, answer):
    with pytest.raises(bovw.BovwError, match=answer):
        slip()
