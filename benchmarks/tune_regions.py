"""Choose the constants of bovw/segment/tree.py, on the training photos of BSDS500 alone.

python -m benchmarks.tune_regions DATA
"""

import sys
from pathlib import Path

import cma
import cv2
import numpy as np

import bovw
from benchmarks import bsds
from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw.cluster.points import group_sums
from bovw.segment import tree
from bovw.segment._merge import N_EXPONENTS
from bovw.segment.base import Photo

_GENERATIONS = 30
_STEP_PRICE = 1e-3  # keeps the search near its start, for 100 photos are few


class Case:
    """A photo's graph, and how its superpixels overlap each human segmentation."""

    def __init__(self, photo: Array, truths: list[Array]) -> None:
        _, patches, self.graph = bovw.RegionSegmenter().describe(Photo.of(photo))
        full = cv2.resize(patches, photo.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        tables = [bsds.overlaps(full, truth) for truth in truths]
        self._table, self._splits = np.hstack(tables), np.cumsum([t.shape[1] for t in tables])[:-1]

    def tables(self, grown: tree.Tree, level: float) -> list[Array]:
        regions = grown.cut(grown.joins_below(level))
        return np.hsplit(group_sums(self._table, regions, regions.max() + 1), self._splits)


def merit(cases: list[Case], trees: list[tree.Tree], level: float) -> float:
    pairs = zip(cases, trees, strict=True)
    covering, rand, variation = bsds.pooled([case.tables(grown, level) for case, grown in pairs])
    return covering + 3 * rand - 0.15 * variation


def parameters_at(steps: Array) -> Array:
    start = np.array(list(tree.PARAMETERS.values()))
    parameters = start * np.exp(steps)
    parameters[:N_EXPONENTS] = start[:N_EXPONENTS] + 0.1 * steps[:N_EXPONENTS]
    return parameters


def main(data: Path) -> None:
    cases = [Case(photo, truths) for photo, truths in bsds.load(data, "train")]

    def loss(steps: Array) -> float:
        trees = parallel.map_all(
            lambda c: tree.greedy_tree(c.graph, parameters_at(steps)), cases, None
        )
        level = np.median([grown.heights[-10] for grown in trees])
        return _STEP_PRICE * (steps**2).sum() - merit(cases, trees, level)

    options = {"seed": 1, "popsize": 16, "verbose": -9}
    search = cma.CMAEvolutionStrategy(np.zeros(len(tree.PARAMETERS)), 0.4, options)
    search.optimize(loss, iterations=_GENERATIONS)
    tree.PARAMETERS.update(
        zip(tree.PARAMETERS, parameters_at(search.mean).round(3).tolist(), strict=True)
    )
    print("PARAMETERS =", tree.PARAMETERS)
    trees = [tree.grow_tree(case.graph, np.random.default_rng(0)) for case in cases]
    print(
        f"DEFAULT_LEVEL = {max(np.arange(1, 5, 0.05), key=lambda at: merit(cases, trees, at)):.2f}"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
