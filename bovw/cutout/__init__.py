"""Lifting an object out of a photo."""
