import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

import bovw

GREEN, RED = (0, 255, 0), (255, 0, 0)


def mug(size=(400, 300), color=(170, 40, 50), ground=(240, 240, 235), shift=0):
    """A thing with a hole and a thin stem, and the share of each pixel that it covers."""
    pen = ImageDraw.Draw(shape := Image.new("L", (1600, 1200)))
    pen.rounded_rectangle((440, 400, 900, 1000), 60, 255)
    pen.ellipse((820, 520, 1160, 860), outline=255, width=56)
    pen.line((600, 420, 760, 130), 255, 14)
    cover = np.roll(shape.resize(size, Image.Resampling.BOX), shift, axis=0)[..., None] / 255
    light = np.linspace(1, 0.9, size[0])[:, None]
    noise = np.random.default_rng(0).normal(0, 2, (*size[::-1], 3))
    rgb = (cover * color + (1 - cover) * ground) * light + noise
    return rgb.clip(0, 255).astype(np.uint8), cover[..., 0]


def overlap(mask, cover):
    return (mask & (cover > 0.5)).sum() / (mask | (cover > 0.5)).sum()


def painted(rgb, *strokes, size=None):
    pen = ImageDraw.Draw(copy := Image.fromarray(rgb).copy())
    for color, line in strokes:
        pen.line(line, color, 7)
    copy.resize(size or copy.size).save(saved := io.BytesIO(), "JPEG", quality=85)
    return saved.getvalue()


@pytest.mark.parametrize("box", [None, (95, 20, 210, 245), (0, 0, 400, 300), (90, -50, 900, 320)])
@pytest.mark.parametrize(
    "colors",
    [((170, 40, 50), (240, 240, 235)), ((222, 222, 215), (255,) * 3), ((90, 80, 60), (9, 9, 9))],
)
def test_holes_and_thin_parts_survive(box, colors):
    rgb, cover = mug((400, 300), *colors)
    mask = bovw.cut_out(rgb, box).mask
    assert overlap(mask, cover) > 0.96
    assert not mask[172, 250]
    assert mask[:95][cover[:95] > 0.9].mean() > 0.8


def test_an_object_may_leave_the_frame():
    rgb, cover = (each[:230] for each in mug())
    assert overlap(bovw.cut_out(rgb).mask, cover) > 0.96


def test_the_edge_is_soft_at_full_size_and_has_no_fringe():
    rgb, cover = mug((1333, 1000), (170, 40, 50), (20, 220, 30))
    rgba = bovw.cut_out(rgb).rgba
    is_edge = (cover > 0.3) & (cover < 0.7)
    assert np.abs(rgba[is_edge, 3] / 255 - cover[is_edge]).mean() < 0.12
    assert np.quantile(rgba[is_edge, 1], 0.9) < 65
    assert overlap(rgba[..., 3] > 127, cover) > 0.995
    assert not rgba[rgba[..., 3] == 0].any()  # the background is gone, not hidden


@pytest.mark.parametrize("size", [None, (800, 600), (280, 210)])
@pytest.mark.parametrize("paints", [(GREEN, RED), ("white", "blue"), ("yellow", "blue")])
def test_strokes_choose_between_two_like_things(size, paints):
    rgb, cover = mug(color=(110, 90, 70), ground=(170, 175, 180))
    cv2.circle(rgb, (55, 150), 40, (110, 90, 70), -1)
    copy = painted(
        rgb, (paints[0], (150, 120, 170, 230)), (paints[1], (50, 30, 55, 280)), size=size
    )
    assert overlap(bovw.cut_out(rgb, strokes=copy).mask, cover) > 0.93


def test_red_strokes_take_from_what_a_box_gave():
    rgb, cover = mug(color=(40, 60, 140))
    cv2.circle(rgb, (270, 70), 28, (40, 60, 140), -1)
    copy = painted(rgb, (RED, (255, 60, 285, 80)))
    assert overlap(bovw.cut_out(rgb, (95, 20, 210, 245), copy).mask, cover) > 0.95


@pytest.mark.parametrize(
    ("hints", "problem"),
    [
        ({"box": (500, 0, 50, 50)}, "holds no pixel of this 400 × 300"),
        ({"box": (1, 2, 3)}, "x, y, width and height"),
        ({"strokes": np.zeros((300, 300, 3), np.uint8)}, "of another shape"),
        ({"strokes": mug()[0]}, "has no strokes"),
    ],
)
def test_a_hint_that_cannot_be_used_gets_a_message(hints, problem):
    with pytest.raises(bovw.BovwError, match=problem):
        bovw.cut_out(mug()[0], **hints)


@pytest.mark.parametrize("noise", [0, 3, 12])
def test_a_bare_wall_has_no_object(rng, noise):
    wall = np.linspace(120, 150, 300)[:, None] + rng.normal(0, noise, (200, 300, 3))
    with pytest.raises(bovw.BovwError, match="nothing differs from the border"):
        bovw.cut_out(wall.astype(np.uint8))


@pytest.mark.parametrize(
    "table",
    [
        "image,x,y,width,height\na.jpg,95,20,210,245\n",
        "My boxes\n\nFile Name;Width;Height;xmin;ymin;xmax;ymax\n"
        "C:\\shop\\A.JPG;400;300;95,0;20;305;265",
        "photo\tx0\ty0\tx1\ty1\na\t95\t20\t305\t265\nb\t\t\t\t\n",
    ],
)
def test_a_folder_with_a_table_of_boxes(cli, tmp_path, table):
    (folder := tmp_path / "shop").mkdir()
    rgb, cover = mug()
    Image.fromarray(rgb).save(folder / "b.png")
    Image.fromarray(cv2.circle(rgb, (45, 150), 30, (9, 99, 9), -1)).save(folder / "a.jpg")
    Image.new("RGB", (50, 50), "grey").save(folder / "blank.png")
    (boxes := tmp_path / "boxes.csv").write_text(table)
    for _ in range(2):  # and never takes its own pictures for photos
        run = cli(
            *("cutout", folder, "-o", folder, "--boxes", boxes, "--json"),
            *("--report", tmp_path / "page.html"),
        )
        assert [each["share"] for each in run.json()] == pytest.approx([cover.mean()] * 2, rel=0.04)
    assert "blank.png: nothing differs" in run.err
    assert set(np.unique(Image.open(folder / "a.mask.png"))) == {0, 255}
    assert np.shape(Image.open(folder / "a.cutout.png")) == (300, 400, 4)
    assert (tmp_path / "page.html").read_text().count("<img") == 4


@pytest.mark.parametrize("width", ["nan", "inf", "wide"])
def test_a_box_that_is_no_number_is_named_by_its_line(cli, tmp_path, width):
    Image.fromarray(mug()[0]).save(photo := tmp_path / "a.jpg")
    (boxes := tmp_path / "boxes.csv").write_text(f"image,x,y,width,height\na.jpg,9,9,{width},99\n")
    problem = cli("cutout", photo, "-o", tmp_path / "out", "--boxes", boxes).error()
    assert "line 2: a box is four plain numbers" in problem


def test_a_mask_of_the_users_own_is_not_replaced(cli, tmp_path):
    Image.fromarray(mug()[0]).save(tmp_path / "a.jpg")
    Image.new("L", (9, 9)).save(tmp_path / "a.mask.png")
    assert "a.mask.png" in cli("cutout", tmp_path / "a.jpg", "-o", tmp_path).error()
    assert np.shape(Image.open(tmp_path / "a.mask.png")) == (9, 9)
