"""The same libraries, used well: dense RootSIFT, colour, a spatial pyramid and a χ² kernel."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import MiniBatchKMeans
from sklearn.kernel_approximation import AdditiveChi2Sampler
from sklearn.metrics import balanced_accuracy_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

Floats = NDArray[np.float32]

WORDS, STEP, COLOR_BINS = 1000, 8, 8
SIZES = 8 / 3, 16 / 3  # OpenCV's bin is 1.5 sizes wide


def describe(path: Path) -> tuple[NDArray[np.uint8], Floats, Floats]:
    """Descriptors, the place of each from 0 to 1, and a histogram of colours."""
    image = cv2.imread(str(path))
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    height, width = grey.shape
    places = [(x, y) for y in range(STEP, height, STEP) for x in range(STEP, width, STEP)]
    grid = [cv2.KeyPoint(x, y, size, 0) for size in SIZES for x, y in places]
    found = cv2.SIFT.create(nOctaveLayers=1).compute(grey, grid)[1]
    roots = 512 * np.sqrt(found / np.maximum(found.sum(axis=1, keepdims=True), 1))
    hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV)
    colors = cv2.calcHist([hsv], [0, 1, 2], None, [COLOR_BINS] * 3, [0, 180, 0, 256, 0, 256])
    shares = np.float32(places * len(SIZES)) / (width, height)
    return (
        roots.clip(0, 255).astype(np.uint8),
        shares,
        colors.ravel() / grey.size * hsv[..., 1].any(),
    )


def main(data: Path) -> None:
    cv2.setNumThreads(1)
    train, test = (sorted((data / part).glob("*/*")) for part in ("train", "test"))
    pool, rng = ThreadPoolExecutor(cv2.getNumberOfCPUs()), np.random.default_rng(0)
    described = list(pool.map(describe, train + test))
    sample = np.concatenate([rng.choice(each[0], 100) for each in described[: len(train)]])
    kmeans = MiniBatchKMeans(WORDS, init="random", n_init=1, batch_size=4096, random_state=0)
    centres = kmeans.fit(np.float32(sample)).cluster_centers_
    halves = (centres**2).sum(axis=1) / 2

    def encode(descriptors: NDArray[np.uint8], places: Floats, colors: Floats) -> Floats:
        words, parts = (np.float32(descriptors) @ centres.T - halves).argmax(axis=1), [colors]
        for grid in ((1, 1), (2, 2), (1, 3)):
            cells = (places * grid).astype(int) @ (1, grid[0])
            counts = np.bincount(cells * WORDS + words, minlength=grid[0] * grid[1] * WORDS)
            parts.append(counts / len(words) / 3)
        return np.concatenate(parts, dtype=np.float32)

    with threadpool_limits(1):
        histograms = np.array(list(pool.map(encode, *zip(*described, strict=True))))
    known, new = np.split(AdditiveChi2Sampler().fit_transform(histograms), [len(train)])
    svm = OneVsRestClassifier(SVC(kernel="precomputed", C=10))
    svm.fit(known @ known.T, [path.parent.name for path in train])
    score = balanced_accuracy_score([path.parent.name for path in test], svm.predict(new @ known.T))
    print(json.dumps({"mean_class_accuracy": score}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
