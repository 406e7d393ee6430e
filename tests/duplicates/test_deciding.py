"""People delete what is called a copy, so a false one loses a photo."""

import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

import bovw
from bovw.duplicates import photo as photos_module
from bovw.duplicates import sketch


@pytest.fixture(scope="module")
def original(data):
    return Image.open(data / "photos/astronaut.jpg").convert("RGB").resize((420, 380))


def lettered(image, text, ink, size=44, place=(40, 150)):
    ImageDraw.Draw(image := image.copy(), "RGBA").text(
        place, text, ink, ImageFont.load_default(size)
    )
    return image


def on_screen(image):
    screen = lettered(
        Image.new("RGB", (480, 800), "#202428"), "10:32   Gallery", "white", 22, (20, 20)
    )
    screen.paste(image, (30, 200))
    return lettered(screen, "Share   Edit   Delete", "white", 26, (90, 720))


EDITS = {
    "resized": lambda image: image.reduce(3),
    "resized (up)": lambda image: image.resize((900, 814), Image.LANCZOS),
    "resized (stretched)": lambda image: image.resize((300, 200)),
    "re-encoded (blurred)": lambda image: image.filter(ImageFilter.GaussianBlur(1.2)),
    "cropped": lambda image: image.crop((70, 20, 300, 240)),
    "turned": lambda image: image.rotate(12, Image.BICUBIC, expand=True),
    "mirrored": lambda image: ImageOps.mirror(image).reduce(2),
    "framed": lambda image: ImageOps.expand(image, 30, "ivory"),
    "screenshot": on_screen,
    "changed in tone": lambda image: ImageEnhance.Brightness(image).enhance(1.5),
    "changed in tone (dim)": lambda image: image.point(lambda level: 0.6 * level),
    "made grey": lambda image: image.convert("L"),
    "made grey (sepia)": lambda image: ImageOps.colorize(image.convert("L"), "#201408", "#fff0dc"),
    "watermarked": lambda image: lettered(image, "DRAFT COPY", (255, 255, 255, 110)),
    "watermarked (date)": lambda image: lettered(image, "'98 7 14", "orange", 24, (290, 330)),
}


@pytest.mark.parametrize("name", EDITS)
def test_the_original_is_kept_though_the_edit_is_older_and_lossless(original, tmp_path, name):
    original.save(tmp_path / "z.jpg", quality=90)
    with Image.open(tmp_path / "z.jpg") as saved:
        EDITS[name](saved).save(tmp_path / "a.png")
    os.utime(tmp_path / "a.png", (1e9, 1e9))
    (found,) = bovw.find_duplicates(tmp_path)
    assert (found.keep.name, [copy.path.name for copy in found.copies]) == ("z.jpg", ["a.png"])
    assert name.partition(" (")[0] in found.copies[0].relation


def test_a_lossless_copy_of_a_jpeg_and_a_rougher_jpeg_both_go(original, tmp_path):
    original.save(tmp_path / "z.jpg", quality=85)
    with Image.open(tmp_path / "z.jpg") as saved:
        saved.save(tmp_path / "a.png")
        saved.save(tmp_path / "b.jpg", quality=45)
    assert {path.name for path in bovw.find_duplicates(tmp_path).duplicate_of.values()} == {"z.jpg"}


@pytest.mark.parametrize("name", ["sent.jpg", "sent.webp"])
@pytest.mark.parametrize("side", [600, 1100])
def test_the_artefacts_of_a_copy_are_no_detail(original, tmp_path, name, side):
    soft = original.resize((1100, 1100)).filter(ImageFilter.GaussianBlur(2))
    soft.save(tmp_path / "z.jpg", quality=94)
    with Image.open(tmp_path / "z.jpg") as saved:
        saved.resize((side, side)).save(tmp_path / name, quality=60)
    assert [found.keep.name for found in bovw.find_duplicates(tmp_path)] == ["z.jpg"]


def resaved(image, *qualities):
    for quality in qualities:
        image.save(buffer := io.BytesIO(), "JPEG", quality=quality)
        image = Image.open(buffer)
    return image


@pytest.mark.parametrize(
    ("name", "qualities"),
    [
        ("coarser.jpg", [62]),
        ("finer.jpg", [84]),
        ("much finer.jpg", [98]),
        ("coarser, then finer.jpg", [55, 92]),
        ("converted.webp", [80]),
    ],
)
def test_a_jpeg_is_kept_before_what_was_saved_from_it(original, tmp_path, name, qualities):
    original.save(tmp_path / "z.jpg", quality=75)
    with Image.open(tmp_path / "z.jpg") as saved:
        resaved(saved, *qualities[:-1]).save(tmp_path / name, quality=qualities[-1])
    os.utime(tmp_path / name, (1e9, 1e9))
    assert [found.keep.name for found in bovw.find_duplicates(tmp_path)] == ["z.jpg"]


def test_a_jpeg_goes_for_the_smaller_file_that_it_was_saved_from(original, tmp_path):
    original.save(tmp_path / "z.webp", quality=70)
    with Image.open(tmp_path / "z.webp") as saved:
        saved.save(tmp_path / "a.jpg", quality=88)
    assert [found.keep.name for found in bovw.find_duplicates(tmp_path)] == ["z.webp"]


def bills(original):
    page = Image.new("RGB", (900, 1200), "white")
    page.paste(original.resize((150, 130)), (40, 30))
    terms = "\n".join(f"Clause {n}: payable within {7 * n} days of supply" for n in range(20))
    page = lettered(page, terms, "black", 18, (40, 300))
    return [
        lettered(page, text, "black", 16, (600, 90))
        for text in ("48.30", "43.30", "", "PAID 48.30")
    ]


