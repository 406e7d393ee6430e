"""A visual vocabulary (Sivic and Zisserman 2003), flat or a tree (Nistér and Stewénius 2006)."""

import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from bovw._core import progress
from bovw._core.errors import BovwWarning, require
from bovw._core.estimator import Estimator, estimator, generator, is_fitted, keyword, learned
from bovw._core.registry import register
from bovw._core.schema import Array, Count, Jobs, NonNegative, Seed
from bovw._native.jit import kernel, read_only
from bovw.cluster.base import find_centres
from bovw.features.base import Features, Kind, as_features
from bovw.features.corpus import Corpus
from bovw.io.identity import is_path
from bovw.io.images import PathLike
from bovw.neighbors.codebook import Codebook, Metric
from bovw.neighbors.grouped import GroupedCodebook
from bovw.neighbors.packed_tree import PackedTree
from bovw.neighbors.tree import Tree
from bovw.vocabulary.projection import Projector, fit_projection
lazy from bovw.cluster.hierarchy.divisive import HierarchicalKMeans
lazy from bovw.cluster.kmeans import KMeans
lazy from bovw.vocabulary import exchange

type WordCount = Annotated[int, Field(ge=1, le=1 << 22)]
type Branching = Annotated[int, Field(ge=2)] | Literal["auto"] | None

_SAMPLE_PER_WORD, _SAMPLE_PER_LEAF, _SAMPLE_RANGE = 100, 16, (100_000, 2_000_000)
_UNWEIGHTED = np.empty(0)
_PROBED_WORDS = 1024  # with fewer, choosing the groups costs as much as it saves


