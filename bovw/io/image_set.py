"""A list of images that work is mapped over, and what happens to those that cannot be read."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import cv2
import numpy as np

from bovw import parallel, progress
from bovw.errors import BovwError, UnreadableImageError, require
from bovw.io.folders import list_images
from bovw.io.identity import fingerprint, stamp
from bovw.schema import Array

Result = TypeVar("Result")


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
        if isinstance(images, str | os.PathLike):
            images = list_images(images)
        shape: list[int] = list(images.shape) if isinstance(images, np.ndarray) else []
        is_one_image = len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))
        require(isinstance(images, Iterable) and not is_one_image, "give a list, even of one image")
        self.items = list(images)
        require(self.items or may_be_empty, "the list of images is empty")
        self._on_unreadable, self._may_be_empty = on_unreadable, may_be_empty
        self._positions: Sequence[int] = range(len(self.items))
        self._skipped: set[int] = set()
        self._fingerprints: list[int] = []
        self._stamps: list[int] = []

    @classmethod
    def of(cls, images: Any, may_be_empty: bool = False) -> "ImageSet":
        return images if isinstance(images, cls) else cls(images, None, may_be_empty)

    def of_items(self, items: list[Any], may_be_empty: bool = False) -> "ImageSet":
        """Other images, which are treated as these are."""
        return ImageSet(items, self._on_unreadable, may_be_empty)

    def __len__(self) -> int:
        return len(self.items)

    @property
    def kept(self) -> list[int]:
        """The positions of the images not found unreadable so far."""
        return [position for position in self._positions if position not in self._skipped]

    def only(self, positions: Iterable[int]) -> "ImageSet":
        """A view that works on some of the images, which keep their positions."""
        view = copy.copy(self)
        view._positions = sorted(set(positions))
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
        return os.fspath(item) if isinstance(item, str | os.PathLike) else f"image {position}"

    def map(
        self, function: Callable[[int], Result], description: str, n_jobs: int | None
    ) -> Iterator[tuple[int, Result]]:
        """Yield the position of each readable image, in order, with ``function(position)``."""

        def attempt(position: int) -> Result | UnreadableImageError:
            try:
                return function(position)
            except UnreadableImageError as error:
                return error
            except BovwError as error:
                raise BovwError(f"{self.name(position)}: {error}") from error

        positions = self.kept
        # A lone image stays on this thread, and may then use the workers itself.
        results = parallel.imap(attempt, positions, n_jobs if len(positions) > 1 else 1)
        stage = progress.stage(description, len(positions))
        with _libraries_held_to_one_thread(), stage as advance, closing(results):
            for position, result in zip(positions, results, strict=True):
                advance()
                if not isinstance(result, UnreadableImageError):
                    yield position, result
                elif self._on_unreadable is None:
                    raise result
                else:
                    self._skipped.add(position)
                    self._on_unreadable(result)
        require(
            len(self._skipped) < len(self) or self._may_be_empty, "none of the images could be read"
        )


@contextmanager
def _libraries_held_to_one_thread() -> Iterator[None]:
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with parallel.serial_blas():
            yield
    finally:
        cv2.setNumThreads(before)
