"""Build a vocabulary from images."""

from pathlib import Path
from typing import Any, ClassVar

from bovw.app.base import LearningTask, LongTask, Outcome, Paths, counted
from bovw.app.options import argument, option, required, setting
lazy from bovw._core.schema import Positive
lazy from bovw.encode.vectorizer import Encoders, Extractors, ImageVectorizer
lazy from bovw.features.base import Extractor
lazy from bovw.features.channels import MaxSide
lazy from bovw.features.opencv import ORB
lazy from bovw.io.inputs import frames_in
lazy from bovw.io.output import check_outputs, together
lazy from bovw.io.provenance import Provenance
lazy from bovw.io.raster import Channels
lazy from bovw.io.video import FRAME_RATE
lazy from bovw.persistence import store
lazy from bovw.report.page import REPORT_FILE
lazy from bovw.report.vocabulary import write_vocabulary_report
lazy from bovw.vocabulary.exchange import EXCHANGED_FILE, format_for


class VectorizerTask(LearningTask, LongTask):
    """A job that fits a vectorizer and saves a model."""

    presets = "histogram", "vlad", "fisher", "accurate", "learned"

    output: Path = required("-o --output MODEL", "The model file to write.")
    encoder__n_words = option("-k --words N", "The size of the vocabulary.")
    report: Path | None = option("--report FILE.html", "Write a page with pictures.")
    extractor: Extractors | None = setting(
        "What describes the images, or a list of several to fuse."
    )
    encoder: Encoders | None = setting(
        "What turns descriptors into a vector, or one for each extractor."
    )
    color: Extractor | None = setting(
        "The extractor of a last channel, made only if the images have colour."
    )
    channels: Channels = option(
        "--channels NAME...",
        "The bands of multi-channel images to use, by name or number; all by default.",
    )
    max_side: MaxSide = setting(
        "Larger images are reduced to this many pixels.", lambda: ImageVectorizer.max_side
    )

    def vectorizer(self) -> ImageVectorizer:
        return ImageVectorizer(
            self.extractor,
            self.encoder,
            self.max_side,
            self.seed,
            self.jobs,
            color=self.color,
            channels=self.channels,
        )


class Vocab(VectorizerTask):
    """Build a vocabulary of visual words from images."""

    own_presets: ClassVar[dict[str, dict[str, Any]]] = {
        "orb-slam": {
            "extractor": {"type": "orb", "max_features": 1000, "spread": True},
            "encoder": {
                "type": "histogram",
                "n_words": 100_000,
                "branching": 10,
                "tfidf": True,
                "norm": "l1",
            },
            "max_side": 1400,
        }
    }

    images: Paths = argument("IMAGES...", "Images, videos or folders.")
    frame_rate: Positive = option(
        "--frame-rate X", "Frames to take from each second of a video.", lambda: FRAME_RATE
    )

    def run(self) -> Outcome:
        # No one who names a tree for ORB-SLAM voc.txt wants a model of ours in it.
        is_exported = (
            isinstance(self.extractor, ORB) and self.extractor.spread and format_for(self.output)
        )
        check_outputs(
            (self.output, EXCHANGED_FILE if is_exported else store.NO_INDEX_FILE),
            (self.report, REPORT_FILE),
        )
        vectorizer = self.vectorizer()
        images = frames_in(self.image_set(self.images), self.frame_rate)
        provenance = Provenance(self.output, images.items)
        encoder = vectorizer.fit(images).encoder_
        with together():
            if is_exported:
                encoder.vocabulary_.export(self.output)
            else:
                store.save(vectorizer, self.output)
            provenance.save()
            if self.report:
                write_vocabulary_report(self.report, vectorizer, images)
        data = {
            "model": self.output,
            "words": len(encoder.words_),
            "images": len(images.kept),
            "descriptors": encoder.n_sampled_,
        }
        text = [
            f"Made {counted(len(encoder.words_), 'word')} from a sample of "
            f"{counted(encoder.n_sampled_, 'descriptor')} in {counted(len(images.kept), 'image')}.",
            f"Saved {self.output}",
        ]
        if self.report:
            text.append(f"Wrote {self.report}")
        return Outcome(data, text)