@register("vocabulary")
@estimator
class Vocabulary(TransformerMixin, Estimator):
    """Visual words, learned from the descriptors of some images: a matrix or `Features` each.

    Args:
        n_words: How many words to learn.
        branching: Make a tree with this many branches at a node, which is far quicker to learn
            and to search, but may miss the nearest word. ``auto`` takes few levels.
        metric: ``hamming`` if bare matrices hold bits packed in bytes.
        pca: Reduce descriptors to this many principal components. Bits are never reduced.
        position: Add x and y to each descriptor, with this weight.
        sample_size: Descriptors to learn from. By default 100 a word, or 16 in a tree, from
            100,000 to 2,000,000.
        clusterer: What finds the words, or splits a node; a quick ``KMeans`` by default.
        idf: Learn each word's inverse document frequency.
        random_state: The seed of the sample and the clustering.
        n_jobs: Threads to use; all cores by default.

    Attributes:
        centers_: The words, in the space of :meth:`points`, and then a tree's inner nodes.
        idf_: ``1 + log((1 + images) / (1 + images with the word))``, or None without ``idf``.
        mixture_: The clusterer, if it is a mixture, as Fisher vectors need.
        n_sampled_: How many descriptors the words were learned from.
    """

    n_words: WordCount = 1024
    branching: Branching = None
    metric: Metric = "euclidean"
    pca: Count | None = keyword(None)
    position: NonNegative = keyword(0.0)
    sample_size: Count | None = keyword(None)
    clusterer: BaseEstimator | None = keyword(None)
    idf: bool = keyword(True)
    random_state: Seed = keyword(None)
    n_jobs: Jobs = keyword(None)

    descriptor_length_: int = learned()
    metric_: Metric = learned()
    source_: str | None = learned()
    n_sampled_: int = learned()
    projection_: Array | None = learned()
    centers_: Array = learned()
    child_starts_: Array | None = learned()
    children_: Array | None = learned()
    mixture_: BaseEstimator | None = learned()
    idf_: Array | None = learned()
    dbow_: tuple[int, int] | None = learned()  # the scoring and weighting of a file that was read

    def default_parts(self) -> dict[str, Any]:
        # A vocabulary gains little from the last percent of error, which is most of the time.
        return {"clusterer": KMeans(tol=5e-3, refine=False)}

    @property
    def words_(self) -> Array:
        """A word a row."""
        return self.centers_ if self.tree_ is None else self.centers_[: self.tree_.n_leaves]

    @property
    def n_words_(self) -> int:
        """Fewer than ``n_words`` only for a tree that had fewer distinct descriptors."""
        return len(self.words_)

    @property
    def tree_(self) -> Tree | None:
        if self.child_starts_ is None or self.children_ is None:
            return None
        return Tree(self.centers_, self.child_starts_, self.children_, self.metric_)

    @property
    def kind_(self) -> Kind:
        return Kind(self.descriptor_length_, self.metric_, self.source_)

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn from a list with the descriptors of each image."""
        self.check_settings()
        corpus = self._corpus(X, self.metric)
        found, readable, hashes = corpus.images.executor.once(
            lambda: (clone(self), corpus.recipe, corpus.images.identity()),
            partial(self._learn, corpus),
        )
        self.__dict__.update(found)
        corpus.images.hashes |= hashes
        if untold := set(corpus.images.kept) - set(readable):  # an earlier run skipped them
            list(corpus.only(untold).map(len, "Checking skipped files"))
        self.idf_ = self.inverse_document_frequencies(corpus) if self.idf else None
        return self

    def fit_sample(self, sample: Features) -> Self:
        """Learn the words, with no IDF, from all of these descriptors."""
        self.descriptor_length_, self.metric_, self.source_ = Kind.of(sample)
        problem = f"cannot make {self.n_words:,} words from {len(sample):,} descriptors"
        is_enough = self.branching or len(sample) >= self.n_words  # a tree grows as far as it can
        require(is_enough, f"{problem}; ask for fewer words or add images")
        self.n_sampled_, self.dbow_ = len(sample), None
        self.projection_ = self.child_starts_ = self.children_ = self.mixture_ = self.idf_ = None
        if sample.metric != "hamming" and (self.pca or self.position):
            self.projection_ = fit_projection(sample.descriptors, self.pca, self.position)
        learn = self._learn_tree if self.branching else self._learn_flat
        with (
            progress.stage(f"Learning {self.n_words:,} word{'s' * (self.n_words != 1)}"),
            progress.silenced(),
        ):
            n_used = learn(self.points(sample))
        if n_used < self.n_words:
            message = f"only {n_used:,} of {self.n_words:,} words are used: few descriptors differ"
            warnings.warn(message, BovwWarning, stacklevel=2)
        return self

    @classmethod
    def read(cls, path: PathLike) -> Self:
        """Read ORB-SLAM's text, DBoW2's or DBoW3's YAML, or OpenCV's matrix of centres.

        A file may be gzipped. Its words keep the numbers and the weights that DBoW gives them.
        """
        tree, weights, kinds = exchange.read(Path(path))
        is_flat = len(tree.starts) == 2 and (np.diff(tree.children) > 0).all()
        branching = None if is_flat else max(2, int(np.diff(tree.starts).max()))
        words = cls(tree.n_leaves, branching, tree.metric, idf=weights is not None)
        words.descriptor_length_ = tree.centres.shape[1]
        words.metric_ = tree.metric
        words.source_ = None
        words.n_sampled_, words.projection_, words.mixture_ = 0, None, None
        words.centers_ = tree.centres[: tree.n_leaves if is_flat else None]
        words.idf_ = weights
        words.dbow_ = kinds
        words.child_starts_, words.children_ = (
            (None, None) if is_flat else (tree.starts, tree.children)
        )
        return words

    def export(self, path: PathLike, format: str | None = None) -> None:
        """Write a file for ``orb-slam``, ``dbow2``, ``dbow3`` or ``opencv``.

        By default ``.txt`` is ORB-SLAM's, ``.yml`` DBoW2's and ``.xml`` OpenCV's; ``.gz`` packs it.
        """
        check_is_fitted(self, "centers_")
        problem = "these words lie in a space of their own, which no other tool's file can hold"
        require(self.projection_ is None, f"{problem}; learn them without pca and position")
        tree = self.tree_ or Tree.flat(self.centers_, self.metric_)
        exchange.write(Path(path), format, exchange.Words(tree, self.idf_, self.dbow_))

    def assign(self, descriptors: Features | Array | None) -> Array:
        """The number of each descriptor's word."""
        check_is_fitted(self, "centers_")
        features = self.checked(descriptors)
        if not len(features):
            return np.empty(0, np.int32)
        return self.nearest(self.points(features), n_jobs=self.n_jobs)[0][:, 0]

    def transform(self, X: Any) -> sparse.csr_array:
        """Each image's bag of words: counts times ``idf_``, summing to 1 unless there are none."""
        check_is_fitted(self, "centers_")

        starts, words = [0], []
        for found in self._words_of(X):
            starts.append(starts[-1] + len(found))
            words.append(np.sort(found))
        require(words, "the list of images is empty")
        indices, indptr = np.concatenate(words), np.array(starts, np.int32)
        values, counts_once = np.empty(len(indices)), bool(self.dbow_ and self.dbow_[1] >= 2)
        weights = read_only(_UNWEIGHTED if self.idf_ is None else self.idf_)
        count = _fill_bags(indices, indptr, weights, counts_once, values)
        return sparse.csr_array(
            (values[:count], indices[:count], indptr), (len(words), self.n_words_)
        )

    def checked(self, descriptors: Features | Array | None) -> Features:
        """Descriptors as features, unless they are of another kind than the words."""
        self.kind_.check(features := as_features(descriptors, self.metric_))
        return features

    def points(self, features: Features) -> Array:
        """Descriptors in the space of the words: reduced, and with their positions if need be."""
        if (matrix := self.projection_) is None:
            return features.descriptors
        dtype, is_placed = features.descriptors.dtype, bool(self.position)
        project = self._derived(f"{dtype}", matrix, lambda: Projector(matrix, dtype, is_placed))
        return project(features.descriptors, features.positions() if is_placed else None)

    def nearest(
        self, points: Array, count: int = 1, probe: float | None = None, n_jobs: int | None = 1
    ) -> tuple[Array, Array]:
        """Each point's ``count`` nearest words, and their squared or Hamming distances."""
        words, count = self.centers_, min(count, self.n_words_)
        if (tree := self.tree_) is not None:
            is_packed = PackedTree.takes(tree, points)
            search = self._derived("tree", words, lambda: PackedTree(tree)) if is_packed else tree
            return search.nearest(points, count, n_jobs)
        if probe and self.metric_ != "hamming" and len(words) >= _PROBED_WORDS:
            codebook = self._derived(f"probe {probe}", words, lambda: GroupedCodebook(words, probe))
        else:
            codebook = self._derived("exact", words, lambda: Codebook(words, self.metric_))
        return codebook.nearest(points, count, n_jobs)

    def inverse_document_frequencies(self, corpus: Corpus) -> Array:
        """Smoothed as scikit-learn's are, so that a word that every image has still counts."""
        n_images, having = 0, np.zeros(self.n_words_)
        for _, words in corpus.map(self.assign, "Weighing words", self):
            having[words] += 1  # once, however often a word is there
            n_images += 1
        return 1 + np.log((1 + n_images) / (1 + having))

    def check_learned(self) -> None:
        length = self.descriptor_length_
        if self.projection_ is not None:
            require(self.projection_.shape[:-1] == (length + 3,), "the projection is misshapen")
            length = self.projection_.shape[1]
        is_typed = self.metric_ != "hamming" or self.centers_.dtype == np.uint8
        is_sound = self.centers_.shape[1:] == (length,) and self.centers_.size and is_typed
        require(is_sound, "the words have the wrong shape")
        if self.tree_ is not None:
            self.tree_.check()
        require(self.idf_ is None or self.idf_.shape == (self.n_words_,), "the IDF is misshapen")
        means = getattr(self.mixture_, "means_", self.words_)
        require(means.shape == self.words_.shape, "the mixture has the wrong shape")

    def _words_of(self, X: Any) -> Iterable[Array]:
        if isinstance(X, list) and len(X) == 1:  # a frame at a time needs no pass
            return [self.assign(X[0])]
        return (
            words for _, words in self._corpus(X, self.metric_).map(self.assign, "Counting words")
        )

    def _corpus(self, X: Any, metric: Metric) -> Corpus:
        if isinstance(X, Corpus):
            return X
        is_list = isinstance(X, Iterable) and not isinstance(X, str) and getattr(X, "ndim", 0) != 2
        require(is_list, "give a list with the descriptors of each image, even of one")
        return Corpus([as_features(each, metric) for each in X], n_jobs=self.n_jobs)

    def _learn(self, corpus: Corpus) -> tuple[dict[str, Any], list[int], dict[int, Array]]:
        """What was learned, and from which images."""
        usual = self.n_words * (_SAMPLE_PER_LEAF if self.branching else _SAMPLE_PER_WORD)
        size = self.sample_size or max(int(np.clip(usual, *_SAMPLE_RANGE)), self.n_words)
        require(size >= self.n_words, f"sample_size must be at least n_words, {self.n_words:,}")
        seed = int(generator(self.random_state).integers(2**32))
        self.fit_sample(corpus.sample(size, seed, with_positions=bool(self.position)))
        found = {key: value for key, value in vars(self).items() if key.endswith("_")}
        return found, corpus.images.kept, corpus.images.hashes

    def _learn_flat(self, points: Array) -> int:
        clusterer = self._new_part("clusterer")
        is_mixture = getattr(clusterer, "covariance_type", None) == "diag"
        problem = "Gaussians cannot encode binary descriptors; use histograms"
        require(not is_mixture or self.metric_ != "hamming", problem)
        with warnings.catch_warnings(action="ignore", category=BovwWarning):
            centres = find_centres(clusterer, self.n_words, points, metric=self.metric_)
        self.centers_ = np.resize(centres, (self.n_words, points.shape[1]))
        if is_mixture:
            self.mixture_ = clusterer
            return self.n_words
        labels = getattr(clusterer, "labels_", np.arange(self.n_words))
        return min(len(np.unique(labels)), len(centres))

    def _learn_tree(self, points: Array) -> int:
        method = HierarchicalKMeans(
            min(self.n_words, len(points)), self.branching or "auto", self.clusterer, self.metric_
        )
        method.set_params(random_state=self.random_state, n_jobs=self.n_jobs)
        if self.metric_ == "hamming" and self.branching != "auto":  # as DBoW's readers expect
            method.set_params(max_branching=self.branching)
        with warnings.catch_warnings(action="ignore", category=BovwWarning):
            tree = method.fit(points).tree_
        is_bytes = points.dtype == np.uint8  # whole numbers are compared several times as fast
        self.centers_ = np.rint(tree.centres).astype(np.uint8) if is_bytes else tree.centres
        self.child_starts_, self.children_ = tree.starts, tree.children
        return tree.n_leaves


