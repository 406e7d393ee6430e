"""Grouping photos by how they look, and by the objects that they share."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import sparse
lazy from sklearn.decomposition import PCA

from bovw._core import progress
from bovw._core.errors import BovwWarning, require
from bovw._core.schema import Array
from bovw._runtime import parallel, remote
from bovw.cluster.kmeans.small import few_centres
from bovw.cluster.points import unit
from bovw.cluster.spectral import SpectralClustering
from bovw.encode.pooled import Pooled
from bovw.encode.vectorizer import ImageVectorizer
from bovw.encode.vlad import VLAD
from bovw.features.color import DenseColor
from bovw.features.dense_sift import DenseSIFT
from bovw.features.learned import Learned
from bovw.io.image_set import ImageSet
from bovw.neighbors.codebook import Codebook

_COLOR_WEIGHT, _COMPONENTS = 0.8, 64
_NEIGHBOURS, _MOST_GROUPS = 6, 64
_STARTS, _FINALISTS = 3, 12  # every number of groups is tried roughly, the best with care
_RESOLUTION = 1.5  # plain modularity, at 1, joins small groups that have little in common
_SHARED_OBJECT = 2.0  # the weight of a verified match, where a mutual neighbour has 1


def global_descriptors(
    images: ImageSet, network: Learned | None, seed: int, n_jobs: int | None
) -> Array:
    """A short unit vector for each readable image: of texture and colour, or the network's."""
    with warnings.catch_warnings(action="ignore", category=BovwWarning):
        if network:
            pooled = Pooled(1, pyramid=(1,), sample_size=100)
            vectors = ImageVectorizer(network, pooled, 512, seed, n_jobs).fit_transform(images)
        else:
            texture = DenseSIFT("auto", bin_sizes=(4, 8), grid_points=900)
            extractors = texture, DenseColor("auto", grid_points=500)
            encoder = VLAD(32, pca=32, sample_size=30_000)
            vectors = ImageVectorizer(extractors, encoder, 256, seed, n_jobs).fit_transform(images)
            vectors[:, vectors.shape[1] // 2 :] *= _COLOR_WEIGHT
    if len(vectors) < 3 or not np.ptp(vectors, axis=0).any():
        return vectors[:, :_COMPONENTS]
    analysis = PCA(min(_COMPONENTS, len(vectors) - 1), copy=False, random_state=seed)
    with parallel.serial_blas():
        return unit(analysis.fit_transform(vectors))


def find_groups(
    vectors: Array,
    pairs: Sequence[tuple[int, int]],
    count: int | None,
    seed: int,
    n_jobs: int | None,
) -> Array:
    """A group for each photo. With no ``count``, the one that divides the graph most cleanly.

    ``pairs`` are known to show the same object.
    """
    n_photos = len(vectors)
    require((count or 1) <= n_photos, f"{n_photos} different photos cannot form {count} groups")
    if count == n_photos:
        return np.arange(n_photos)
    if count == 1 or (count is None and n_photos < 4):
        return np.zeros(n_photos, int)
    n_neighbors = int(np.clip(np.sqrt(n_photos) / 1.5, 1, _NEIGHBOURS))
    method = SpectralClustering(2, n_neighbors=n_neighbors, random_state=seed, n_jobs=n_jobs)
    ends = tuple(np.array(pairs, int).reshape(-1, 2).T)
    shared = sparse.csr_array((np.ones(len(pairs)), ends), (n_photos, n_photos))
    most = count or min(_MOST_GROUPS, n_photos // 2)
    with progress.stage("Grouping photos"), progress.silenced(), remote.on_cluster(None):
        graph = method.graph(vectors) + _SHARED_OBJECT * (shared + shared.T).sign()
        embedding, links = method.embed(graph, most), graph.tocoo()

        def roughly(size: int) -> Array:
            rows = unit(embedding[:, :size])
            centres = few_centres(rows, size, np.random.default_rng(seed), n_starts=_STARTS)[0]
            return Codebook(centres).nearest(rows)[0][:, 0]

        sizes = list(range(count or 2, most + 1))
        if len(sizes) > _FINALISTS:
            scores = [_modularity(links, each) for each in parallel.imap(roughly, sizes, n_jobs)]
            sizes = [sizes[i] for i in np.argsort(np.negative(scores))[:_FINALISTS]]
        with warnings.catch_warnings(action="ignore", category=BovwWarning):
            options = [method.divide(embedding, size) for size in sizes]
    return max(options, key=lambda labels: _modularity(links, labels))


def _modularity(graph: sparse.coo_array, labels: Array) -> float:
    """The share of the links that lie within groups, less the share that chance would put there."""
    within = graph.data[labels[graph.row] == labels[graph.col]].sum() / graph.data.sum()
    shares = np.bincount(labels[graph.row], graph.data) / graph.data.sum()
    return float(within - _RESOLUTION * shares @ shares)
