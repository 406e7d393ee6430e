"""Long work announces its stages here. Nothing shows unless someone listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

type Advance = Callable[[], None]
type Listener = Callable[[str, int | None], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the stages of the enclosed work to ``listener(description, total)``."""
    with _listener.set(listener):
        yield


def silenced() -> AbstractContextManager[None]:
    """Hide the stages of the enclosed work, which is one step of a larger stage."""
    return listening(lambda *_: nullcontext(lambda: None))


def stage(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Enclose a stage of ``total`` steps. Call the value it gives after each step."""
    listener = _listener.get()
    return listener(description, total) if listener else nullcontext(lambda: None)
