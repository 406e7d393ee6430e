"""Index a collection of photos, or bring its index up to date."""

from pathlib import Path
from typing import Annotated, Literal

lazy from pydantic import Field

from bovw.app.base import LongTask, NetworkTask, Outcome, Paths, counted
from bovw.app.options import argument, option, required, setting
lazy from bovw._core.schema import Positive, SeedNumber
lazy from bovw.features.base import Extractor
lazy from bovw.io.output import check_outputs
lazy from bovw.io.raster import Channels
lazy from bovw.io.video import FRAME_RATE
lazy from bovw.persistence import store
lazy from bovw.persistence.index_file import update_index
lazy from bovw.vocabulary.vocabulary import WordCount

_CHANGES = "{added:,} added, {changed:,} changed, {moved:,} moved, {removed:,} removed."


class Index(NetworkTask, LongTask):
    """Index photos for search; again, to take in changes.

    A setting that is left out stays as the index has it.
    """

    images: Paths = argument("IMAGES...", "Images, videos or folders.")
    output: Path = required("-o --output INDEX", "The index to make or update.")
    n_words: WordCount | Literal["auto"] | None = option(
        "-k --words N|auto", "The size of the vocabulary. By default it follows the collection's."
    )
    vocabulary: Path | None = option(
        "--vocabulary MODEL", "Use this model's words, and learn none."
    )
    channels: Channels = option(
        "--channels NAME...",
        "The bands of multi-channel images to use, by name or number; all by default.",
    )
    frame_rate: Positive = option(
        "--frame-rate X", "Frames to take from each second of a video.", lambda: FRAME_RATE
    )
    rebuild: bool = option("--rebuild", "Start afresh from these images and settings.", False)
    seed: SeedNumber | None = option("--seed N", "The random seed; 0 for a new index.")
    extractor: Extractor | None = setting("What describes the images; `sift` by default.")
    max_side: Annotated[int, Field(ge=16)] | None = setting(
        "Larger images are reduced to this many pixels; 800 by default."
    )

    def run(self) -> Outcome:
        check_outputs((self.output, store.MODEL_FILE))
        self.claim()
        done = update_index(
            self.image_set(self.images),
            self.output,
            rebuild=self.rebuild,
            frame_rate=self.frame_rate,
            n_jobs=self.jobs,
            random_state=self.seed,
            extractor=self.extractor,
            n_words=self.n_words,
            max_side=self.max_side,
            vocabulary=self.vocabulary and store.load(self.vocabulary, self.jobs),
            channels=self.channels,
            network=self.network,
        )
        index, counts, notes = done.index, done.changes._asdict(), []
        if changed := " and ".join(done.changed_settings).replace("random_state", "seed"):
            notes.append(f"Rebuilt the index, because its {changed} changed.")
        elif done.changes.rebuilt:
            notes.append("The collection had outgrown its vocabulary, so the index was rebuilt.")
        if not (done.is_new or changed):
            notes.append(_CHANGES.format_map(counts))
        holds = counted(index.n_images_, "image"), counted(index.n_words_, "word")
        notes.append(f"{self.output} holds {' and '.join(holds)}.")
        sizes = {"images": index.n_images_, "features": index.n_features_, "words": index.n_words_}
        return Outcome({"index": self.output} | sizes | counts, notes)
