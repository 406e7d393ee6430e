"""Dense SIFT on one core, beside VLFeat."""

from pathlib import Path

import numpy as np

import bovw
from benchmarks.harness import Row, Tables, best_time
from benchmarks.peers import vlfeat
from bovw._core.schema import Array


def run(data: Path) -> Tables:
    greys = [
        bovw.read_image(path)[..., 0].copy()
        for path in bovw.list_images(data / "scene15/train")[::30]
    ]
    yield "Dense SIFT, step 4, on 50 Scene-15 images", [_compare(greys, size) for size in (4, 6, 8)]


def _compare(greys: list[Array], size: int) -> Row:
    extractor = bovw.DenseSIFT(4, (size,), root=False)
    cosines = []
    for grey in greys:
        ours, (theirs, positions) = extractor.extract(grey), vlfeat.dense_sift(grey, 4, size)
        row_at = {tuple(position): row for row, position in enumerate(positions.tolist())}
        theirs = theirs[[row_at[tuple(position)] for position in ours.keypoints[:, :2].tolist()]]
        lengths = np.linalg.norm(theirs, axis=1) * np.linalg.norm(ours.descriptors, axis=1)
        cosines.append((theirs * ours.descriptors).sum(axis=1) / np.maximum(lengths, 1e-9))
    own, _ = best_time(lambda: sum(len(extractor.extract(grey)) for grey in greys), 7)
    peer, _ = best_time(lambda: sum(len(vlfeat.dense_sift(grey, 4, size)) for grey in greys), 7)
    return {
        "Bin size": str(size),
        "bovw, ms": f"{own / len(greys) * 1e3:.2f}",
        "VLFeat, ms": f"{peer / len(greys) * 1e3:.2f}",
        "Ratio": f"{peer / own:.1f}",
        "Median cosine": f"{np.median(np.concatenate(cosines)):.4f}",
    }
