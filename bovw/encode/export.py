"""Encoding any number of images into a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bovw._core.display import html_table
from bovw.encode.vectorizer import vectorizer_in
from bovw.io.images import PathLike
from bovw.io.inputs import images_in
from bovw.io.vectors import write_vectors


@dataclass(frozen=True)
class VectorFile:
    """A file with a vector for each image."""

    path: Path
    n_images: int
    n_dimensions: int

    def _repr_html_(self) -> str:
        row = self.path, f"{self.n_images:,}", f"{self.n_dimensions:,}"
        return html_table(("file", "images", "dimensions"), [row])


def encode_images(model: Any, images: Any, output: PathLike) -> VectorFile:
    """Write a vector for each image, as ``bovw encode`` does, holding only a few at a time.

    Args:
        model: A fitted ``Vocabulary``, ``ImageVectorizer`` or ``ImageClassifier``.
        images: A folder, a file, or a list of folders and images.
        output: The ``.npz`` or ``.csv`` file to write.
    """
    vectorizer = vectorizer_in(model)
    images = images_in(images)
    rows = ((images.name(position), vector) for position, vector in vectorizer.stream(images))
    write_vectors(Path(output), rows, vectorizer.n_dimensions)
    return VectorFile(Path(output), len(images.kept), vectorizer.n_dimensions)
