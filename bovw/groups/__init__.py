"""Sorting a collection of photos into groups."""
