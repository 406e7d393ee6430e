"""The one place that starts threads, or limits those of other libraries.

Workers are threads: kernels and image decoders release the GIL. The pool is the standard
library's, because joblib polls for results every 10 ms, longer than most k-means iterations.
"""

import os
import threading
from collections import Counter, deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache

import joblib
from threadpoolctl import LibController, get_cached_controller
lazy import cv2

_QUEUED_PER_WORKER = 4
_this_thread = threading.local()
_holding = threading.RLock()  # the garbage collector may end a hold in the middle of another
_holders: Counter[Hashable] = Counter()
_threads_before: dict[Hashable, int] = {}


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


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, which keeps to the CPU quota and fixes the order of its sums."""
    with ExitStack() as stack:
        for library in get_cached_controller().lib_controllers:  # those loaded by now
            if library.user_api == "blas":
                stack.enter_context(_blas_limit(library))
        yield


def serial_opencv() -> AbstractContextManager[None]:
    """Hold OpenCV to one thread."""
    return _held_to_one("opencv", cv2.getNumThreads, cv2.setNumThreads)


@contextmanager
def _held_to_one(
    key: Hashable, get_threads: Callable[[], int], set_threads: Callable[[int], object]
) -> Iterator[None]:
    """The first holder notes a library's threads, and the last, whoever it is, gives them back."""
    with _holding:
        _holders[key] += 1
        if _holders[key] == 1:
            _threads_before[key] = get_threads()
            set_threads(1)
    try:
        yield
    finally:
        with _holding:
            _holders[key] -= 1
            if not _holders[key]:
                del _holders[key]
                set_threads(_threads_before.pop(key))


def _blas_limit(library: LibController) -> AbstractContextManager[None]:
    def set_threads(count: int) -> None:
        # OpenBLAS obeys only the thread that last set it, until that thread leaves a limit.
        with get_cached_controller().select(user_api=[]).limit():
            library.set_num_threads(count)

    layer = getattr(library, "threading_layer", None)
    is_per_thread = library.internal_api == "mkl" or layer == "openmp"
    key = library.filepath, threading.get_ident() if is_per_thread else None
    return _held_to_one(key, library.get_num_threads, set_threads)


@cache
def _available_cores() -> int:
    # joblib's processes, as under GridSearchCV, announce their share of the cores this way.
    share = os.environ.get("OMP_NUM_THREADS", "")
    cores = joblib.cpu_count()
    return min(cores, int(share)) if share.isdecimal() and int(share) else cores


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, "bovw", setattr, (_this_thread, "is_worker", True))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork
    os.register_at_fork(
        before=_holding.acquire, after_in_parent=_holding.release, after_in_child=_holding.release
    )
