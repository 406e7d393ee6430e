"""Hierarchical clustering, agglomerative and divisive, and its dendrogram."""
