"""Running on a Dask cluster what would otherwise run on this machine's threads."""

import logging
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any
from uuid import uuid4
lazy from concurrent.futures import CancelledError

lazy from distributed import KilledWorker, WorkerPlugin, get_worker

from bovw._core.errors import BovwError, ResourceError, require
from bovw._runtime import parallel

_CONNECT_SECONDS, _WORKER_SECONDS = 10, 30
_BATCH, _BATCHES_PER_THREAD = 16, 4

_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Run the enclosed extraction, encoding, indexing, segmenting and k-means on a Dask cluster.

    With None, they run on this machine.
    """
    with _connection(address) as connected, _client.set(connected):
        yield


def client() -> Any:
    """The Dask client in use, or None."""
    return _client.get()


def workers() -> list[str]:
    """The address of each worker, once for each of its threads."""
    return [name for name, count in sorted(client().nthreads().items()) for _ in range(count)]


def submit(
    function: Callable[..., Any], *arguments: Any, near: str | None = None, on: Any = None
) -> Any:
    """A future of ``function(*arguments)``, on the worker ``near`` for as long as that lives."""
    place = {"workers": [near], "allow_other_workers": True} if near else {}
    with _sending():
        key = f"bovw-{function.__name__.strip('_')}-{uuid4().hex}"
        return (on or client()).submit(_as_worker, function, *arguments, key=key, **place)


def imap[Item, Result](
    connected: Any, function: Callable[[Item], Result], items: Sequence[Item]
) -> Generator[Result]:
    """Like `parallel.imap`. The function, with all that it holds, goes to each worker once."""

    class Delivery(WorkerPlugin):  # workers that join later get it too
        def __init__(self) -> None:
            self.function = function

    name, threads = f"bovw-{uuid4().hex}", max(1, sum(connected.nthreads().values()))
    size = max(1, min(_BATCH, len(items) // (threads * _BATCHES_PER_THREAD)))
    pending: deque[Any] = deque()
    with _sending():
        connected.register_plugin(Delivery(), name)
    try:
        for part in parallel.spans(len(items), size):
            pending.append(submit(_images, name, list(items[part]), on=connected))
            if len(pending) >= threads * _BATCHES_PER_THREAD:
                yield from result(pending.popleft())
        while pending:
            yield from result(pending.popleft())
    finally:
        with suppress(Exception):  # the scheduler may be why this is ending
            if connected.status == "running":
                connected.cancel(list(pending))
                connected.unregister_worker_plugin(name)


def result(future: Any) -> Any:
    """Wait for a future. Dask reruns the work of a worker that dies."""
    try:
        while True:
            with suppress(TimeoutError):
                return future.result(_WORKER_SECONDS)
            future.client.wait_for_workers(1, _WORKER_SECONDS)
    except (CancelledError, KilledWorker, OSError) as error:
        problem = f"the Dask cluster lost its scheduler or workers ({type(error).__name__})"
        raise ResourceError(f"{problem}; mend it, and run again to resume") from error


def _as_worker[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    with parallel.as_worker():
        return function(*arguments)


def _images(name: str, items: list[Any]) -> list[Any]:
    return list(map(get_worker().plugins[name].function, items))


@contextmanager
def _sending() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # scattered data could be lost
        yield


@contextmanager
def _connection(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        import distributed
    except ImportError:
        raise BovwError("a scheduler needs bovw's 'dask' extra: pip install distributed") from None
    try:
        connected = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except TypeError as error:  # which is how Dask asks for the certificates of a tls:// address
        raise BovwError(f"cannot connect to {address}: {error}") from error
    except (OSError, ValueError) as error:
        raise ResourceError(f"no Dask scheduler answers at {address}; check the address") from error
    with _without_dasks_log(), connected:
        try:
            connected.wait_for_workers(1, _WORKER_SECONDS)
        except TimeoutError:
            raise ResourceError(f"the scheduler at {address} has no workers; start some") from None
        _check_versions(connected)
        yield connected


@contextmanager
def _without_dasks_log() -> Iterator[None]:
    """The client logs tracebacks for failures that are then raised."""
    log = logging.getLogger("distributed.client")
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        log.setLevel(level)


def _check_versions(connected: Any) -> None:
    def versions() -> str:  # nested, so that it travels whole, even to a worker without bovw
        try:
            import cv2

            import bovw
        except ImportError:
            return "no bovw"
        return f"bovw {bovw.__version__} with OpenCV {cv2.__version__}"

    ours = versions()
    for worker, theirs in connected.run(versions).items():
        require(theirs == ours, f"worker {worker} has {theirs}, not {ours}; install the same there")
