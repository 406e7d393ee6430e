"""Clustering of any matrix. Each name is imported on first use."""

lazy from bovw.cluster.distances import pairwise_distances
lazy from bovw.cluster.hierarchy.agglomerative import AgglomerativeClustering
lazy from bovw.cluster.hierarchy.dendrogram import Dendrogram
lazy from bovw.cluster.hierarchy.divisive import HierarchicalKMeans
lazy from bovw.cluster.kmeans import KMeans
lazy from bovw.cluster.kmeans.minibatch import MiniBatchKMeans
lazy from bovw.cluster.medoids import KMedoids
lazy from bovw.cluster.mixture import GaussianMixture
lazy from bovw.cluster.spectral import SpectralClustering
lazy from bovw.cluster.validation.scores import Scores, score_clusters
lazy from bovw.cluster.validation.selection import choose_n_clusters
lazy from bovw.neighbors.codebook import Codebook

__all__ = [
    "AgglomerativeClustering",
    "Codebook",
    "Dendrogram",
    "GaussianMixture",
    "HierarchicalKMeans",
    "KMeans",
    "KMedoids",
    "MiniBatchKMeans",
    "Scores",
    "SpectralClustering",
    "choose_n_clusters",
    "pairwise_distances",
    "score_clusters",
]
