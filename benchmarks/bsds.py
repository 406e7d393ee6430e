"""BSDS500's photos, its people's segmentations, and its three scores."""

from pathlib import Path

import numpy as np
from scipy import sparse, special
from scipy.io import loadmat

import bovw
from bovw._core.schema import Array


def load(data: Path, part: str) -> list[tuple[Array, list[Array]]]:
    """Each photo with its human segmentations."""
    root = data / "bsds500"

    def truths(name: str) -> list[Array]:
        entries = loadmat(root / "groundTruth" / part / f"{name}.mat")["groundTruth"][0]
        return [entry["Segmentation"][0, 0] for entry in entries]

    return [(bovw.read_image(p), truths(p.stem)) for p in bovw.list_images(root / "images" / part)]


def overlaps(labels: Array, truth: Array) -> Array:
    """The share of the pixels in each pair of a label and a true segment."""
    shares = np.full(labels.size, 1 / labels.size)
    return sparse.coo_array((shares, (labels.ravel(), truth.ravel()))).toarray()


def agreement(table: Array) -> tuple[float, float, float]:
    """The covering of the true segments, the Rand index, and the variation of information."""
    ours, theirs = table.sum(axis=1, keepdims=True), table.sum(axis=0)
    best_match = (table / np.maximum(ours + theirs - table, 1e-12)).max(axis=0)
    rand = 1 - (ours**2).sum() - (theirs**2).sum() + 2 * (table**2).sum()
    nats = 2 * special.entr(table).sum() - special.entr(ours).sum() - special.entr(theirs).sum()
    return (best_match * theirs).sum(), rand, nats / np.log(2)


def pooled(tables: list[list[Array]]) -> tuple[float, float, float]:
    """Covering over all segmentations, and the other two over photos, as the benchmark does."""
    scores = [np.array([agreement(table) for table in photo]) for photo in tables]
    _, rand, variation = np.mean([photo.mean(axis=0) for photo in scores], axis=0)
    return np.concatenate(scores)[:, 0].mean(), rand, variation
