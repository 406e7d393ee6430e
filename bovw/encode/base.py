"""What every encoder shares: a vocabulary, a spatial pyramid, and encoding many images."""

from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from bovw._core.errors import require
from bovw._core.estimator import Estimator, estimator, keyword, learned
from bovw._core.schema import Array, Count, Jobs, NonNegative, Seed
from bovw._runtime import parallel
from bovw.encode import layout
from bovw.encode.stream import stack_vectors
from bovw.features.base import Features
from bovw.features.corpus import Corpus
from bovw.vocabulary.vocabulary import Branching, Vocabulary, WordCount, vocabulary_in

_POOLED_CELLS = 1 << 22


@estimator
class Encoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Turns each image's features, or bare matrix of descriptors, into one vector.

    A subclass gives ``cell_length`` and ``_pool``, and may give ``_normalise`` and ``_respond``.

    Args:
        n_words: The size of the vocabulary.
        pca: Reduce descriptors to this many principal components. Bits are never reduced.
        position: Add x and y to each descriptor, with this weight.
        pyramid: The grids to pool over: ``n`` for n × n cells, or ``(rows, columns)``.
        sample_size: Descriptors to learn from. By default as many as ``Vocabulary`` takes.
        vocabulary: A fitted ``Vocabulary`` to use as it is; or, in a ``FrozenEstimator``, an
            encoder or vectorizer that has one.
        random_state: The seed of the sample and the clustering.
        n_jobs: Threads to use; all cores by default.

    Attributes:
        vocabulary_: The fitted :class:`Vocabulary`.
    """

    n_words: WordCount = 1024
    pca: Count | None = keyword(None)
    position: NonNegative = keyword(0.0)
    pyramid: layout.Pyramid = keyword((1,))
    sample_size: Count | None = keyword(None)
    vocabulary: Vocabulary | FrozenEstimator | None = keyword(None)
    random_state: Seed = keyword(None)
    n_jobs: Jobs = keyword(None)

    vocabulary_: Vocabulary = learned()

    shared: ClassVar[tuple[str, ...]] = ("vocabulary",)
    takes_bits: ClassVar[bool] = False
    is_nonnegative: ClassVar[bool] = False

    @property
    def words_(self) -> Array:
        """A word a row, in the space of :meth:`points`."""
        return self.vocabulary_.words_

    @property
    def n_sampled_(self) -> int:
        """How many descriptors the words were learned from."""
        return self.vocabulary_.n_sampled_

    @property
    def cell_length(self) -> int:
        """The length of one cell's part of a vector."""
        raise NotImplementedError

    @property
    def level_lengths(self) -> list[int]:
        """The length of each pyramid level's part of a vector."""
        return [self.cell_length * rows * columns for rows, columns in layout.grids(self.pyramid)]

    @property
    def n_dimensions(self) -> int:
        """The length of a vector."""
        return sum(self.level_lengths)

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn from a list of images' features."""
        self.check_settings()
        corpus = self._corpus(X)
        if self.vocabulary is None:
            self.vocabulary_ = self.new_vocabulary().fit(corpus)
        else:
            self.vocabulary_ = vocabulary_in(self.vocabulary)
            for name in ("n_words", "pca", "position"):
                theirs = getattr(self.vocabulary_, name)
                is_open = getattr(self, name) in (theirs, getattr(type(self), name))
                require(is_open, f"the vocabulary has {name}={theirs}; keep that")
        self._learn_weights(corpus)
        self.check_learned()
        return self

    def new_vocabulary(self) -> Vocabulary:
        """The vocabulary that ``fit`` learns, with each of our settings that it takes."""
        takes = Vocabulary().get_params(deep=False).keys() & self.get_params(deep=False).keys()
        return clone(Vocabulary(idf=False, **{name: getattr(self, name) for name in takes}))

    def transform(self, X: Any) -> Array:
        """One float32 vector an image."""
        check_is_fitted(self, "vocabulary_")
        return stack_vectors([self], self._corpus(X))

    def encode(self, features: Features | Array) -> Array:
        """The vector of one image: zero if it has no features."""
        features = self.vocabulary_.checked(features)
        if not len(features):
            return np.zeros(self.n_dimensions, np.float32)
        pieces, holdings = layout.pieces_of(features, self.pyramid)
        sums = holdings @ self._pool(self.points(features), pieces, holdings.shape[1])
        return self._normalise(sums).ravel().astype(np.float32, copy=False)

    def contributions(self, features: Features, weights: Array) -> Array:
        """Each descriptor's part in ``weights @ encode(features)``. The parts add up to it.

        Every entry of a vector is a sum over descriptors, rescaled; each takes its share of that.
        """
        if not len(features):
            return np.empty(0)
        points, (pieces, holdings) = self.points(features), layout.pieces_of(features, self.pyramid)
        sums = holdings @ self._pool(points, pieces, holdings.shape[1])
        scores = (weights * self._normalise(sums).ravel()).reshape(sums.shape)
        per_unit = np.divide(scores, sums, out=np.zeros(sums.shape), where=sums != 0)
        return self._respond(points, pieces, holdings.T @ per_unit)

    def points(self, features: Features) -> Array:
        """Descriptors in the space of the words: reduced, and with their positions if need be."""
        return self.vocabulary_.points(features)

    def quantise(self, points: Array, count: int = 1) -> tuple[Array, Array]:
        """Each point's ``count`` nearest words, and their squared or Hamming distances."""
        return self.vocabulary_.nearest(points, count, getattr(self, "probe", None))

    def check_learned(self) -> None:
        fits = self.takes_bits or self.vocabulary_.metric_ != "hamming"
        require(fits, f"{type(self).__name__} cannot encode binary descriptors; use histograms")

    @property
    def _n_features_out(self) -> int:
        return self.n_dimensions

    def _corpus(self, X: Any) -> Corpus:
        return X if isinstance(X, Corpus) else Corpus(X, n_jobs=self.n_jobs)

    def _learn_weights(self, corpus: Corpus) -> None:
        """Learn whatever needs the finished words and whole images."""

    def _pool(self, points: Array, groups: Array, n_groups: int) -> Array:
        """Sum each group's points into (groups, cell length)."""
        raise NotImplementedError

    def _normalise(self, sums: Array) -> Array:
        """From (cells, cell length) sums to the vector, by scaling each entry."""
        return powered_units(sums.astype(np.float32), 0.5)

    def _respond(self, points: Array, groups: Array, weights: Array) -> Array:
        """Each point's part in the dot product of ``weights`` with the result of ``_pool``."""
        parts = []
        for part in parallel.spans(len(points), max(1, _POOLED_CELLS // self.cell_length)):
            count = part.stop - part.start
            alone = self._pool(points[part], np.arange(count), count)
            parts.append(np.einsum("ij,ij->i", alone, weights[groups[part]]))
        return np.concatenate(parts)


@estimator
class WordEncoder(Encoder):
    """An encoder whose words are the centres of a clustering.

    Args:
        clusterer: What finds the words; a quick ``KMeans`` by default.
        branching: Put the words in a tree with this many branches at a node, or ``auto``.
        probe: Search only the groups of 32 words whose mean is within this many times the least
            squared distance. Under 1,024 words, with bits, or with None, all are searched.
    """

    clusterer: BaseEstimator | None = keyword(None)
    branching: Branching = keyword(None)
    probe: Annotated[float, Field(ge=1, le=100)] | None = keyword(None)

    def default_parts(self) -> dict[str, Any]:
        return Vocabulary().default_parts()


def powered_units(parts: Array, power: float) -> Array:
    """Entries raised to a power with their signs; each row of one length, and the whole of 1."""
    powered = np.abs(parts) ** power
    lengths = np.sqrt(np.einsum("ij,ij->i", powered, powered))
    powered /= np.where(lengths > 0, lengths * float(np.count_nonzero(lengths)) ** 0.5, 1)[:, None]
    return np.copysign(powered, parts, out=powered)
