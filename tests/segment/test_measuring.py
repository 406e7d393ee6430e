import csv

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

import bovw
from bovw.segment.measures import Scale

GREENS, SOIL, FLOWER = ((40, 110, 30), (110, 190, 70)), (110, 75, 50), (235, 215, 40)


def plot(n_leaves):
    """Leaves of 40 × 20 pixels, in two greens, and a flower of 20 × 20, on soil."""
    rgb = np.full((200, 300, 3), SOIL, float)
    for n in range(n_leaves):
        rgb[20:60, 10 + 40 * n : 30 + 40 * n] = GREENS[n % 2]
    rgb[150:170, 200:220] = FLOWER
    return (rgb + np.random.default_rng(n_leaves).normal(0, 3, rgb.shape)).astype(np.uint8)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture
def field(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "field").mkdir()
    for count in (2, 4, 6):
        Image.fromarray(plot(count)).save(f"field/plot{count}.png")
    return tmp_path


def test_named_colours_become_one_spreadsheet(cli, field):
    cli("segment", "field", "-o", "out", "-k", 4, "--shared", "--write", "areas", "--json").json()
    names = "--name", "Leaf=1,2", "--name", "soil=0", "--name", "flower=yellow"
    for _ in range(2):  # the numbers keep their meaning
        cli(
            *("segment", "field", "-o", "out", "--palette", "out/palette.bovw", *names, "--json"),
            *("--scale", "100px=5cm", "--write", "shares, objects"),
        ).json()
    shares = rows(field / "out/shares.csv")
    assert [float(row["Leaf"]) for row in shares] == [n * 800 / 60_000 for n in (2, 4, 6)]
    assert [float(row["flower (cm2)"]) for row in shares] == [1, 1, 1]
    assert not list((field / "out").glob("*.png"))
    leaves = [row for row in rows(field / "out/objects.csv") if row["name"] == "Leaf"]
    assert len(leaves) == 12
    wanted = {"area": "2.0", "length": "2.0", "width": "1.0", "x": "19.5", "y": "39.5"}
    assert leaves[0].items() >= wanted.items()

    later = "segment", "field/plot2.png", "-o", "later", "--palette", "out/palette.bovw"
    (found,) = cli(*later, "--masks", "--json").json()
    assert [each["name"] for each in found["colors"]] == ["soil", "Leaf", "flower"]
    assert np.sum(Image.open("later/plot2.mask-1-Leaf.png")) == 1600


def test_rows_of_other_folders_stay_when_no_pictures_are_written(cli, field):
    (field / "more").mkdir()
    Image.fromarray(plot(3)).save("more/plot2.png")
    for folder in ("field", "more"):
        cli("segment", folder, "-o", "out", "-k", 2, "--write", "areas", "--json").json()
    assert len({row["path"] for row in rows(field / "out/areas.csv")}) == 4


def test_each_photo_has_its_own_mask(cli, field):
    (field / "field/masks").mkdir()
    for count, name in ((2, "plot2.png"), (4, "PLOT4_mask.PNG"), (6, "plot6.mask.png")):
        mask = np.zeros((200, 300), np.uint8)
        mask[:, : 40 * count] = 1
        Image.fromarray(mask).save(f"field/masks/{name}")
    command = "segment", "field", "-o", "out", "--shared", "--mask", "field/masks", "--json"
    found = cli(*command).json()
    assert [sum(c["pixels"] for c in each["colors"]) for each in found] == [16_000, 32_000, 48_000]
    (field / "field/masks/plot2.png").unlink()
    assert "has no mask for field/plot2.png" in cli(*command).error()


def test_strokes_on_one_photo_label_the_others(cli, field):
    pen = ImageDraw.Draw(copy := Image.open("field/plot4.png"))
    pen.line((20, 25, 20, 55), "blue", 5), pen.line((60, 25, 60, 55), "blue", 5)
    pen.line((20, 100, 250, 120), "white", 5), pen.line((204, 160, 216, 160), "red", 5)
    copy.resize((450, 300)).save("field/Untitled.jpg", quality=85)
    names = "--name", "leaf=blue", "--name", "soil=white"
    found = cli(
        "segment", "field", "-o", "out", "--strokes", "field/Untitled.jpg", *names, "--json"
    )
    for count, photo in zip((2, 4, 6), found.json(), strict=True):
        pixels = {each["name"]: each["pixels"] for each in photo["colors"]}
        wanted = {"leaf": 800 * count, "red": 400, "soil": 59_600 - 800 * count}
        assert pixels == pytest.approx(wanted, rel=0.12)
    assert set(bovw.load("out/palette.bovw").segment(plot(1)).names) == {"red", "leaf", "soil"}


def test_texture_tells_apart_classes_of_one_colour(rng):
    def scene(split):
        rough = cv2.GaussianBlur(rng.normal(0, 60, (160, 240)), (0, 0), 1)
        return (128 + rough * (np.arange(240) > split)).astype(np.uint8)

    pen = ImageDraw.Draw(copy := Image.fromarray(first := scene(120)).convert("RGB"))
    pen.line((40, 10, 60, 150), "red", 5), pen.line((170, 10, 200, 150), "blue", 5)
    found = bovw.StrokeSegmenter(random_state=0).fit([first], [copy]).segment(scene(60))
    assert dict(zip(found.names, found.shares, strict=True)) == pytest.approx(
        {"red": 0.25, "blue": 0.75}, abs=0.04
    )


def test_an_accent_gets_a_place_only_when_asked_for(photo):
    rgb = photo.copy()
    rgb[50:58, 50:58] = 20, 60, 250
    plain, accented = (
        bovw.ColorSegmenter(accents=a, random_state=0).fit(rgb) for a in (False, True)
    )
    gaps = [
        np.abs(each.palette_ - np.array([20, 60, 250])).max(1).min() for each in (plain, accented)
    ]
    assert gaps[0] > 80 > 10 > gaps[1]


@pytest.mark.parametrize(
    "text", ["0.2mm", "0,2 mm/px", "50 px = 10 mm", "10mm=50", "5 pixels per mm", "2e-1mm"]
)
def test_a_scale_in_any_spelling(text):
    assert Scale.of(text) == (0.2, "mm")


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (("--scale", "0.2"), "is no scale"),
        (("--scale", "1,200px=1m"), "ambiguous"),
        (("--name", "leaf=0"), "add --shared"),
        (("--shared", "--name", "leaf=9"), "there is no label 9"),
        (("--shared", "--name", "a=0", "--name", "b=0"), "is both"),
        (("--write", "lables"), "labels"),
    ],
)
def test_a_mistake_gets_a_message(cli, field, options, problem):
    assert problem in cli("segment", "field", "-o", "out", *options).error()
