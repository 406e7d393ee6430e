"""Hiding a library's warning without disturbing the filters of the program that calls us."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


@contextmanager
def ignoring(category: type[Warning], message: str = "") -> Iterator[None]:
    """Add one filter, and then take that one away. It holds for all threads, so keep it narrow.

    ``catch_warnings`` puts back the filters that it found, which may be another thread's.
    """
    entry = "ignore", re.compile(message), category, None, 0
    filters: Any = warnings.filters
    filters.insert(0, entry)
    try:
        yield
    finally:
        now: Any = warnings.filters  # catch_warnings may have made a copy
        for each in [filters] if now is filters else [filters, now]:
            with suppress(ValueError):
                each.remove(entry)
