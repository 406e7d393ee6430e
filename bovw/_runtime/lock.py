"""One writer at a time for an output, across threads and processes."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

lazy import filelock

from bovw._core import progress
from bovw._core.errors import ResourceError

_POLL_SECONDS = 0.05


def beside(output: Path, suffix: str, *, is_folder: bool = False) -> Path:
    """A hidden file that belongs to an output: beside a file, or inside a folder."""
    place = Path(os.path.realpath(output))
    name = "" if is_folder else place.name.casefold()  # one file, on Windows and macOS
    tag = hashlib.sha256(os.fsencode(name)).hexdigest()[:20]
    return (place if is_folder else place.parent) / f".bovw-{tag}{suffix}"


@contextmanager
def locked(output: Path, *, is_folder: bool = False) -> Iterator[None]:
    """Wait until no one else writes ``output``. The thread that holds it may enter again.

    The lock leaves nothing behind: no file, nor a folder that was made only to hold it.
    """
    path = beside(output, ".lock", is_folder=is_folder)
    lock = filelock.FileLock(path, is_singleton=True)
    with ExitStack() as held:

        def acquire() -> bool:
            """Each try makes the folders anew, as the last holder may have removed them."""
            for folder in reversed([each for each in path.parents if not each.exists()]):
                folder.mkdir(exist_ok=True)
                held.callback(_attempt, folder.rmdir)
            try:
                lock.acquire(0)
            except OSError as error:
                if isinstance(error, filelock.Timeout) or not path.parent.exists():
                    return False
                raise
            return True

        try:
            if not acquire():
                with progress.stage("Waiting for another run with the same output"):
                    while not acquire():
                        time.sleep(_POLL_SECONDS)
        except OSError as error:
            raise ResourceError(f"cannot write {output}: {error.strerror or error}") from error
        try:
            yield
        finally:
            if lock.lock_counter == 1:
                _attempt(path.unlink)
            lock.release()


def _attempt(action: Callable[[], object]) -> None:
    with suppress(OSError):
        action()
