"""Build a vocabulary from images."""

from dataclasses import dataclass
from pathlib import Path

from bovw.app.base import LearningTask, LongTask, Outcome, Paths, counted, required
from bovw.encode.vectorizer import Encoders, Extractors, ImageVectorizer, MaxSide
from bovw.io.folders import list_images
from bovw.io.output import check_outputs
from bovw.persistence import store
from bovw.report.page import REPORT_FILE
from bovw.report.vocabulary import write_vocabulary_report


@dataclass(kw_only=True)
class VectorizerTask(LearningTask, LongTask):
    """A job that fits a vectorizer and saves a model.

    Args:
        output: The model file to write.
        report: An HTML page to write.
        extractor: What describes the images, or a list of several to fuse.
        encoder: What turns descriptors into a vector, or one for each extractor.
        max_side: Larger images are reduced to this many pixels.
    """

    output: Path = required("give -o MODEL")
    report: Path | None = None
    extractor: Extractors | None = None
    encoder: Encoders | None = None
    max_side: MaxSide = ImageVectorizer.max_side

    def vectorizer(self) -> ImageVectorizer:
        return ImageVectorizer(self.extractor, self.encoder, self.max_side, self.seed, self.jobs)


@dataclass(kw_only=True)
class Vocab(VectorizerTask):
    """``bovw vocab``.

    Args:
        images: A file, a folder, or a list of them.
    """

    images: Paths = required("give a folder of images")

    def run(self) -> Outcome:
        check_outputs((self.output, store.NO_INDEX_FILE), (self.report, REPORT_FILE))
        vectorizer, images = self.vectorizer(), self.image_set(list_images(self.images))
        encoder = vectorizer.fit(images).encoder_
        store.save(vectorizer, self.output)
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
            write_vocabulary_report(self.report, vectorizer, images)
            text.append(f"Wrote {self.report}")
        return Outcome(data, text)
