"""What each preset loses when the test images change in ways that a person would not notice."""

import io
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.metrics import balanced_accuracy_score

import bovw
from benchmarks.harness import Tables
from bovw.classify.presets import PRESETS


def _noisy(image: Image.Image) -> Image.Image:
    pixels = np.asarray(image, int)
    noise = np.random.default_rng(pixels.sum()).integers(-1, 2, pixels.shape)
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


def _recompressed(image: Image.Image) -> Image.Image:
    image.save(buffer := io.BytesIO(), "JPEG", quality=70)
    return Image.open(buffer)


def _resized(image: Image.Image) -> Image.Image:
    return image.resize([round(0.9 * side) for side in image.size], Image.Resampling.LANCZOS)


EDITS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "As they are": lambda image: image,
    "±1 grey level": _noisy,
    "JPEG at 70": _recompressed,
    "10% smaller": _resized,
}


def run(data: Path) -> Tables:
    paths, truth = (each[::2] for each in bovw.list_labeled_images(data / "scene15/test"))
    tests = {name: [np.asarray(edit(Image.open(p))) for p in paths] for name, edit in EDITS.items()}
    rows = []
    for preset in PRESETS if find_spec("transformers") else PRESETS.keys() - {"learned"}:
        model = bovw.train(data / "scene15/train", model=bovw.preset(preset), folds=0).model
        scores = {n: balanced_accuracy_score(truth, model.predict(t)) for n, t in tests.items()}
        rows.append({"": f"`{preset}`"} | {name: f"{score:.1%}" for name, score in scores.items()})
    yield "scene15, every second test image", rows
