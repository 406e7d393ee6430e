"""A list of images that work is mapped over, and what happens to those that cannot be read."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bovw._core import progress
from bovw._core.errors import BovwError, UnreadableImageError, require
from bovw._core.schema import Array
from bovw._runtime import parallel, remote, resume
from bovw.io.folders import list_images
from bovw.io.identity import fingerprint, is_path, stamp


class ImageSet:
    """Images in order. Any estimator takes one in place of a list.

    An unreadable image raises, unless ``on_unreadable`` is given: that is then told once, and the
    image has no row in any result. ``kept`` says which images have one.
    """

    def __init__(
        self,
        images: Any,
        on_unreadable: Callable[[UnreadableImageError], None] | None = None,
        may_be_empty: bool = False,
    ) -> None:
        if is_path(images):
            images = list_images(images)
        shape: list[int] = list(images.shape) if isinstance(images, np.ndarray) else []
        is_one_image = len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))
        require(isinstance(images, Iterable) and not is_one_image, "give a list, even of one image")
        self.items = list(images)
        require(self.items or may_be_empty, "the list of images is empty")
        self._on_unreadable, self._may_be_empty = on_unreadable, may_be_empty
        self.positions: Sequence[int] = range(len(self.items))
        self._is_saved = True
        self._skipped: set[int] = set()
        self._fingerprints: list[int] = []
        self._stamps: list[int] = []

    @classmethod
    def of(cls, images: Any, may_be_empty: bool = False) -> ImageSet:
        return images if isinstance(images, cls) else cls(images, None, may_be_empty)

    def of_items(self, items: list[Any], may_be_empty: bool = False) -> ImageSet:
        """Other images, which are treated as these are."""
        return ImageSet(items, self._on_unreadable, may_be_empty)

    def __len__(self) -> int:
        return len(self.items)

    @property
    def kept(self) -> list[int]:
        """The positions of the images not found unreadable so far."""
        return [position for position in self.positions if position not in self._skipped]

    def only(self, positions: Iterable[int]) -> ImageSet:
        """A view that works on some of the images, which keep their positions."""
        view = object.__new__(ImageSet)
        vars(view).update(vars(self), positions=sorted(set(positions)))
        return view

    def unsaved(self) -> ImageSet:
        """A view whose results are not saved for a rerun."""
        view = self.only(self.positions)
        view._is_saved = False
        return view

    def fingerprints(self) -> Array:
        """A number for each image that only a copy of its file shares; 0 if it has no file."""
        if not self._fingerprints:
            self._fingerprints += map(fingerprint, self.items)
        return np.array(self._fingerprints, np.uint64)

    def stamps(self) -> list[int]:
        """The stamp of each image's file when this was first asked; 0 if it has no file."""
        if not self._stamps:
            self._stamps += map(stamp, self.items)
        return self._stamps

    def name(self, position: int) -> str:
        item = self.items[position]
        return os.fspath(item) if is_path(item) else f"image {position}"

    def map[Result](
        self,
        function: Callable[[int], Result],
        description: str,
        n_jobs: int | None,
        recipe: Callable[[], object] | None = None,
        holds: Callable[[Result], bool] | None = None,
    ) -> Iterator[tuple[int, Result]]:
        """Yield the position of each readable image, in order, with ``function(position)``.

        A ``recipe`` gives all that decides a result besides the image. With one, the work may run
        on a cluster, and a result that an interrupted run saved is used if it still ``holds``.
        """

        def attempt(position: int) -> Result | UnreadableImageError:
            try:
                return function(position)
            except UnreadableImageError as error:
                return error
            except BovwError as error:
                raise type(error)(f"{self.name(position)}: {error}") from error

        positions = self.kept
        saved = resume.Saved(
            (lambda: (description, recipe())) if recipe and self._is_saved else None,
            self.identity_of,
        )
        pending = [i for i in positions if i not in saved or (holds and not holds(saved[i]))]
        if n_done := len(positions) - len(pending):
            description += f" ({n_done:,} done earlier)"
        if recipe and remote.client() and pending:
            results = self._on_cluster(attempt, pending, holds)
        else:  # a lone image stays on this thread, and may then use the workers itself
            results = parallel.imap(attempt, pending, n_jobs if len(pending) > 1 else 1)

        stage, is_pending = progress.stage(description, len(positions)), set(pending)
        with _libraries_held_to_one_thread(), stage as advance, closing(results):
            for position in positions:
                result = next(results) if position in is_pending else saved[position]
                advance()
                if isinstance(result, UnreadableImageError):
                    self._skip(position, result)
                    continue
                if position in is_pending:
                    saved[position] = result
                yield position, result
        is_any_read = len(self._skipped) < len(self)
        require(is_any_read or self._may_be_empty, "none of the images could be read")

    def identity(self) -> list[object]:
        """The files as they are now, for a recipe that depends on them all."""
        return list(map(self.identity_of, self.positions))

    def __getstate__(self) -> dict[str, Any]:
        """As a worker needs it, which has another working folder."""
        items = [Path(i).absolute() if is_path(i) else i for i in self.items]
        return vars(self) | {"items": items, "_on_unreadable": None, "_stamps": []}

    def identity_of(self, position: int) -> object:
        return self.name(position), self.stamps()[position]

    def _skip(self, position: int, error: UnreadableImageError) -> None:
        if self._on_unreadable is None:
            raise error
        self._skipped.add(position)
        self._on_unreadable(error)

    def _on_cluster(
        self,
        attempt: Callable[[int], Any],
        positions: list[int],
        holds: Callable[[Any], bool] | None,
    ) -> Generator[Any]:
        def on_worker(position: int) -> Any:
            with _libraries_held_to_one_thread():
                return _size(self.items[position]), attempt(position)

        with closing(remote.imap(on_worker, positions)) as results:
            for position, (size, result) in zip(positions, results, strict=True):
                if isinstance(result, UnreadableImageError):
                    here = attempt(position)
                    problem = f"a worker failed where this machine does not: {result}"
                    is_bad = isinstance(here, UnreadableImageError)
                    require(is_bad, f"{problem}; give all workers the same path to the images")
                    yield here
                else:
                    problem = f"a worker has another {self.name(position)} than this machine"
                    is_same = size == _size(self.items[position]) or not stamp(self.items[position])
                    require(is_same, f"{problem}; give all workers the same images")
                    problem = f"a worker wrote the results of {self.name(position)} elsewhere"
                    require(
                        not holds or holds(result),
                        f"{problem}; give all workers the same output folder",
                    )
                    yield result


def _size(item: object) -> int | None:
    with suppress(OSError):
        return Path(item).stat().st_size if is_path(item) else None
    return None


@contextmanager
def _libraries_held_to_one_thread() -> Iterator[None]:
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with parallel.serial_blas():
            yield
    finally:
        cv2.setNumThreads(before)