def burst(original):
    frames = [original.copy() for _ in range(3)]
    for left, frame in zip((300, 309), frames, strict=False):
        ImageDraw.Draw(frame).ellipse((left, 40, left + 16, 50), "#222")
    return frames


def colours(original):
    hues = np.array(original.convert("HSV"))
    return [
        Image.fromarray(hues + np.uint8([turn, 0, 0]), "HSV").convert("RGB")
        for turn in (0, 25, 128)
    ]


def crops(original):
    return [original.crop(box) for box in ((0, 0, 340, 380), (60, 0, 420, 380))]


def detail_or_colour(original):
    return [original.convert("L"), original.reduce(3)]


def tripod(original):
    rng, scene = np.random.default_rng(0), np.asarray(original.resize((1260, 1140)))
    grains = rng.normal(0, 3, (2, *scene.shape[:2], 1))
    return [Image.fromarray((scene + grain).clip(0, 255).astype(np.uint8)) for grain in grains]


def skies(_):
    return [Image.linear_gradient("L").point(lambda v, t=top: 90 + v * t / 255) for top in (40, 70)]


@pytest.mark.parametrize("series", [bills, burst, tripod, colours, crops, detail_or_colour, skies])
@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_look_alikes_all_stay(original, tmp_path, series, suffix):
    for number, image in enumerate(series(original)):
        image.save(tmp_path / f"{number}.{suffix}", quality=88)
    found = bovw.find_duplicates(tmp_path)
    assert found.sets == []
    assert found.similar or series is skies


def test_the_cameras_notes_tell_shots_of_a_still_scene_apart(original, tmp_path):
    for second in (1, 2):
        (exif := Image.Exif()).get_ifd(0x8769)[0x9003] = f"2026:05:01 10:00:0{second}"
        original.save(tmp_path / f"{second}.jpg", exif=exif)
    assert bovw.find_duplicates(tmp_path).sets == []


def test_later_pages_and_frames_are_not_lost(original, tmp_path):
    original.save(tmp_path / "first.png")
    original.save(tmp_path / "both.tif", save_all=True, append_images=[original.rotate(90)])
    assert bovw.find_duplicates(tmp_path).sets == []


def test_a_picture_with_no_texture_counts_too(tmp_path):
    sky = ImageOps.colorize(Image.linear_gradient("L").resize((600, 400)), "#5a8cdc", "#aac8f0")
    sky.save(tmp_path / "sky.png")
    sky.reduce(2).save(tmp_path / "small.jpg", quality=90)
    assert bovw.find_duplicates(tmp_path).duplicate_of == {
        tmp_path / "small.jpg": tmp_path / "sky.png"
    }


def test_no_copy_is_one_through_a_chain(original, tmp_path):
    boxes = {"left": (0, 0, 330, 380), "right": (90, 0, 420, 380), "middle": (110, 40, 310, 300)}
    for name, box in boxes.items():
        original.crop(box).save(tmp_path / f"{name}.png")
    assert [path.stem for path in bovw.find_duplicates(tmp_path).duplicate_of] == ["middle"]


@pytest.mark.parametrize(
    "bin_name", ["#recycle", "@Recycle", "$Recycle.Bin", "@eaDir", ".Trash-1000"]
)
def test_bins_and_links_hold_no_copies(album, bin_name):
    shutil.copytree(album, album / bin_name)
    os.link(album / "cat.jpg", album / "hard.jpg")
    (album / "soft.jpg").symlink_to("cat.jpg")
    found = bovw.find_duplicates(album)
    assert (found.sets, found.n_files) == ([], 4)


def test_against_proposes_nothing_in_that_folder(cli, album, original, tmp_path):
    shutil.copy(album / "cat.jpg", album / "cat again.jpg")
    (new := tmp_path / "card").mkdir()
    shutil.copy(album / "coffee.jpg", new / "same.jpg")
    original.save(new / "smaller.jpg")
    (album / "camera.jpg").rename(new / "better.jpg")
    Image.open(new / "better.jpg").reduce(2).save(album / "camera.jpg")
    found = cli("duplicates", new, "--against", album, "-o", tmp_path / "out", "--json").json()
    listed = {(each["keep"], c["path"], c["spare"]) for each in found for c in each["copies"]}
    pairs = ("coffee", "same", True), ("astronaut", "smaller", True), ("camera", "better", False)
    assert listed == {(f"{album / a}.jpg", f"{new / b}.jpg", is_spare) for a, b, is_spare in pairs}


def test_a_second_run_reads_only_what_is_new(cli, album, original, monkeypatch):
    original.save(album / "smaller.jpg")
    job = "duplicates", album, "-o", album / "review", "--json"
    first, read = cli(*job).json(), []
    for module, name in ((sketch, "load_picture"), (photos_module, "load_raster")):
        plain = getattr(module, name)
        monkeypatch.setattr(module, name, lambda p, s, f=plain: read.append(p.name) or f(p, s))
    assert (cli(*job).json(), read) == (first, [])
    shutil.copy(album / "cat.jpg", album / "smaller.jpg")
    assert (cli(*job).json()[0]["copies"][0]["relation"], read) == ("identical", ["smaller.jpg"])


def test_training_names_a_cropped_copy_in_the_test_set(cli, data, original, tmp_path):
    shutil.copytree(data / "textures", folder := tmp_path / "set")
    original.save(folder / "train/grass/whole.jpg")
    EDITS["cropped"](original).save(crop := folder / "test/grass/crop.jpg")
    found = cli("train", folder, "-o", tmp_path / "a", "-k", 16, "--json").json()
    assert str(crop) in found["seen_in_training"]
