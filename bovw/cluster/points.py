"""The rows to be clustered, with their weights and their metric."""

from dataclasses import dataclass

import numpy as np

from bovw.cluster.codebook import Codebook, Metric
from bovw.jit import read_only
from bovw.schema import Array


@dataclass(frozen=True)
class Points:
    """Checked rows. Means are taken in *coordinates*: the columns, or for bits the single bits."""

    rows: Array
    weights: Array
    metric: Metric
    n_jobs: int | None

    def __len__(self) -> int:
        return len(self.rows)

    def __post_init__(self) -> None:
        object.__setattr__(self, "rows", read_only(self.rows))

    @property
    def is_bits(self) -> bool:
        return self.metric == "hamming"

    @property
    def n_coordinates(self) -> int:
        return self.rows.shape[1] * (8 if self.is_bits else 1)

    def take(self, indices: Array) -> "Points":
        return Points(self.rows[indices], self.weights[indices], self.metric, self.n_jobs)

    def coordinates(self, centres: Array) -> Array:
        return (np.unpackbits(centres, axis=1) if self.is_bits else centres).astype(np.float64)

    def centres_at(self, means: Array) -> Array:
        """The centres that best stand for these means: themselves, or the majority of each bit."""
        return np.packbits(means > 0.5, axis=1) if self.is_bits else means

    def nearest(self, centres: Array) -> tuple[Array, Array]:
        """Each row's nearest centre and its distance."""
        labels, distances = Codebook(centres, self.metric).nearest(self.rows, n_jobs=self.n_jobs)
        return labels[:, 0], distances[:, 0]

    def total(self, distances: Array) -> float:
        """The weighted sum of one distance a row. BLAS would order it by its thread count."""
        return float(np.einsum("i,i->", self.weights, distances))
