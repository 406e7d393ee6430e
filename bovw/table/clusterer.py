"""Clustering the rows of a table, and placing new rows in the same clusters."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bovw._core.errors import BovwError, BovwWarning, require
from bovw._core.estimator import Estimator, estimator, keyword, learned
from bovw._core.registry import register
from bovw._core.schema import Array, Count, Jobs, NonNegative, Seed
from bovw._runtime import parallel
from bovw.cluster.base import by_size, metric_of, set_count
from bovw.cluster.kmeans import KMeans
from bovw.cluster.validation.scores import ClusterScorer
from bovw.cluster.validation.selection import Choice, choose_n_clusters, distance_of
from bovw.table.clustering import Clustering
from bovw.table.columns import Column, infer_columns, positions_of, values_of
from bovw.table.matrix import Scaler, Scaling, count_gaps
from bovw.table.profile import traits_of
from bovw.table.relevance import relevance_of
from bovw.table.source import Table, table_of

type Names = tuple[str | int, ...] | str

_LEAVES_FOR_A_HEIGHT = 512
_BLOCK_CELLS = 1 << 22


@register("table_clusterer")
@estimator
class TableClusterer(ClusterMixin, Estimator):
    """Clusters the rows of a data frame, a matrix, or a CSV, workbook or NumPy file.

    Args:
        n_clusters: How many clusters to find. ``auto`` chooses, unless the clusterer was told.
        clusterer: What clusters the rows; ``KMeans`` by default.
        height: Cut the clusterer's dendrogram here instead.
        ignore: Columns to leave out.
        keep: Columns to use in full, though they look like identifiers, dates or noise.
        categorical: Columns whose numbers are only codes.
        scale: Whether to standardise the numbers. ``auto`` does if their spreads differ tenfold.
        header_line: The line of the file that names the columns, or 0 if none does.
        sheet: The sheet of the workbook; the largest by default.
        random_state: The seed.
        n_jobs: Threads to use; all cores by default.

    Attributes:
        labels_: The cluster of each row: 0 for the largest, and -1 for an outlier.
        n_clusters_: How many clusters there are.
        columns_: How each column was treated.
        weights_: How much each column in use counts, from 0 to 1.
        standardised_: Whether the numbers were standardised.
        clusterer_: The fitted clusterer, which has its own numbers for the clusters.
    """

    n_clusters: Count | Literal["auto"] = "auto"
    clusterer: BaseEstimator | None = keyword(None)
    height: NonNegative | None = keyword(None)
    ignore: Names = keyword(())
    keep: Names = keyword(())
    categorical: Names = keyword(())
    scale: Scaling = keyword("auto")
    header_line: Annotated[int, Field(ge=0)] | None = keyword(None)
    sheet: str | int | None = keyword(None)
    random_state: Seed = keyword(0)
    n_jobs: Jobs = keyword(None)

    labels_: Array = learned()
    weights_: Array = learned()
    standardised_: bool = learned()
    clusterer_: BaseEstimator = learned()
    treatments_: tuple[tuple[str, str, str, str, tuple[str, ...]], ...] = learned()
    delimiter_: str = learned()
    scaler_: tuple[Array, Array, Array, Array] = learned()
    numbers_: Array = learned()  # ours for each of the clusterer's, and last for -1
    # For a clusterer that cannot predict: the rows, and their gaps, as a file holds no NaN.
    fitted_rows_: tuple[Array, Array] | None = learned()

    @property
    def columns_(self) -> list[Column]:
        return [Column(*each) for each in self.treatments_]

    @property
    def n_clusters_(self) -> int:
        return int(self.labels_.max()) + 1

    @property
    def n_features_in_(self) -> int:
        return len(self.treatments_)

    @property
    def feature_names_in_(self) -> Array:
        return np.array([column.name for column in self.columns_], object)

    def fit(self, X: Any, y: None = None) -> Self:
        """Cluster the rows of ``X``."""
        self._fit(table_of(X, self.header_line, self.sheet))
        return self

    def cluster(self, X: Any) -> Clustering:
        """Fit, and return the clusters with their profiles and scores."""
        values, rows, choice = self._fit(table := table_of(X, self.header_line, self.sheet))
        labels, method, columns = self.labels_, self.clusterer_, self.columns_
        used = [column for column in columns if column.is_used]
        return Clustering(
            labels=labels,
            columns=columns,
            weights=dict(
                zip((column.name for column in used), self.weights_.tolist(), strict=True)
            ),
            is_standardised=self.standardised_,
            n_missing=count_gaps(values)[0],
            traits=traits_of(values, used, labels),
            scores=ClusterScorer(distance_of(method, rows), rows).score(labels),
            choice=choice,
            method=method,
            numbers=self.numbers_[:-1],
            table=table,
            values=values,
            rows=rows,
        )

    def predict(self, X: Any) -> Array:
        """The cluster of each row. Columns go by name, and an unseen category is a gap."""
        values = values_of(table := self.read(X), self.columns_, self.delimiter_)
        with _blaming(table):
            return self.numbers_[self._own_labels(self._rows(values))]

    def read(self, X: Any) -> Table:
        """New rows as a table. A file's header is known by the fitted names."""
        check_is_fitted(self, "labels_")
        names = self.feature_names_in_.tolist()
        return table_of(X, 0 if self.header_line == 0 else None, self.sheet, names)

    def default_parts(self) -> dict[str, Any]:
        return {"clusterer": KMeans()}

    def check_learned(self) -> None:
        n_used = sum(column.is_used for column in self.columns_)
        shapes = {each.shape for each in (self.weights_, *self.scaler_[:3])}
        require(shapes == {(n_used,)}, "its columns and their scales disagree")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _fit(self, table: Table) -> tuple[Array, Array, Choice | None]:
        self.check_settings()
        method = self._new_part("clusterer")
        metric = metric_of(method)
        ignored, kept, coded = (
            set(positions_of(list(map(str, [names] if isinstance(names, str) else names)), table))
            for names in (self.ignore, self.keep, self.categorical)
        )
        is_plain = table.is_encoded or metric == "precomputed"
        columns, values = infer_columns(table, ignored, kept, coded, keep_numbers=is_plain)
        used = {i: column for i, column in enumerate(columns) if column.is_used}
        is_category = np.array([bool(column.categories) for column in used.values()])
        if self.scale == "auto" and not is_plain and not isinstance(table.columns, np.ndarray):
            is_category |= _are_flags(values)
        weights = relevance_of(values, is_category) if is_category.any() else np.ones(len(used))
        weights[np.isin(list(used), list(kept))] = 1
        if metric == "gower":
            counted = [column for column, w in zip(used.values(), weights, strict=True) if w]
            codes = tuple(i for i, column in enumerate(counted) if column.categories)
            method.set_params(categorical=codes + tuple(method.categorical or ()))

        with _blaming(table):
            scale = "none" if table.is_encoded and self.scale == "auto" else self.scale
            scaler, self.standardised_ = Scaler.fit(
                values, [*used.values()], weights, metric, scale
            )
            self.treatments_, self.delimiter_ = tuple(columns), table.delimiter
            self.scaler_, self.weights_, self.clusterer_ = scaler, weights, method
            found, choice = self._divide(rows := self._rows(values))
        self.fitted_rows_ = None
        if not hasattr(method, "predict"):
            self.fitted_rows_ = np.nan_to_num(np.array(rows)), np.isnan(rows)
        own = self._own_labels(rows)
        self.numbers_ = _numbered(own, own if found is None else found, method)
        self.labels_ = self.numbers_[own]
        return values, rows, choice

    def _divide(self, rows: Array) -> tuple[Array | None, Choice | None]:
        """Fit the clusterer. Returns labels only if they are coarser than its own."""
        method, count, choice = self.clusterer_, self.n_clusters, None
        if self.height is not None:
            require(count == "auto", "give a number of clusters or a height, not both")
            return _cut(method, rows, self.height), None
        if count == "auto" and getattr(method, "distance_threshold", None) is not None:
            return _cut(method, rows, method.distance_threshold), None
        if isinstance(count, str) and not (count := _stated_count(method)):
            count = (choice := choose_n_clusters(rows, method)).n_clusters
        set_count(method, _at_most_distinct(rows, count)).fit(rows)
        return None, choice

    def _rows(self, values: Array) -> Array:
        n_missing, n_empty = count_gaps(values)
        if n_empty:
            message = f"{n_empty:,} row(s) had no value in use, and got a cluster by guess"
            warnings.warn(message, BovwWarning, stacklevel=3)
        return Scaler(*self.scaler_).transform(values, has_gaps=n_missing > 0)

    def _own_labels(self, rows: Array) -> Array:
        """By the clusterer; or, if it cannot predict, by the nearest fitted row."""
        if self.fitted_rows_ is None:
            return self.clusterer_.predict(rows)
        fitted, gaps = self.fitted_rows_
        fitted = np.where(gaps, np.nan, fitted) if gaps.any() else fitted
        return self.clusterer_.labels_[_nearest(rows, fitted, self.clusterer_)]


