"""Model files, their versions and their migrations."""
