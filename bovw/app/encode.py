"""Turn images into vectors."""

from pathlib import Path

from bovw.app.base import LongTask, Outcome, Paths, counted
from bovw.app.options import argument, required
lazy from bovw.app.models import load_vectorizer
lazy from bovw.encode.export import encode_images
lazy from bovw.io.folders import list_images


class Encode(LongTask):
    """Turn each image into a vector, with a model's vocabulary."""

    model: Path = argument("MODEL", "A model file.")
    images: Paths = argument("IMAGES...", "Images or folders.")
    output: Path = required("-o --output FILE", "The `.npz` or `.csv` file to write.")

    def run(self) -> Outcome:
        model = load_vectorizer(self.model, self.jobs)
        done = encode_images(model, self.image_set(list_images(self.images)), self.output)
        vectors = counted(done.n_images, "vector")
        return Outcome(
            {"output": self.output, "images": done.n_images, "dimensions": done.n_dimensions},
            [f"Wrote {vectors} of length {done.n_dimensions:,} to {self.output}"],
        )
