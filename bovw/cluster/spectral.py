"""Clustering by which rows are joined through their neighbours."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import LinearOperator, eigsh, splu
lazy from sklearn.manifold import spectral_embedding
lazy from sklearn.neighbors import kneighbors_graph

from bovw._core import progress
from bovw._core.errors import require
from bovw._core.estimator import estimator, generator, keyword
from bovw._core.registry import register
from bovw._core.schema import Array, Count, Seed
from bovw._runtime import parallel
from bovw._runtime.silence import ignoring
from bovw.cluster.any_distance import DistanceClusterer
from bovw.cluster.base import check_count
from bovw.cluster.kmeans import KMeans
from bovw.cluster.points import unit

MAX_ROWS = 200_000

_FACTORED_ROWS, _FACTORED_COLUMNS = 2000, 3  # past both, factors of the graph fill up
# A graph in pieces is expected, and rough eigenvectors serve k-means as well as exact ones.
_SOLVER_WARNINGS = "Graph is not fully|Exited |Failed at |eigh failed|The problem size"
_SHIFT = 1e-5  # which makes the Laplacian invertible


@register("spectral", "clusterer")
@estimator
class SpectralClustering(DistanceClusterer):
    """K-means on the leading eigenvectors of the graph of nearest neighbours.

    It also takes the arguments of :class:`DistanceClusterer`.

    Args:
        n_neighbors: How many of its nearest rows each row is joined to; in small data, fewer.
        random_state: The seed.
    """

    n_neighbors: Count = keyword(10)
    random_state: Seed = keyword(None)

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Cluster the rows of ``X``."""
        with progress.stage("Embedding the graph of neighbours"):
            graph = self.graph(X)
            check_count(graph.shape[0], self.n_clusters)
            embedding = self.embed(graph, self.n_clusters)
        self.labels_ = self.divide(embedding, self.n_clusters)
        return self

    def graph(self, X: ArrayLike) -> sparse.csr_array:
        """1 between rows that are each other's neighbours, and a half where only one is."""
        self.check_settings()
        distance, rows = self._measured(self._table(X, reset=True))
        require(len(rows) > 1, "n_samples=1 row has no neighbours; give two or more")
        require(len(rows) <= MAX_ROWS, f"{len(rows):,} rows are over {MAX_ROWS:,}; use KMeans")
        metric: str = "euclidean" if distance.metric == "cosine" else distance.metric
        if metric in ("hamming", "gower", "precomputed"):
            self._check_pairs(len(rows))
            rows, metric = distance.among(rows, np.float32), "precomputed"
        else:
            rows = rows - np.median(rows, axis=0)  # scikit-learn's products cancel far from 0
        count = min(self.n_neighbors, max(2, len(rows) // (2 * self.n_clusters)), len(rows) - 1)
        n_jobs = parallel.worker_count(self.n_jobs)
        links = sparse.csr_array(
            kneighbors_graph(rows, count, metric=metric, p=self.p, n_jobs=n_jobs)
        )
        return (links + links.T) / 2

    def embed(self, graph: sparse.csr_array, count: int) -> Array:
        """The first ``count`` eigenvectors, a column each."""
        n_rows, (n_pieces, pieces) = graph.shape[0], connected_components(graph)
        if n_pieces >= count:  # the eigenvectors are then the pieces; take the largest first
            largest = np.argsort(-np.bincount(pieces), kind="stable")[:count]
            return (pieces[:, None] == largest).astype(np.float64)
        rng = generator(self.random_state)
        is_thin = n_rows <= _FACTORED_ROWS or self.n_features_in_ <= _FACTORED_COLUMNS
        if is_thin and count < n_rows:
            return _factored_embedding(graph, count, rng)
        graph, seed = sparse.csr_array(graph), int(rng.integers(2**32))
        graph.indices, graph.indptr = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
        options = {"eigen_solver": "lobpcg", "random_state": seed, "drop_first": False}
        with ignoring(Warning, _SOLVER_WARNINGS), parallel.serial_blas():
            return spectral_embedding(graph, n_components=count, **options)

    def eigenvalues(self, X: ArrayLike, count: int) -> Array:
        """The lowest ``count`` of the graph's normalised Laplacian: near 0 for each loose piece."""
        vectors = self.embed(graph := self.graph(X), count)
        kept = np.einsum("ij,ij->j", vectors, graph @ vectors) / (graph.sum(axis=1) @ vectors**2)
        return np.sort(np.maximum(1 - kept, 0))

    def divide(self, embedding: Array, count: int) -> Array:
        """Labels from the first ``count`` columns of an embedding."""
        method = KMeans(count, n_init=3, random_state=self.random_state, n_jobs=self.n_jobs)
        return method.fit_predict(unit(embedding[:, :count]))


def _factored_embedding(graph: sparse.csr_array, count: int, rng: np.random.Generator) -> Array:
    """Lanczos's method on the inverse of the normalised Laplacian.

    Factors that keep its symmetry fill up far less than the general ones that scikit-learn takes.
    """
    matrix, roots = laplacian(graph, normed=True, return_diag=True)
    shifted = sparse.csc_array(matrix + _SHIFT * sparse.eye_array(len(roots)))
    with parallel.serial_blas():
        factors = splu(shifted, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        inverse = LinearOperator(shifted.shape, factors.solve, dtype=np.float64)
        vectors = eigsh(inverse, count, which="LA", tol=1e-8, rng=rng)[1]
    return vectors[:, ::-1] / roots[:, None]
