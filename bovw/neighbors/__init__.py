"""Nearest-centre search: exact over all the centres, or approximate by groups or down a tree."""
