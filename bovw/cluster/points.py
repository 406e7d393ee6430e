"""The rows to be clustered, with their weights and their metric."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator
from scipy import sparse
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from bovw._core.errors import BovwError, require
from bovw._core.schema import Array
from bovw._native.jit import read_only
from bovw._runtime import mapped, parallel
from bovw.neighbors.codebook import Codebook, Metric, as_packed_bits

MAX_MAGNITUDE = 1e100  # sums of squares stay far inside float64
MAX_DENSIFIED = 1 << 29  # cells of a sparse matrix that are worth making dense

_CHECKED_CELLS = 1 << 20


def _has_a_mean(metric: str) -> str:
    if metric not in ("euclidean", "cosine", "hamming"):
        raise ValueError(
            "'euclidean', 'cosine' or, for bits, 'hamming', under which a mean makes sense "
            "(KMedoids, or kmedoids in YAML, takes any distance)"
        )
    return metric


type Distance = Literal[
    "euclidean", "manhattan", "chebyshev", "minkowski", "hamming", "cosine", "gower", "precomputed"
]
type MeanMetric = Annotated[Distance, AfterValidator(_has_a_mean)]


@dataclass(frozen=True)
class Points:
    """Checked rows. Means are taken in *coordinates*: the columns, or for bits the single bits.

    *Spherical* rows and their centres have unit length, so that half a squared distance is the
    cosine distance.
    """

    rows: Array
    weights: Array
    metric: Metric
    n_jobs: int | None
    is_spherical: bool = False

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

    def take(self, indices: Array | slice) -> Points:
        rows = self.rows[indices] if isinstance(indices, slice) else self.rows.take(indices, axis=0)
        return replace(self, rows=rows, weights=self.weights[indices])

    def coordinates(self, centres: Array) -> Array:
        return np.asarray(np.unpackbits(centres, axis=1) if self.is_bits else centres, np.float64)

    def centres_at(self, means: Array) -> Array:
        """The centres that best stand for these means: themselves, or the majority of each bit."""
        if self.is_bits:
            return np.packbits(means > 0.5, axis=1)
        return unit(means) if self.is_spherical else means

    def nearest(self, centres: Array) -> tuple[Array, Array]:
        """Each row's nearest centre and its distance."""
        labels, distances = Codebook(centres, self.metric).nearest(self.rows, n_jobs=self.n_jobs)
        return labels[:, 0], distances[:, 0]

    def total(self, distances: Array) -> float:
        """The weighted sum of one distance a row. BLAS would order it by its thread count."""
        return float(np.einsum("i,i->", self.weights, distances)) / (2 if self.is_spherical else 1)

    def totals(self, distances: Array, labels: Array, n_clusters: int) -> Array:
        """Each cluster's part of :meth:`total`."""
        sums = np.bincount(labels, self.weights * distances, n_clusters)
        return sums / (2 if self.is_spherical else 1)

    def as_given(self, centres: Array) -> Array:
        """Centres as they are handed out: float32 if the rows are."""
        return centres.astype(np.float32) if self.rows.dtype == np.float32 else centres


def unit(rows: Array) -> Array:
    """Rows scaled to unit length. A zero row stays zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows / np.where(lengths > 0, lengths, 1)


def group_sums(rows: Array, groups: Array, n_groups: int, weights: Array | None = None) -> Array:
    """The sum of the rows of each group."""
    factors = np.ones(len(rows), rows.dtype) if weights is None else weights
    return (
        sparse.csc_array((factors, groups, np.arange(len(rows) + 1)), (n_groups, len(rows))) @ rows
    )


def checked_points(
    owner: Any, X: Any, sample_weight: ArrayLike | None, metric: Distance, *, reset: bool
) -> Points:
    """Rows as an estimator was given them, once they are known to be usable."""
    rows = validated(owner, X, reset=reset)
    rows = densified(rows) if sparse.issparse(rows) else rows
    if metric == "hamming":
        rows = as_packed_bits(rows)
    kind = np.dtype(rows.dtype if rows.dtype in (np.uint8, np.float32) else np.float64)
    if rows.dtype != kind or not rows.flags.c_contiguous:
        rows = mapped.converted(rows, lambda block: block.astype(kind))
    if kind != np.uint8:
        check_finite(rows, owner.n_jobs)
    weights = checked_weights(sample_weight, len(rows))
    if metric == "cosine":
        precise = np.result_type(kind, np.float32)
        rows = mapped.converted(rows, lambda block: unit(block.astype(np.float64)).astype(precise))
    searched: Metric = "hamming" if metric == "hamming" else "euclidean"
    return Points(rows, weights, searched, owner.n_jobs, metric == "cosine")


def validated(owner: Any, X: Any, *, reset: bool) -> Any:
    """scikit-learn's checks. A plain matrix skips the one that swaps the warning filters."""
    is_plain = type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.size
    if is_plain and X.dtype.kind in "buif":
        return validate_data(owner, np.asarray(X), reset=reset, skip_check_array=True)
    takes_sparse = get_tags(owner).input_tags.sparse
    return validate_data(owner, X, reset=reset, accept_sparse=takes_sparse, ensure_all_finite=False)


def densified(rows: Any) -> Array:
    too_large = "this sparse matrix is too large to cluster; reduce it with TruncatedSVD"
    require(rows.shape[0] * rows.shape[1] <= MAX_DENSIFIED, too_large)
    return rows.toarray()


def check_finite(rows: Array, n_jobs: int | None = 1) -> None:
    def is_bounded(part: slice) -> bool:
        return float(np.einsum("ij,ij->", rows[part], rows[part])) <= MAX_MAGNITUDE**2

    parts = parallel.spans(len(rows), max(1, _CHECKED_CELLS // rows.shape[1]))
    for part, is_sound in zip(parts, parallel.map_all(is_bounded, parts, n_jobs), strict=True):
        if is_sound:  # otherwise it may only be that the sum is too large
            continue
        is_usable = (np.abs(rows[part], dtype=np.float64) <= MAX_MAGNITUDE).all(axis=1)
        if not is_usable.all():
            row = part.start + int(is_usable.argmin())
            is_finite = np.isfinite(rows[row]).all()
            cause = f"a number beyond {MAX_MAGNITUDE:g}" if is_finite else "NaN or infinity"
            raise BovwError(f"row {row} holds {cause}; drop the row or replace the value")


def checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.array(sample_weight, np.float64)
    weights = weights if weights.ndim else np.full(n_rows, weights)
    require(weights.shape == (n_rows,), f"sample_weight has shape {weights.shape}, not ({n_rows},)")
    is_usable = (weights >= 0) & (weights <= MAX_MAGNITUDE)
    require(is_usable.all(), f"the weight of row {is_usable.argmin()} is negative or not finite")
    require(weights.any(), "every weight is zero; sample_weight needs a positive one")
    return weights