@contextmanager
def _blaming(table: Table) -> Iterator[None]:
    try:
        yield
    except BovwError as error:
        raise type(error)(f"{table.title}: {error}") from error


def _are_flags(values: Array) -> Array:
    """Which columns spell two categories as 0 and 1, or as 1 and 2, beside true numbers."""
    is_among = (np.isin(values, pair) | np.isnan(values) for pair in ((0, 1), (1, 2)))
    is_flag = np.any([each.all(axis=0) for each in is_among], axis=0)
    return is_flag & ~is_flag.all()


def _stated_count(method: Any) -> int:
    """The number of clusters that a clusterer was given, or 0 if it has its default."""
    name = "n_clusters" if hasattr(method, "n_clusters") else "n_components"
    count = getattr(method, name, None)
    return count if count and count != getattr(type(method)(), name) else 0


def _cut(method: Any, rows: Array, height: float) -> Array | None:
    if hasattr(method, "distance_threshold"):
        method.set_params(distance_threshold=height).fit(rows)
        return None
    has_tree = hasattr(type(method), "dendrogram_")
    require(has_tree, "only a dendrogram has heights; add --method ward, or another linkage")
    method.set_params(n_clusters=min(len(rows), _LEAVES_FOR_A_HEIGHT), branching=2)
    with warnings.catch_warnings(action="ignore", category=BovwWarning):
        labels = method.fit(rows).dendrogram_.cut(height=height)
    problem = f"that height gives {_LEAVES_FOR_A_HEIGHT} clusters or more; raise it"
    require(labels.max() + 1 < _LEAVES_FOR_A_HEIGHT, problem)
    return labels


