"""Turn images into vectors."""

from pathlib import Path

from bovw.app.base import LongTask, Outcome, Paths, counted
from bovw.app.options import argument, required
lazy from bovw.app.models import load_vectorizer
lazy from bovw.io.folders import list_images
lazy from bovw.io.vectors import write_vectors


class Encode(LongTask):
    """Turn each image into a vector, with a model's vocabulary."""

    model: Path = argument("MODEL", "A model file.")
    images: Paths = argument("IMAGES...", "Images or folders.")
    output: Path = required("-o --output FILE", "The `.npz` or `.csv` file to write.")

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
