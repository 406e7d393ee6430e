"""K-means: its seeding, its iterations, and its mini-batch and distributed forms."""

lazy from bovw.cluster.kmeans.estimator import KMeans

__all__ = ["KMeans"]
