"""Making an index file, and bringing it up to date."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bovw._core.display import html_table
from bovw._core.errors import BovwError, require, suggest
from bovw._core.estimator import is_fitted
from bovw._runtime.lock import locked
from bovw._runtime.resume import digest
from bovw.io.images import PathLike
from bovw.io.inputs import frames_in, sources_in
from bovw.io.output import check_outputs
from bovw.io.video import FRAME_RATE
from bovw.persistence import store
from bovw.search.index import ImageIndex
from bovw.search.plan import Changes
from bovw.vocabulary.vocabulary import vocabulary_in


@dataclass(frozen=True)
class IndexUpdate:
    """An index as its file now has it, and what was done to it.

    Attributes:
        is_new: Whether it was made afresh.
        changed_settings: Those that differed from the file's, so that it was rebuilt.
    """

    index: ImageIndex
    changes: Changes
    is_new: bool
    changed_settings: tuple[str, ...]

    def _repr_html_(self) -> str:
        sizes = f"{self.index.n_images_:,} images and {self.index.n_words_:,} words"
        return html_table(self.changes._fields, [self.changes], sizes)


def update_index(
    images: Any,
    output: PathLike,
    *,
    rebuild: bool = False,
    frame_rate: float = FRAME_RATE,
    n_jobs: int | None = None,
    **settings: Any,
) -> IndexUpdate:
    """Make an index file or bring it up to date, as ``bovw index`` does. Two updates take turns.

    Args:
        images: A folder, an image, a video, or a list of them.
        output: The index file.
        rebuild: Start afresh from these images and settings, whatever the file holds.
        frame_rate: How many frames to take from each second of a video.
        n_jobs: Threads to use; all cores by default.
        settings: Those of `ImageIndex`. One that is left out or None stays as the file has it;
            ``n_words="auto"`` follows the collection again. A new index has the seed 0.
            ``vocabulary`` may be any model that holds one, and brings its detector if it has one.
    """
    path, sources = Path(output), sources_in(images)
    check_outputs((path, store.MODEL_FILE))
    files = frames_in(sources, frame_rate)
    if (model := settings.get("vocabulary")) is not None:
        settings["vocabulary"] = vocabulary_in(model)
        theirs = getattr(getattr(model, "vectorizer_", model), "extractors_", [None])[0]
        if hasattr(theirs, "extract") and not getattr(theirs, "is_dense", False):
            settings["extractor"] = settings.get("extractor") or theirs
    with locked(path):  # before reading the index, so that another update's work is in it
        if rebuild or not path.exists() or not path.stat().st_size:
            index = ImageIndex(random_state=0, n_jobs=n_jobs)
            _apply(settings, index)
            store.save(index.fit(files), path, compact=True)
            return IndexUpdate(index, index.changes_, True, ())

        index = store.load(path, n_jobs)
        require(
            isinstance(index, ImageIndex) and is_fitted(index),
            f"{path} holds no index; choose another name, or replace it with --rebuild",
        )
        before = index.database_
        if changed := _apply(settings, index):
            changes = index.refit(files, sources.items).changes_._replace(rebuilt=True)
        else:
            changes = index.update(files, sources.items).changes_
        is_same = np.array_equal(before.identities_, index.database_.identities_)
        if any(changes._replace(unchanged=0)) or not is_same:
            store.save(index, path)
        return IndexUpdate(index, changes, False, changed)


def _apply(settings: dict[str, Any], index: ImageIndex) -> tuple[str, ...]:
    """Set those that were given, and name the ones that differ."""
    present = index.get_params(deep=False)
    for name in settings.keys() - present.keys():
        raise BovwError(f"an index has no setting '{name}'; {suggest(name, present)}")
    present["n_words"] = index.n_words or "auto"
    present["extractor"] = index.extractor or index.default_parts()["extractor"]
    changed = {
        name: value
        for name, value in settings.items()
        if value is not None and digest(value) != digest(present[name])
    }
    index.set_params(**{name: None if v == "auto" else v for name, v in changed.items()})
    return tuple(changed)