def _at_most_distinct(rows: Array, count: int) -> int:
    """Some methods would rather part equal rows than give fewer clusters."""
    seen = set()
    for row in rows:
        seen.add(row.tobytes())
        if len(seen) >= count or count > len(rows):
            return count
    warnings.warn(f"there are only {len(seen)} distinct rows", BovwWarning, stacklevel=3)
    return len(seen)


def _numbered(own: Array, found: Array, method: Any) -> Array:
    """Our number for each of a clusterer's. Those that got no row come last."""
    count = getattr(method, "n_components", None) or getattr(method, "n_clusters", None) or 0
    numbers = np.full(max(count, own.max() + 1) + 1, -1)
    numbers[own] = by_size(found)[0]
    unused = np.flatnonzero(numbers[:-1] < 0)
    numbers[unused] = numbers.max() + 1 + np.arange(len(unused))
    return numbers


def _nearest(rows: Array, fitted: Array, method: Any) -> Array:
    """The position of each row's nearest fitted row. One that was fitted needs no search."""
    places = {row.tobytes(): place for place, row in enumerate(fitted.astype(np.float64))}
    nearest = np.array([places.get(row.tobytes(), -1) for row in rows.astype(np.float64)])
    new, distance = np.flatnonzero(nearest < 0), distance_of(method, fitted)
    others = distance.prepare(fitted)
    for part in parallel.spans(len(new), max(1, _BLOCK_CELLS // len(fitted))):
        block = distance.prepare(rows[new[part]])
        block = block if metric_of(method) == "precomputed" else distance.between(block, others)
        nearest[new[part]] = block.argmin(axis=1)
    return nearest
