"""VLFeat's recipe: dense RootSIFT, PCA with position, 64 Gaussians, Fisher vectors, an SVM."""

import json
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score
from sklearn.mixture import GaussianMixture
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.peers import vlfeat
from bovw._core.schema import Array


def describe(path: Path) -> Array:
    """RootSIFT descriptors, each followed by its x and y."""
    grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    scales = (vlfeat.dense_sift(grey, 4, size) for size in (4, 8))
    descriptors, positions = map(np.concatenate, zip(*scales, strict=True))
    roots = np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1e-9))
    return np.hstack([roots, positions / grey.shape[::-1] - 0.5], dtype=np.float32)


def main(data: Path) -> None:
    train, test = (sorted((data / part).glob("*/*")) for part in ("train", "test"))
    pool = ThreadPoolExecutor(cv2.getNumberOfCPUs())
    drawn = pool.map(lambda path: np.random.default_rng(0).choice(describe(path), 100), train)
    sample = np.concatenate(list(drawn))
    pca = PCA(64).fit(sample[:, :128])

    def reduced(rows: Array) -> Array:
        return np.hstack([(rows[:, :128] - pca.mean_) @ pca.components_.T, rows[:, 128:]])

    mixture = GaussianMixture(64, covariance_type="diag", max_iter=20, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # that 20 iterations do not converge
        mixture.fit(reduced(sample))
    parameters = mixture.weights_, mixture.means_, mixture.covariances_

    def encode(path: Path) -> Array:
        return vlfeat.fisher_vector(reduced(describe(path)), *parameters)

    with threadpool_limits(1):
        known, new = (np.array(list(pool.map(encode, paths))) for paths in (train, test))
    svm = OneVsRestClassifier(SVC(kernel="precomputed", C=10))
    predicted = svm.fit(known @ known.T, [path.parent.name for path in train]).predict(
        new @ known.T
    )
    score = balanced_accuracy_score([path.parent.name for path in test], predicted)
    print(json.dumps({"mean_class_accuracy": score}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
