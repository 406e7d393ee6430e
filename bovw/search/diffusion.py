"""Diffusion over the graph of verified matches (Zhou et al. 2003; Iscen et al. 2017).

A far view of a place may share nothing with the query, and much with a view between the two.
"""

import numpy as np
from scipy import sparse

from bovw._core.schema import Array

_STEPS, _MOST_SPREADING = 10, 300


def graph_of(links: Array, is_live: Array) -> sparse.csr_array:
    """The links between live images as a symmetric matrix, scaled by the roots of their degrees."""
    first, second, inliers = links[is_live[links[:, :2]].all(axis=1)].T
    graph = sparse.csr_array((inliers.astype(float), (first, second)), (len(is_live),) * 2)
    graph = graph.maximum(graph.T)
    scale = sparse.diags_array(graph.sum(axis=1).clip(1) ** -0.5)
    return sparse.csr_array(scale @ graph @ scale)


def diffuse(
    graph: sparse.csr_array, images: Array, values: Array, share: float
) -> tuple[Array, Array]:
    """The images that some values reach, and what each receives. Each step passes on ``share``.

    Only the strongest images pass anything on, so the size of the collection does not matter.
    """
    reached, received = [images[:0]], [values[:0]]
    for _ in range(_STEPS):
        strongest = np.argsort(-values, kind="stable")[:_MOST_SPREADING]
        starts = graph.indptr[images[strongest]]
        counts = np.diff(graph.indptr[images[strongest] + [[0], [1]]], axis=0)[0]
        edges = np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        passed = share * np.repeat(values[strongest], counts) * graph.data[edges]
        images, values = _summed(graph.indices[edges], passed)
        reached.append(images)
        received.append(values)
    return _summed(np.concatenate(reached), np.concatenate(received))


def _summed(images: Array, values: Array) -> tuple[Array, Array]:
    distinct, places = np.unique(images, return_inverse=True)
    return distinct, np.bincount(places, values)
