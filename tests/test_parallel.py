import os
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from threadpoolctl import OpenBLASController, threadpool_info, threadpool_limits

from bovw import cluster
from bovw._runtime import parallel
from bovw._runtime.executor import Executor
from bovw._runtime.silence import ignoring


def test_results_keep_their_order_and_workers_do_not_nest():
    def work(number):
        return number, parallel.worker_count(4)

    assert list(parallel.imap(work, range(50), 3)) == [(number, 1) for number in range(50)]


def test_a_worker_can_discard_the_stream_that_it_works_for():
    is_suspended, is_closed = threading.Event(), threading.Event()

    def work(number):
        if number == 1 and is_suspended.wait(30):
            results.close()  # as the garbage collector may
            is_closed.set()

    results = parallel.imap(work, range(2), 2)
    next(results)
    is_suspended.set()
    assert is_closed.wait(30)


def _blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.fixture
def three_threads():
    before, limits = cv2.getNumThreads(), threadpool_limits(3, "blas")
    OpenBLASController.clear_controlling_thread()  # as if they had started with three
    cv2.setNumThreads(3)
    yield
    with limits:  # which restores them as it ends
        cv2.setNumThreads(before)


@pytest.mark.usefixtures("three_threads")
@pytest.mark.parametrize(
    ("serial", "threads"),
    [
        (parallel.serial_blas, _blas_threads),
        (parallel.serial_opencv, lambda: {cv2.getNumThreads()}),
    ],
    ids=["blas", "opencv"],
)
@pytest.mark.parametrize("leaving", [(0, 1), (1, 0)])
def test_the_last_of_two_threads_gives_a_library_its_threads_back(serial, threads, leaving):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        calls = [(one, serial()), (other, serial())]
        for thread, hold in calls:
            thread.submit(hold.__enter__).result()
        seen = [threads()]
        for thread, hold in (calls[i] for i in leaving):
            thread.submit(hold.__exit__, None, None, None).result()
            seen.append(threads())
        with threadpool_limits(2, "blas"):  # neither thread still claims OpenBLAS
            assert _blas_threads() == {2}
    assert seen == [{1}, {1}, {3}]


_LOADED_LATER = """
import numpy, sys, threadpoolctl
from bovw._runtime import parallel
def threads(): return {each["num_threads"] for each in threadpoolctl.threadpool_info()}
with parallel.serial_blas():
    import scipy.linalg
    with parallel.serial_blas():
        print(threads(), "cv2" in sys.modules)
print(threads())
"""


@pytest.mark.skipif(os.process_cpu_count() < 2, reason="one core")
def test_a_blas_that_is_loaded_later_is_held_too():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    said = subprocess.check_output([sys.executable, "-c", _LOADED_LATER], env=environment)
    assert said.split() == [b"{1}", b"False", b"{2}"]


def test_overlapping_silences_leave_the_filters_as_they_were():
    before = list(warnings.filters)
    first, second = ignoring(UserWarning, "a"), ignoring(UserWarning, "a")
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    warnings.warn("a warning that would fail this test", stacklevel=1)
    with pytest.raises(UserWarning, match="but"):
        warnings.warn("but not another", stacklevel=1)
    second.__exit__(None, None, None)
    assert warnings.filters == before


def test_clustering_leaves_the_warning_filters_alone(monkeypatch):
    """Its workers would otherwise race for them."""
    rows = np.random.default_rng(0).integers(0, 2, (200, 2)).astype(float)
    cluster.choose_n_clusters(rows, max_clusters=6)  # compiling does use them
    monkeypatch.setattr(warnings, "catch_warnings", None)
    choice = cluster.choose_n_clusters(rows, cluster.KMeans(n_jobs=2), max_clusters=6)
    monkeypatch.undo()
    assert choice.n_clusters == 4


@pytest.mark.usefixtures("three_threads")
def test_a_pass_that_is_left_unfinished_holds_nothing():
    def threads(_=None):
        return [(cv2.getNumThreads(), _blas_threads())]

    results = Executor().map(threads, range(5), "Counting", 1)
    assert [next(results), *threads()] == [(1, {1}), (3, {3})]
