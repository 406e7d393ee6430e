"""Which photos of a collection show the same thing, and which are copies of each other."""

import copy
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from bovw._core import progress
from bovw._core.errors import UnreadableImageError
from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw.search.copies import is_copy, is_slanted, plain_share, rigid_view
from bovw.search.index import ImageIndex

_FEWEST_POINTS, _NEIGHBOURS, _FEW_FEATURES = 4, 12, 400


class Link(NamedTuple):
    """Two indexed images with matching points, and the rigid view between them if there is one."""

    first: int
    second: int
    inliers: int
    view: Array | None


def find_links(index: ImageIndex) -> list[Link]:
    """Each pair of indexed files that even a few points join."""
    paths, searcher = index.paths_, copy.copy(index)
    searcher.set_params(min_inliers=_FEWEST_POINTS, n_candidates=_NEIGHBOURS)
    links: dict[frozenset[int], Link] = {}

    def links_of(image: int) -> list[Link]:
        result = None
        if index.shapes_[image, 2] < _FEW_FEATURES:  # a full query makes more of few features
            with suppress(UnreadableImageError):
                result = searcher.search(paths[image], _NEIGHBOURS)
        found = []
        for hit in result or recall(image):
            if hit.points is not None and hit.position != image:
                view = rigid_view(hit.points, index.shapes_[[image, hit.position], :2])
                found.append(Link(image, hit.position, hit.inliers, view))
        return found

    recall = searcher.self_search(_NEIGHBOURS)
    with progress.stage("Matching photos", len(paths)) as advance, parallel.serial_blas():
        for found in parallel.imap(links_of, range(len(paths)), index.n_jobs):
            for link in found:
                rivals = link, links.get(pair := frozenset(link[:2]), link)
                links[pair] = max(rivals, key=lambda each: (each.view is not None, each.inliers))
            advance()
    return list(links.values())


def find_duplicates(index: ImageIndex, links: list[Link]) -> Array:
    """For each indexed file, the number of the best of its copies: itself, if it has none.

    The best copy is upright, and has the most pixels, then the most bytes. Of equals, it is the
    oldest, then the one with the shortest name.
    """
    paths, sets = index.paths_, DisjointSet(range(index.n_images_))
    first_of: dict[int, int] = {}
    for image, mark in enumerate(index.identities_[:, 1].tolist()):
        sets.merge(image, first_of.setdefault(mark, image) if mark else image)

    def confirm(link: Link) -> bool:
        with suppress(UnreadableImageError):  # it has gone since it was indexed
            return link.view is not None and is_copy(
                paths[link.first], paths[link.second], link.view
            )
        return False

    turned: set[int] = set()
    pending = [link for link in links if link.view is not None and not sets.connected(*link[:2])]
    with progress.stage("Comparing likely copies", len(pending)) as advance, parallel.serial_blas():
        for link, is_alike in zip(
            pending, parallel.imap(confirm, pending, index.n_jobs), strict=True
        ):
            if is_alike:
                sets.merge(link.first, link.second)
                if link.view is not None and is_slanted(link.view):
                    with suppress(UnreadableImageError):
                        turned.add(max(link[:2], key=lambda image: plain_share(paths[image])))
            advance()

    def quality(image: int) -> tuple[int, ...]:
        n_pixels, path = int(index.shapes_[image, :2].prod(dtype=np.int64)), paths[image]
        if not (path and path.exists()):
            return image not in turned, n_pixels, 0, -image
        file = path.stat()
        return (
            image not in turned,
            n_pixels,
            file.st_size,
            -int(file.st_mtime),
            -len(path.name),
            -image,
        )

    best = np.arange(len(paths))
    for copies in sets.subsets():
        best[list(copies)] = max(copies, key=quality)
    return best
