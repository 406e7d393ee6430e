"""Turn images into vectors."""

from dataclasses import dataclass
from pathlib import Path

from bovw.app.base import LongTask, Outcome, Paths, counted, required
from bovw.app.models import load_vectorizer
from bovw.io.folders import list_images
from bovw.io.vectors import write_vectors


@dataclass(kw_only=True)
class Encode(LongTask):
    """``bovw encode``.

    Args:
        model: The model file.
        images: A file, a folder, or a list of them.
        output: The ``.npz`` or ``.csv`` file to write.
    """

    model: Path = required("give a model file")
    images: Paths = required("give images or folders")
    output: Path = required("give -o FILE.npz or -o FILE.csv")

    def run(self) -> Outcome:
        vectorizer = load_vectorizer(self.model, self.jobs)
        images, length = self.image_set(list_images(self.images)), vectorizer.n_dimensions
        rows = ((images.name(position), vector) for position, vector in vectorizer.stream(images))
        write_vectors(self.output, rows, length)
        count = len(images.kept)
        return Outcome(
            {"output": self.output, "images": count, "dimensions": length},
            [f"Wrote {counted(count, 'vector')} of length {length:,} to {self.output}"],
        )
