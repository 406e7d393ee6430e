"""The one place that starts threads.

Workers are threads: kernels and image decoders release the GIL. The pool is the standard
library's, because joblib polls for results every 10 ms, longer than most k-means iterations.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache

import joblib
from threadpoolctl import ThreadpoolController

_QUEUED_PER_WORKER = 4
_this_thread = threading.local()


def worker_count(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``: None or -1 is every core, -2 all but one. Workers do not nest."""
    if getattr(_this_thread, "is_worker", False):
        return 1
    if n_jobs is None or n_jobs < 0:
        return max(1, _available_cores() + 1 + (n_jobs or -1))
    return n_jobs


def imap[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Generator[Result]:
    """Yield ``function(item)`` in order, holding only a few results at a time."""
    workers = worker_count(n_jobs)
    if workers == 1:
        yield from map(function, items)
        return
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(_pool(workers).submit(function, item))
            if len(pending) >= workers * _QUEUED_PER_WORKER:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        # No waiting: the garbage collector may run this on the very worker it would wait for.
        for future in pending:
            future.cancel()


def map_all[Item, Result](
    function: Callable[[Item], Result], items: list[Item], n_jobs: int | None
) -> list[Result]:
    """``function`` of every item, now. A single item stays on this thread."""
    return list(imap(function, items, n_jobs if len(items) > 1 else 1))


@contextmanager
def as_worker() -> Iterator[None]:
    """Treat this thread, which belongs to some other pool, as a worker: it starts none."""
    before, _this_thread.is_worker = getattr(_this_thread, "is_worker", False), True
    try:
        yield
    finally:
        _this_thread.is_worker = before


def spans(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into slices of ``size``."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def serial_blas() -> AbstractContextManager[object]:
    """Hold BLAS to one thread, which keeps to the CPU quota and fixes the order of its sums."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _available_cores() -> int:
    # joblib's processes, as under GridSearchCV, announce their share of the cores this way.
    share = os.environ.get("OMP_NUM_THREADS", "")
    cores = joblib.cpu_count()
    return min(cores, int(share)) if share.isdecimal() and int(share) else cores


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, "bovw", setattr, (_this_thread, "is_worker", True))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork
