"""Clustering of any matrix of bytes, floats or packed bits."""

from bovw.cluster.codebook import Codebook
from bovw.cluster.kmeans import KMeans
from bovw.cluster.minibatch import MiniBatchKMeans
from bovw.cluster.mixture import GaussianMixture

__all__ = ["Codebook", "GaussianMixture", "KMeans", "MiniBatchKMeans"]
