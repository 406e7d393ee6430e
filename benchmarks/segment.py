"""Colour segmentation beside cv2.kmeans, and regions beside scikit-image's felzenszwalb."""

import tempfile
from functools import partial
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
lazy from skimage.segmentation import felzenszwalb

import bovw
from benchmarks import bsds
from benchmarks.harness import Row, Tables, best_time, command
from bovw._core.schema import Array

_LARGE = 3872, 2584  # 10 megapixels


def run(data: Path) -> Tables:
    cases = bsds.load(data, "val")
    photos = [photo for photo, _ in cases]
    large = [_enlarged(photo) for photo in photos[::10]]
    yield "Ten 10-megapixel photos, 8 colours", _colors(large, 8)
    yield "100 photos of 481 × 321, 5 colours", _colors(photos, 5)

    yield "2,000 thumbnails, files to labels", [_thumbnails(data)]

    cv2.setNumThreads(1)
    contenders = {
        "bovw": bovw.RegionSegmenter(n_jobs=1).fit_predict,
        "felzenszwalb": partial(felzenszwalb, scale=500, sigma=0.8, min_size=1000),
    }
    rows = []
    for name, segment in contenders.items():
        segment(photos[0])
        seconds, maps = best_time(lambda segment=segment: list(map(segment, photos)))
        pairs = zip(maps, cases, strict=True)
        scores = bsds.pooled(
            [[bsds.overlaps(ours, t) for t in truths] for ours, (_, truths) in pairs]
        )
        named = zip(("Covering", "PRI", "VOI"), scores, strict=True)
        row = {"": name} | {key: f"{score:.3f}" for key, score in named}
        rows.append(row | {"ms a photo": f"{seconds / len(photos) * 1e3:.0f}"})
    yield "Regions on BSDS500 val, one core", rows
    cv2.setNumThreads(-1)
    yield "Regions of the 10-megapixel photos, against their thumbnails'", [_consistency(large)]


def _enlarged(photo: Array) -> Array:
    """A stand-in for a large photo, with noise so that it has as many colours as a real one."""
    size = _LARGE if photo.shape[1] > photo.shape[0] else _LARGE[::-1]
    smooth = cv2.resize(photo, size, interpolation=cv2.INTER_CUBIC)
    noise = np.random.default_rng(0).integers(-3, 4, smooth.shape, np.int16)
    return (smooth + noise).clip(0, 255).astype(np.uint8)


def _colors(photos: list[Array], count: int) -> list[Row]:
    def ours(photo: Array, space: str) -> tuple[Array, Array]:
        result = bovw.ColorSegmenter(count, space, random_state=0).fit_segment(photo)
        return result.labels, result.palette

    def opencv(photo: Array) -> tuple[Array, Array]:
        cv2.setRNGSeed(0)
        stop = cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, 100, 0.2
        rows = photo.reshape(-1, 3).astype(np.float32)
        _, labels, centres = cv2.kmeans(rows, count, None, stop, 1, cv2.KMEANS_PP_CENTERS)
        return labels.reshape(photo.shape[:2]), centres

    rows = []
    contenders = {"bovw, RGB": partial(ours, space="rgb"), "bovw, Lab": partial(ours, space="lab")}
    for name, segment in (contenders | {"cv2.kmeans": opencv}).items():
        segment(photos[0])
        seconds, errors = [], []
        for photo in photos:
            elapsed, (labels, palette) = best_time(partial(segment, photo))
            seconds.append(elapsed)
            errors.append(3 * ((palette.astype(np.float32)[labels] - photo) ** 2).mean(dtype=float))
        times = {"": name, "ms a photo": f"{np.mean(seconds) * 1e3:.1f}"}
        rows.append(times | {"Mean squared RGB error": f"{np.mean(errors):.1f}"})
    return rows


def _thumbnails(data: Path) -> Row:
    def opencv(path: Path) -> None:
        rows, stop = cv2.imread(path).reshape(-1, 3).astype(np.float32), (3, 100, 0.2)
        labels = cv2.kmeans(rows, 5, None, stop, 1, cv2.KMEANS_PP_CENTERS)[1]
        cv2.imwrite(path.with_suffix(".png"), labels.reshape(96, 128).astype(np.uint8))

    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"{number}.jpg") for number in range(2000)]
        for path, photo in zip(paths, cycle(bovw.list_images(data / "flowers17")), strict=False):
            cv2.imwrite(path, cv2.resize(cv2.imread(photo), (128, 96)))
        options = "-o", Path(scratch, "out"), "--write", "labels", "--json", "-q"
        ours = command("bovw", "segment", scratch, *options).seconds
        theirs, _ = best_time(lambda: list(map(opencv, paths)))
    return {"`segment --write labels`, s": f"{ours:.1f}", "cv2.kmeans, s": f"{theirs:.1f}"}


def _consistency(photos: list[Array]) -> Row:
    segment, coverings, seconds = bovw.RegionSegmenter().fit_predict, [], []
    for photo in photos:
        thumbnail = segment(bovw.read_image(photo, max_side=480))
        elapsed, full = best_time(partial(segment, photo))
        reduced = cv2.resize(full, thumbnail.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        coverings.append(bsds.agreement(bsds.overlaps(reduced, thumbnail))[0])
        seconds.append(elapsed)
    return {
        "Mean covering": f"{np.mean(coverings):.3f}",
        "Lowest": f"{min(coverings):.3f}",
        "Seconds a photo": f"{np.mean(seconds):.2f}",
    }
