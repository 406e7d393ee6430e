"""VLFeat on the recipe of the `fisher` preset: its scales, components, pyramid and colour."""

import json
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.peers import vlfeat
from bovw._core.schema import Array

COMPONENTS, COLUMNS, STRIPS, BIN_SIZES = 128, 64, 3, (4, 7, 12)


def texture(path: Path) -> Array:
    """RootSIFT descriptors, each followed by its x and y."""
    grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    step = round(np.sqrt(grey.size / 1400))
    scales = (vlfeat.dense_sift(grey, step, size) for size in BIN_SIZES)
    descriptors, positions = map(np.concatenate, zip(*scales, strict=True))
    roots = np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1e-9))
    return np.hstack([roots, positions / grey.shape[::-1] - 0.5], dtype=np.float32)


def color(path: Path) -> Array:
    """The mean and the deviation of each channel in 4 × 4 cells (Clinchant et al. 2007)."""
    image = np.float32(cv2.imread(str(path))) / 255
    step, scales = round(np.sqrt(image[..., 0].size / 400)), []
    for size in (4, 8):
        means, squares = (cv2.blur(each, (size, size)) for each in (image, image**2))
        planes = np.dstack([means, np.sqrt((squares - means**2).clip(0))])
        y, x = np.mgrid[: len(image) - 3 * size : step, : image.shape[1] - 3 * size : step]
        cells = [planes[y + i * size, x + j * size] for i in range(4) for j in range(4)]
        places = np.dstack([x, y]) / image.shape[1::-1] - 0.5
        scales.append(np.dstack([*cells, places]).reshape(x.size, -1))
    return np.concatenate(scales, dtype=np.float32)


def kernel(describe: Callable[[Path], Array], train: list[Path], test: list[Path]) -> Array:
    """The products of all the images' Fisher vectors with those of the training images."""
    pool, share = ThreadPoolExecutor(cv2.getNumberOfCPUs()), 100_000 // len(train)
    drawn = pool.map(lambda path: np.random.default_rng(0).choice(describe(path), share), train)
    sample = np.concatenate(list(drawn))
    pca = PCA(COLUMNS).fit(sample[:, :-2])

    def reduced(rows: Array) -> Array:
        return np.hstack([(rows[:, :-2] - pca.mean_) @ pca.components_.T, rows[:, -2:]])

    mixture = vlfeat.gaussian_mixture(reduced(sample), COMPONENTS, 10)

    def encode(path: Path) -> Array:
        rows = reduced(describe(path))
        strips = ((rows[:, -1] + 0.5) * STRIPS).astype(int)
        parts = [rows[strips == strip] for strip in range(STRIPS)]
        sums = np.array([len(part) * vlfeat.fisher_vector(part, *mixture) for part in parts])
        sums = np.vstack([sums.sum(axis=0), sums])  # so the whole image costs no further work
        roots = np.copysign(np.sqrt(np.abs(sums)), sums)
        return (roots / np.linalg.norm(roots, axis=1, keepdims=True).clip(1e-9)).ravel()

    with threadpool_limits(1):
        vectors = np.array(list(pool.map(encode, train + test)))
    return vectors @ vectors[: len(train)].T


def main(data: Path) -> None:
    train, test = (sorted((data / part).glob("*/*")) for part in ("train", "test"))
    has_color = cv2.imread(str(train[0]), cv2.IMREAD_UNCHANGED).ndim == 3
    products = sum(kernel(each, train, test) for each in [texture, color][: 1 + has_color])
    known, new = np.split(products, [len(train)])
    svm = OneVsRestClassifier(SVC(kernel="precomputed", C=10))
    svm.fit(known, [path.parent.name for path in train])
    score = balanced_accuracy_score([path.parent.name for path in test], svm.predict(new))
    print(json.dumps({"mean_class_accuracy": score}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
