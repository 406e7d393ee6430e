"""A collection in order: its groups, and its sets of near-duplicates."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from bovw._core.schema import Array
from bovw.cluster.base import by_size
from bovw.cluster.points import group_sums
from bovw.io.identity import full_name
from bovw.io.image_set import ImageSet
from bovw.search.duplicates import find_duplicates, find_links
from bovw.search.groups import find_groups, looks_of
from bovw.search.index import ImageIndex


class Organization(NamedTuple):
    """Photos are known by their positions in ``paths``."""

    paths: list[Path]
    labels: Array  # each photo's group; the largest is 0
    best_copies: Array  # the best of each photo's copies
    groups: list[list[int]]  # the most typical photo first
    duplicates: list[list[int]]  # the best copy first


def organize(images: ImageSet, count: int | None, seed: int, n_jobs: int | None) -> Organization:
    """Copies of a photo count once, and share its group."""
    index = ImageIndex(random_state=seed, n_jobs=n_jobs).fit(images)
    spelling = {full_name(path): Path(path) for path in images.items}
    paths, links = [spelling[str(path)] for path in index.paths_], find_links(index)
    best_copies = find_duplicates(index, links)
    distinct, owners = np.unique(best_copies, return_inverse=True)
    readable = images.of_items([paths[image] for image in distinct])
    known = looks_of(readable, seed, n_jobs)
    looks = np.zeros((len(distinct), known.shape[1]))  # a photo may have gone in the meantime
    looks[readable.kept] = known
    pairs = [(owners[a], owners[b]) for a, b, inliers, _ in links if inliers >= index.min_inliers]
    found = find_groups(looks, [(a, b) for a, b in pairs if a != b], count, seed, n_jobs)

    labels = by_size(found[owners])[0]
    typicality = np.einsum("ij,ij->i", looks, group_sums(looks, found, found.max() + 1)[found])
    is_copy = best_copies != np.arange(len(paths))
    groups: list[list[int]] = [[] for _ in range(labels.max() + 1)]
    copies: dict[int, list[int]] = {}
    for image in np.lexsort((is_copy, owners, -typicality[owners])).tolist():
        groups[labels[image]].append(image)
        copies.setdefault(best_copies[image], []).append(image)
    duplicates = sorted(members for members in copies.values() if len(members) > 1)
    return Organization(paths, labels, best_copies, groups, duplicates)
