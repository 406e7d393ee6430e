"""Index a collection of photos, or bring its index up to date."""

from pathlib import Path
from typing import Annotated, Any, Literal

lazy import numpy as np
lazy from pydantic import Field

from bovw.app.base import LongTask, Outcome, Paths, counted, load_model
from bovw.app.options import argument, option, required, setting
lazy from bovw import catalog
lazy from bovw._core.schema import SeedNumber
lazy from bovw.features.base import Extractor
lazy from bovw.io.originals import list_originals
lazy from bovw.io.output import check_outputs
lazy from bovw.persistence import store
lazy from bovw.search.index import ImageIndex, WordCount

_CHANGES = "{added:,} added, {changed:,} changed, {moved:,} moved, {removed:,} removed."


class Index(LongTask):
    """Index photos for search; again, to take in changes.

    A setting that is left out stays as the index has it.
    """

    images: Paths = argument("IMAGES...", "Images or folders.")
    output: Path = required("-o --output INDEX", "The index to make or update.")
    n_words: WordCount | Literal["auto"] | None = option(
        "-k --words N|auto", "The size of the vocabulary. By default it follows the collection's."
    )
    rebuild: bool = option("--rebuild", "Start afresh from these images and settings.", False)
    seed: SeedNumber | None = option("--seed N", "The random seed; 0 for a new index.")
    extractor: Extractor | None = setting("What describes the images; `sift` by default.")
    max_side: Annotated[int, Field(ge=16)] | None = setting(
        "Larger images are reduced to this many pixels; 800 by default."
    )

    def run(self) -> Outcome:
        check_outputs((self.output, store.MODEL_FILE))
        paths = list_originals(self.images)
        self.claim()  # before reading the index, so that another update's work is in it
        index, notes = ImageIndex(random_state=0, n_jobs=self.jobs), []
        is_update = not self.rebuild and self.output.exists() and self.output.stat().st_size > 0
        if is_update:
            remedy = "choose another name, or replace it with --rebuild"
            index = load_model(self.output, self.jobs, ImageIndex, remedy=remedy)
        before = [np.array(index.names_), index.identities_] if is_update else []

        changed, images = self._apply_settings(index), self.image_set(paths)
        if not is_update:
            index.fit(images)
        elif changed:
            index.refit(images, self.images)
            notes.append(f"Rebuilt the index, because its {' and '.join(changed)} changed.")
        elif index.update(images, self.images).changes_.rebuilt:
            notes.append("The collection had outgrown its vocabulary, so the index was rebuilt.")
        is_same = is_update and all(
            map(np.array_equal, before, (index.names_, index.identities_), strict=True)
        )
        if notes or not is_same:
            store.save(index, self.output)

        counts = index.changes_._asdict() | {"rebuilt": bool(notes)}
        sizes = {"images": index.n_images_, "features": index.n_features_, "words": index.n_words_}
        if is_update and not changed:
            notes.append(_CHANGES.format_map(counts))
        holds = counted(index.n_images_, "image"), counted(index.n_words_, "word")
        notes.append(f"{self.output} holds {' and '.join(holds)}.")
        return Outcome({"index": self.output} | sizes | counts, notes)

    def _apply_settings(self, index: ImageIndex) -> list[str]:
        """Set those that were given, and name the ones that differ."""
        given: dict[str, Any] = {"random_state": self.seed}
        given |= {name: getattr(self, name) for name in ("extractor", "n_words", "max_side")}
        present = index.get_params(deep=False)
        present["n_words"] = index.n_words or "auto"
        present["extractor"] = index.extractor or index.default_parts()["extractor"]
        changed = {
            name: value
            for name, value in given.items()
            if value is not None and catalog.describe(value) != catalog.describe(present[name])
        }
        index.set_params(**{name: None if v == "auto" else v for name, v in changed.items()})
        return [name.replace("random_state", "seed") for name in changed]
