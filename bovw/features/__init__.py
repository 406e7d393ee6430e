"""Local descriptors from pixels."""
