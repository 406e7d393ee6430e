"""The pairs of images that a 3-D reconstruction should match."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
lazy from scipy.cluster.hierarchy import DisjointSet

from bovw._core.errors import require
from bovw._runtime.lock import locked
from bovw.io.identity import full_name
from bovw.io.image_set import ImageSet
from bovw.io.images import PathLike
from bovw.io.inputs import files_in, sources_in
from bovw.io.output import FileKind, check_outputs, replacing, together
from bovw.io.provenance import Provenance, read_sources
from bovw.search.building import rankings_of
from bovw.search.index import ImageIndex
from bovw.search.ranking import Ranking, best_hits
from bovw.search.results import Hit

PAIRS_FILE = FileKind("list of pairs", rb"\S+ \S+\n")

_SURPLUS, _FROM_A_BURST, _FEWEST_CHECKED = 3, 2, 40
_SAME_VIEWPOINT = 0.02  # of the longer side, by which the points of near-identical shots move


def choose_pairs(
    folder: Any, output: PathLike | None = None, top: int = 20, index: ImageIndex | None = None
) -> list[tuple[str, str]]:
    """Choose the pairs of images to match, as ``bovw pairs`` does.

    Each image gets its ``top`` likeliest partners, of which only two are from any one burst of
    near-identical shots. Further pairs join whatever those leave apart.

    Args:
        folder: The images, whose names are given from this folder.
        output: A file to write for ``colmap matches_importer --match_type pairs``, or for hloc.
        top: How many partners an image chooses.
        index: An unfitted index with other settings.
    """
    require(isinstance(top, int | np.integer) and top >= 1, f"top must be 1 or more, not {top}")
    sources = sources_in(folder)
    require(
        len(sources) == 1 and Path(sources.items[0]).is_dir(),
        "give the one folder that holds the images",
    )
    images = files_in(sources)
    names = {
        full_name(path): path.relative_to(sources.items[0]).as_posix() for path in images.items
    }
    if output is None:
        return _pairs(images, names, top, index)
    for name in names.values():
        problem = f"a list of pairs cannot hold the name '{name}'"
        require(
            not re.search(r"\s|^#", name), f"{problem}; rename it, with no spaces and no # first"
        )
    check_outputs((path := Path(output), PAIRS_FILE))
    with locked(path), together():
        # Any text can start with two words, so a record has to vouch for it.
        is_ours = not path.exists() or not path.stat().st_size or read_sources(path)
        require(is_ours, f"{path} exists and is not a bovw {PAIRS_FILE.name}; choose another name")
        Provenance(path, images.items).save()
        pairs = _pairs(images, names, top, index)
        with replacing(path, PAIRS_FILE) as temporary:
            temporary.write_bytes(os.fsencode("".join(f"{a} {b}\n" for a, b in pairs)))
    return pairs


def _pairs(
    images: ImageSet, names: dict[str, str], top: int, index: ImageIndex | None
) -> list[tuple[str, str]]:
    index = (ImageIndex(random_state=0) if index is None else clone(index)).fit(images)
    sides, paths = index.database_.shapes_[:, :2].max(axis=1), index.database_.images.names
    bursts = DisjointSet(range(len(paths)))
    partners: list[list[tuple[int, float, bool]]] = [[] for _ in paths]

    def hits_of(image: int, ranking: Ranking) -> list[Hit]:
        hits = best_hits(
            [ranking],
            max(_SURPLUS * top, _FEWEST_CHECKED),
            max(2 * top, _FEWEST_CHECKED),
            index.diffusion,
        )
        return [hit for hit in hits if hit.position != image]

    rows = index.database_.segments_[0].by_image()
    for image, hits in rankings_of(
        index.database_, rows, 0, hits_of, "Choosing pairs", index.n_jobs
    ):
        partners[image] = [(hit.position, hit.score, hit.verified) for hit in hits]
        for hit in hits:
            if _shift(hit) < _SAME_VIEWPOINT * sides[image]:
                bursts.merge(image, hit.position)

    chosen, scenes = set(), DisjointSet(range(len(paths)))
    for image, ranked in enumerate(partners):
        taken = Counter[int]()
        for other, _, is_verified in ranked:
            if taken.total() < top and taken[bursts[other]] < _FROM_A_BURST:
                taken[bursts[other]] += 1
                chosen.add(frozenset((image, other)))
                if is_verified:
                    scenes.merge(image, other)
    links = [
        (score, a, b) for a, ranked in enumerate(partners) for b, score, sure in ranked if sure
    ]
    chosen |= {frozenset(ends) for _, *ends in sorted(links, reverse=True) if scenes.merge(*ends)}
    return sorted((names[paths[a]], names[paths[b]]) for a, b in map(sorted, chosen))


def _shift(hit: Hit) -> float:
    if hit.points is None:
        return np.inf
    return float(np.quantile(np.linalg.norm(hit.points[:, 0] - hit.points[:, 1], axis=1), 0.9))