@kernel
def _fill_bags(
    words: Array, starts: Array, weights: Array, counts_once: bool, values: Array
) -> int:
    """Turn each image's sorted words into a sparse row, in place, without those of no weight."""
    count = stop = 0
    for image in range(len(starts) - 1):
        first, start, stop, total = count, stop, starts[image + 1], 0.0
        for entry in range(start, stop):
            word = words[entry]
            weight = weights[word] if len(weights) else 1.0
            if weight > 0 and (count == first or words[count - 1] != word):
                words[count], values[count], total, count = word, weight, total + weight, count + 1
            elif weight > 0 and not counts_once:
                values[count - 1], total = values[count - 1] + weight, total + weight
        for entry in range(first, count):
            values[entry] /= total
        starts[image + 1] = count
    return count


def vocabulary_in(model: Any) -> Vocabulary:
    """A vocabulary itself, or that of a fitted encoder, vectorizer, classifier or index."""
    require(not is_path(model), "give a model, as bovw.load reads it from its file")
    model = getattr(model, "estimator", model)  # out of a FrozenEstimator
    found = model if isinstance(model, Vocabulary) else getattr(model, "vocabulary_", None)
    problem = f"{type(model).__name__} holds no fitted vocabulary; fit it first"
    require(found is not None and is_fitted(found), problem)
    return found  # type: ignore[return-value]
