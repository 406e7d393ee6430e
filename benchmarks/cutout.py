"""Cut-outs beside cv2.grabCut, and labelling from strokes beside a random forest."""

import csv
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from sklearn.ensemble import RandomForestClassifier
lazy from skimage.feature import multiscale_basic_features
lazy from skimage.future import fit_segmenter, predict_segmenter

import bovw
from benchmarks import bsds
from benchmarks.harness import Row, Tables, best_time, command
from bovw._core.schema import Array

_PAINTS = np.array([(255, 0, 255), (0, 255, 255), (0, 255, 0), (0, 0, 255)], np.uint8)
_LARGE_BOX = 1300, 700, 3400, 2800


def run(data: Path) -> Tables:
    # First, since the command's peak would count a network that this process had loaded.
    yield "One photo of 24 megapixels", [_large(data / "grabcut/flower.jpg")]
    yield "grabcut, from its boxes", _boxes(data / "grabcut")
    yield "Strokes on the four largest regions of 25 photos of BSDS500 val", _strokes(data)


def _opencv(rgb: Array, box: list[int]) -> Array:
    mask, models = np.zeros(rgb.shape[:2], np.uint8), np.zeros((2, 1, 65))
    cv2.grabCut(rgb, mask, box, *models, 5, cv2.GC_INIT_WITH_RECT)
    return mask % 2 == 1


def _boxes(folder: Path) -> list[Row]:
    cases = []
    for name, *box in [*csv.reader((folder / "boxes.csv").read_text().splitlines())][1:]:
        truth = cv2.imread((folder / name).with_suffix(".truth.png"), cv2.IMREAD_GRAYSCALE)
        cases.append((bovw.read_image(folder / name), list(map(int, box)), truth))
    methods = {"bovw": lambda *case: bovw.cut_out(*case).mask, "cv2.grabCut": _opencv}
    if find_spec("transformers"):
        network = bovw.Learned(side=448)
        methods["bovw, `-c learned`"] = lambda *case: bovw.cut_out(*case, network=network).mask
    rows = []
    for name, method in methods.items():
        method(*cases[0][:2])
        seconds, masks = best_time(lambda m=method: [m(*case[:2]) for case in cases])
        overlaps = [
            np.sum(mask & (truth == 255)) / np.sum((truth == 255) | (mask & (truth == 0)))
            for mask, (*_, truth) in zip(masks, cases, strict=True)
        ]
        times = {"ms a photo": f"{1000 * seconds / len(cases):.0f}"}
        rows.append({"": name, "IoU": f"{np.mean(overlaps):.3f}"} | times)
    return rows


def _large(path: Path) -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        Image.open(path).resize((6000, 4000)).save(large := Path(scratch, "large.jpg"), quality=92)
        options = "--box", ",".join(map(str, _LARGE_BOX)), "--json", "-q"
        ours = command("bovw", "cutout", large, "-o", Path(scratch, "out"), *options)
        results = [Image.open(ours.output[0][key]).copy() for key in ("mask", "cutout")]

        def plumbing() -> None:
            Image.open(large).load()
            for picture in results:
                picture.save(Path(scratch, "copy.png"), compress_level=1)

        least, _ = best_time(plumbing)
        work, _ = best_time(
            partial(bovw.cut_out_images, large, Path(scratch, "again"), box=_LARGE_BOX)
        )
    figures = {"The command, s": ours.seconds, "Its peak GB": ours.gigabytes}
    figures |= {"From Python, s": work, "Only decoding and writing, s": least}
    return {name: f"{value:.2f}" for name, value in figures.items()}


def _scribbles(truth: Array) -> tuple[Array, Array]:
    """The classes, from 1; and in each, the parts of a few lines that lie well inside it."""
    largest = np.argsort(-np.bincount(truth.ravel()))[: len(_PAINTS)]
    classes = sum((truth == region) * number for number, region in enumerate(largest, 1))
    classes = classes.astype(np.uint8)
    is_inner = cv2.morphologyEx(classes, cv2.MORPH_GRADIENT, np.ones((15, 15))) == 0
    return classes, classes * is_inner * (np.indices(truth.shape).sum(axis=0) % 130 < 6)


def _strokes(data: Path) -> list[Row]:
    def ours(rgb: Array, strokes: Array) -> Array:
        painted = np.where(strokes[..., None] > 0, _PAINTS[strokes.astype(int) - 1], rgb)
        model = bovw.StrokeSegmenter(random_state=0).fit([rgb], [painted])
        numbers = abs(model.palette_[:, None] - _PAINTS.astype(int)).sum(axis=2).argmin(axis=1)
        return 1 + numbers[model.predict(rgb)]

    def forest(rgb: Array, strokes: Array) -> Array:
        features = multiscale_basic_features(rgb, sigma_min=1, sigma_max=16, channel_axis=-1)
        trees = RandomForestClassifier(50, max_depth=10, max_samples=0.5, n_jobs=-1, random_state=0)
        return predict_segmenter(features, fit_segmenter(strokes, features, trees))

    cases = [(rgb, *_scribbles(truths[0])) for rgb, truths in bsds.load(data, "val")[::4]]
    cases, rows = [case for case in cases if len(np.unique(case[2])) > 2], []
    for name, method in (("bovw", ours), ("scikit-image and a random forest", forest)):
        method(*cases[0][::2])
        seconds, found = best_time(lambda m=method: [m(*case[::2]) for case in cases])
        right = [np.mean((a == b)[b > 0]) for a, (_, b, _) in zip(found, cases, strict=True)]
        times = {"ms a photo": f"{1000 * seconds / len(cases):.0f}"}
        rows.append({"": name, "Pixels right": f"{np.mean(right):.1%}"} | times)
    return rows
