"""Gaussian mixtures, with diagonal or full covariances."""

lazy from bovw.cluster.mixture.estimator import GaussianMixture

__all__ = ["GaussianMixture"]
