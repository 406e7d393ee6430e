"""The script that people write: OpenCV SIFT, mini-batch k-means, root histograms, a linear SVM."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import LinearSVC

WORDS = 1000


def describe(path: Path) -> NDArray[np.float32]:
    _, found = cv2.SIFT.create().detectAndCompute(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), None)
    return np.empty((0, 128), np.float32) if found is None else found


def read(folder: Path) -> tuple[list[NDArray[np.float32]], list[str]]:
    paths = sorted(folder.glob("*/*"))
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        return list(pool.map(describe, paths)), [path.parent.name for path in paths]


def main(data: Path) -> None:
    cv2.setNumThreads(1)
    (train, labels), (test, truth) = read(data / "train"), read(data / "test")
    words = MiniBatchKMeans(WORDS, random_state=0).fit(np.concatenate(train))

    def histogram(descriptors: NDArray[np.float32]) -> NDArray[np.float64]:
        if not len(descriptors):
            return np.zeros(WORDS)
        return np.sqrt(np.bincount(words.predict(descriptors), minlength=WORDS) / len(descriptors))

    predicted = (
        LinearSVC().fit(list(map(histogram, train)), labels).predict(list(map(histogram, test)))
    )
    print(json.dumps({"mean_class_accuracy": balanced_accuracy_score(truth, predicted)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
