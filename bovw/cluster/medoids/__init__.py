"""K-medoids."""

lazy from bovw.cluster.medoids.estimator import KMedoids

__all__ = ["KMedoids"]
