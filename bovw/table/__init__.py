"""Clustering tables as people have them. `clusterer` is the entry."""
