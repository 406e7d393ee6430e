"""The images of a job, and what happens to those that cannot be read."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from bovw._core.errors import BovwError, UnreadableImageError, require
from bovw._core.schema import Array
from bovw._runtime.executor import Executor, Recipe
from bovw.io.folders import list_images
from bovw.io.identity import fingerprint, is_path, stamp
from bovw.io.images import rereadable

_PREPARED_BATCH, _SMALL_FILE = 16, 1 << 15
_BATCHES, _LARGEST_BATCH = 64, 8  # whatever the number of threads, which must change no result


class ImageSet:
    """Images in order, and the executor that works on them. Any estimator takes one for a list.

    An unreadable image raises, unless ``on_unreadable`` is given: that is then told once, and the
    image has no row in any result. ``kept`` says which images have one.
    """

    def __init__(
        self,
        images: Any,
        on_unreadable: Callable[[UnreadableImageError], None] | None = None,
        may_be_empty: bool = False,
        executor: Executor | None = None,
    ) -> None:
        if is_path(images):
            images = list_images(images)
        shape: list[int] = list(images.shape) if isinstance(images, np.ndarray) else []
        is_one_image = len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))
        is_one_image |= isinstance(images, bytes | bytearray) or hasattr(images, "read")
        require(isinstance(images, Iterable) and not is_one_image, "give a list, even of one image")
        self.items = list(map(rereadable, images))
        require(self.items or may_be_empty, "the list of images is empty")
        self.executor = executor or Executor()
        self.positions: Sequence[int] = range(len(self.items))
        self._on_unreadable, self._may_be_empty = on_unreadable, may_be_empty
        self.hashes: dict[int, Array] = {}  # perceptual ones, as passes leave them
        self._skipped: set[int] = set()
        self._fingerprints: list[int] = []
        self._stamps: list[int] = []

    @classmethod
    def of(cls, images: Any, may_be_empty: bool = False) -> ImageSet:
        return images if isinstance(images, cls) else cls(images, None, may_be_empty)

    def of_items(self, items: list[Any], may_be_empty: bool = False) -> ImageSet:
        """Other images, which are treated as these are."""
        return ImageSet(items, self._on_unreadable, may_be_empty, self.executor)

    def __len__(self) -> int:
        return len(self.items)

    @property
    def kept(self) -> list[int]:
        """The positions of the images not found unreadable so far."""
        return [position for position in self.positions if position not in self._skipped]

    def only(self, positions: Iterable[int]) -> Self:
        """A view that works on some of the images, which keep their positions."""
        view = copy.copy(self)
        view.positions = sorted(set(positions))
        return view

    def unsaved(self) -> Self:
        """A view whose results are not saved for a rerun."""
        view = copy.copy(self)
        view.executor = self.executor.unsaved()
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

    def identity(self) -> list[object]:
        """The files as they are now, for a recipe that depends on them all."""
        return list(map(self._identity, self.positions))

    def map(
        self,
        function: Callable[[int], Any],
        description: str,
        n_jobs: int | None,
        recipe: Callable[[], object] | None = None,
        holds: Callable[[Any], bool] | None = None,
        finish: Callable[[list[Any]], Iterable[Any]] | None = None,
        prepare: Callable[[Sequence[int]], None] | None = None,
    ) -> Iterator[tuple[int, Any]]:
        """Yield the position of each readable image, in order, with ``function(position)``.

        ``prepare`` is told of each batch beforehand, and ``finish`` takes its results on.
        ``recipe`` gives all that decides
        a result besides the image; see `Recipe` for that and for ``holds``.
        """
        positions, is_remote = self.kept, bool(recipe and self.executor.cluster)
        whole = recipe and Recipe(recipe(), self._identity, holds and (lambda r: holds(r[1])))
        size = _PREPARED_BATCH if prepare else self._batch_size(positions, bool(finish))
        work = partial(self._work, function, finish, is_remote, prepare=prepare)
        with closing(self.executor.map(work, positions, description, n_jobs, whole, size)) as found:
            for position, outcome in zip(positions, found, strict=True):
                if is_remote:
                    outcome = self._checked(function, position, outcome, holds)
                if not isinstance(outcome, UnreadableImageError):
                    yield position, outcome[1]
                else:
                    self.pass_over(outcome)
                    self._skipped.add(position)
        is_any_read = len(self._skipped) < len(self)
        require(is_any_read or self._may_be_empty, "none of the images could be read")

    def pass_over(self, error: UnreadableImageError) -> None:
        """Tell of an unreadable file; or raise, if there is no one to tell."""
        if self._on_unreadable is None:
            raise error
        self._on_unreadable(error)

    def __copy__(self) -> Self:
        view = object.__new__(type(self))
        vars(view).update(vars(self))
        return view

    def __getstate__(self) -> dict[str, Any]:
        """As a worker needs it, which has another working folder."""
        items = [Path(i).absolute() if is_path(i) else i for i in self.items]
        local: dict[str, Any] = {
            "executor": Executor(None, None),
            "_on_unreadable": None,
            "_stamps": [],
            "hashes": {},
        }
        return vars(self) | local | {"items": items}

    def _batch_size(self, positions: Sequence[int], is_finished_together: bool) -> int:
        """Small files take less time to work on than to hand to a thread one by one."""
        share = max(1, len(positions) // _BATCHES)
        sizes = (_size(self.items[each]) or np.inf for each in positions[::share])
        is_worth_it = share > 1 and (is_finished_together or max(sizes) < _SMALL_FILE)
        return min(share, _LARGEST_BATCH) if is_worth_it else 1

    def _identity(self, position: int) -> object:
        return self.name(position), self.stamps()[position]

    def _work(
        self,
        function: Callable[[int], Any],
        finish: Any,
        is_remote: bool,
        batch: Sequence[int],
        prepare: Any = None,
    ) -> list[Any]:
        """For each image its error, or its result after the size that a worker finds its file."""
        outcomes: dict[int, Any] = {}
        results = {}
        if prepare:
            prepare(batch)
        for position in batch:
            try:
                results[position] = function(position)
            except UnreadableImageError as error:
                outcomes[position] = error
            except BovwError as error:
                raise type(error)(f"{self.name(position)}: {error}") from error
        finished = finish([*results.values()]) if finish and results else results.values()
        for position, result in zip(results, finished, strict=True):
            outcomes[position] = _size(self.items[position]) if is_remote else None, result
        return [outcomes[position] for position in batch]

    def _checked(self, function: Any, position: int, outcome: Any, holds: Any) -> Any:
        """A worker's outcome, once it is clear that the worker sees this machine's files."""
        name, remedy = self.name(position), "give all workers the same"
        if isinstance(outcome, UnreadableImageError):
            here = self._work(function, None, False, [position])[0]
            problem = f"a worker failed where this machine does not: {outcome}"
            require(isinstance(here, Exception), f"{problem}; {remedy} path to the images")
            return here
        sizes = outcome[0], _size(self.items[position])
        is_same = None in sizes or sizes[0] == sizes[1]
        require(is_same, f"a worker has another {name} than this machine; {remedy} images")
        problem = f"a worker wrote the results of {name} elsewhere"
        require(not holds or holds(outcome[1]), f"{problem}; {remedy} output folder")
        return outcome


def _size(item: object) -> int | None:
    with suppress(OSError):
        return Path(item).stat().st_size if is_path(item) else None
    return None
