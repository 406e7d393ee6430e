import csv

import numpy as np
import pytest
from PIL import Image

RED, BLUE = (255, 0, 0, 255), (0, 0, 255, 255)


def paint(path, *bands):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(np.array([bands] * 4, np.uint8))
    (image.convert("RGB") if path.suffix == ".bmp" else image).save(path)
    return path


def written(folder, pattern="*.labels.png"):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob(pattern))


def test_colours_labels_and_masks(cli, tmp_path):
    photo, out = paint(tmp_path / "a.png", BLUE, RED, RED, RED, (9, 9, 9, 0)), tmp_path / "out"
    (answer,) = cli("segment", photo, "-o", out, "--masks", "--json").json()
    assert [(c["hex"], c["share"]) for c in answer["colors"]] == [
        ("#ff0000", 0.75),
        ("#0000ff", 0.25),
    ]
    with Image.open(out / "a.labels.png") as labels, Image.open(out / "a.recolored.png") as picture:
        assert np.asarray(labels)[0].tolist() == [1, 0, 0, 0, 255]
        assert np.asarray(picture.convert("RGBA"))[0, :, 3].tolist() == [255] * 4 + [0]
    assert written(out, "*mask*") == ["a.mask-0.png", "a.mask-1.png"]
    cli("segment", photo, "-o", out, "--masks", "-k", 1)
    assert written(out, "*mask*") == ["a.mask-0.png"]


def test_no_input_overwrites_anothers_results(cli, tmp_path):
    for name in ("in/a.png", "in/A.bmp", "in/sub/a.png", "in/b.png", "other/b.png"):
        paint(tmp_path / name, RED, BLUE)
    cli(
        "segment",
        tmp_path / "in",
        tmp_path / "other/b.png",
        tmp_path / "in/a.png",
        "-o",
        tmp_path / "out",
    )
    stems = [name.removesuffix(".labels.png") for name in written(tmp_path / "out")]
    assert stems == ["A.bmp", "a.png", "in/b.png", "other/b.png", "sub/a"]


@pytest.mark.parametrize("output", [".", "results"])
def test_a_second_run_takes_no_result_for_input(cli, tmp_path, output):
    paint(tmp_path / "a.png", RED, BLUE)
    paint(tmp_path / "mine.palette.png", RED)
    runs = [
        cli("segment", tmp_path, "-o", tmp_path / output, "--masks", "--json").json() for _ in "12"
    ]
    assert runs[0] == runs[1]
    assert len(runs[0]) == 2


def test_a_users_own_label_image_is_not_replaced(cli, tmp_path):
    photo, theirs = paint(tmp_path / "a.png", RED), paint(tmp_path / "a.labels.png", BLUE)
    before = theirs.read_bytes()
    assert "a.labels.png exists" in cli("segment", photo, "-o", tmp_path).error()
    assert theirs.read_bytes() == before


def test_a_shared_palette_gives_labels_one_meaning(cli, tmp_path):
    paint(tmp_path / "in/a.png", RED, RED, RED)
    paint(tmp_path / "in/b.png", RED, BLUE, BLUE)
    assert cli("segment", tmp_path / "in", "-o", tmp_path / "out", "--shared").status == 0
    new, palette = paint(tmp_path / "c.png", BLUE), tmp_path / "out/palette.bovw"
    cli("segment", new, "-o", tmp_path / "new", "--palette", palette)
    rows = csv.DictReader((tmp_path / "new/areas.csv").read_text().splitlines())
    assert [(row["hex"], row["pixels"]) for row in rows] == [("#ff0000", "0"), ("#0000ff", "4")]
    assert (
        "leave out -k" in cli("segment", new, "-o", tmp_path, "--palette", palette, "-k", 3).error()
    )


def test_regions_by_number_and_by_scale(cli, data, tmp_path):
    def count(*options):
        arguments = "segment", data / "photos/cat.jpg", "-o", tmp_path, "--regions", "--json"
        return len(cli(*arguments, *options).json()[0]["colors"])

    assert count("-k", 4) == 4
    assert count("--set", "segmenter.scale=0.3") > count()
    assert count("-k", 300) > 255
    with Image.open(tmp_path / "cat.labels.png") as labels:
        assert np.asarray(labels).max() > 255


@pytest.mark.parametrize(
    "bands",
    [((255,) * 4, (0, 0, 0, 255)), ((1, 1, 1, 255), (0, 0, 0, 255)), (BLUE, (255, 255, 255, 0))],
)
def test_a_mask_and_a_wholly_hidden_photo(cli, tmp_path, bands):
    photos = paint(tmp_path / "a.png", RED, BLUE), paint(tmp_path / "b.png", (0, 0, 0, 0), BLUE)
    mask = paint(tmp_path / "mask.png", *bands)
    result = cli("segment", *photos, "-o", tmp_path / "out", "--mask", mask, "--json")
    assert [[color["hex"] for color in each["colors"]] for each in result.json()] == [
        ["#ff0000"],
        [],
    ]
    assert "b.png is transparent or masked" in result.err
