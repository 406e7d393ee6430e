"""Labelled sets as people have them."""

import io
import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import bovw
from bovw.classify.presets import PRESETS


def small():
    return bovw.ImageClassifier().set_params(vectorizer__encoder__n_words=64)


@pytest.fixture(scope="module")
def crops(data):
    """48 different pictures."""
    photos = [Image.open(path).resize((480, 320)) for path in sorted(data.glob("photos/[acr]*"))]
    boxes = [(x, y, x + 120, y + 100) for x in (20, 130, 240, 350) for y in (60, 170)]
    return [photo.convert("RGB").crop(box) for photo in photos for box in boxes]


def saved(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)
    return path


@pytest.mark.parametrize(
    "parts",
    [
        ("train", "val", "test"),
        ("Training", "Validation", "Testing"),
        ("archive/seg_train/seg_train", "archive/valid", "archive/seg_test/seg_test"),
        ("TRAIN/images", "dev", "test_set"),
    ],
)
def test_parts_are_trained_on_and_scored_apart(data, tmp_path, parts):
    for part, pattern in zip(parts, ("0[0-5]", "0[67]", "0[89]"), strict=True):
        for path in data.glob(f"textures/train/gr*/{pattern}.jpg"):
            saved(Image.open(path), tmp_path / part / path.parent.name / path.name)
    done = bovw.train(tmp_path, model=small())
    assert (done.n_images, done.model.classes_.tolist()) == (12, ["grass", "gravel"])
    assert [(t.data.role, len(t.scores.truth)) for t in done.tests] == [
        ("validation", 4),
        ("test", 4),
    ]
    assert parts[2] in done.assessment.notes()[0]


def test_a_class_called_train_is_no_part(data, tmp_path):
    for name, source in (("train", "brick"), ("bus", "grass"), ("tram", "gravel")):
        shutil.copytree(data / "textures/test" / source, tmp_path / name)
    assert set(bovw.list_labeled_images(tmp_path)[1]) == {"bus", "train", "tram"}


def test_copies_share_a_fold_and_are_named_across_parts(crops, tmp_path):
    edits = {
        "half": lambda image: image.resize((72, 60)),
        "flip": ImageOps.mirror,
        "same": Image.Image.copy,
    }
    for number, crop in enumerate(crops):
        for quality, (name, edit) in zip((90, 70, 50), edits.items(), strict=True):
            saved(
                edit(crop),
                tmp_path / f"set/{'ab'[number // 2 % 2]}/{name}{number}.jpg",
                quality=quality,
            )
    done = bovw.train(tmp_path / "set", model=small(), folds=3)
    for fold in done.validation.folds:
        names = [done.validation.data.images.items[i].stem[4:] for i in fold.positions]
        assert np.mean([names.count(name) == 3 for name in names]) > 0.9

    copies = [saved(crops[n].resize((150, 125)), tmp_path / f"test/a/{n}.png") for n in (1, 9, 20)]
    saved(crops[1].rotate(40), tmp_path / "test/a/another.png")
    named = bovw.evaluate(done.model, tmp_path / "test").summary()["seen_in_training"]
    assert named == sorted(map(str, copies))


def test_colour_counts_where_there_is_any(crops):
    greys = [np.asarray(crop.convert("L"))[..., None] for crop in crops]
    tints = np.array([(1, 0.67, 0.68), (0.54, 0.9, 0.69)])
    labels = np.arange(len(greys)) % 2
    images = [
        (grey * tint).astype(np.uint8) for grey, tint in zip(greys, tints[labels], strict=True)
    ]
    assert small().fit(images[:24], labels[:24]).score(images[24:], labels[24:]) > 0.9
    in_rgb = [grey.repeat(3, axis=2) for grey in greys]
    assert len(small().fit(in_rgb, labels).vectorizer_.encoders_) == 1


@pytest.mark.parametrize("preset", sorted(PRESETS.keys() - {"learned"}))
def test_a_grey_level_of_noise_does_not_turn_a_sky_into_texture(rng, preset):
    sky = np.linspace(150, 160, 96).round()[:, None].repeat(96, axis=1)
    extractor = np.atleast_1d(PRESETS[preset]()["extractor"])[0]
    clean, noisy = (
        extractor.extract((sky + rng.integers(-n, n + 1, sky.shape)).astype(np.uint8))
        for n in (0, 1)
    )
    gaps = np.linalg.norm(clean.descriptors - noisy.descriptors.astype(float), axis=1)
    assert np.median(gaps) < 0.3 * 512


def test_every_band_counts_unless_some_are_chosen(cli, crops, data, tmp_path):
    backdrops = iter(crops)
    for path in data.glob("textures/*/gr*/0*.jpg"):
        planes = [i.convert("L").resize((96, 96)) for i in (next(backdrops), Image.open(path))]
        (folder := tmp_path / "set" / path.parts[-3] / path.parts[-2]).mkdir(
            parents=True, exist_ok=True
        )
        metadata = {"axes": "CYX", "Labels": ["DAPI", "GFP"]}
        stack = np.stack(planes) * np.uint16(16)
        tifffile.imwrite(folder / f"{path.stem}.tif", stack, imagej=True, metadata=metadata)
    job = "train", tmp_path / "set", "-o", tmp_path / "a.bovw", "-k", 32, "--json"
    assert cli(*job).json()["accuracy"] >= 0.85
    for channel in ("gfp", 1):
        assert cli(*job, "--channels", channel).json()["accuracy"] >= 0.9
        assert len(bovw.load(tmp_path / "a.bovw").vectorizer_.encoders_) == 1


def test_bytes_and_open_files_are_images(model, held_out):
    path = held_out[0][0]
    with path.open("rb") as file, Image.open(path) as opened:
        forms = [path, path.read_bytes(), io.BytesIO(path.read_bytes()), file, opened]
        assert len(np.unique(model.predict_proba(forms).round(6), axis=0)) == 1
