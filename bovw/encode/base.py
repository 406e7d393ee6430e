"""What every encoder shares: learning from a sample, and encoding many images."""

from functools import partial
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from bovw._core import progress
from bovw._core.errors import require
from bovw._core.estimator import Estimator, estimator, generator, keyword, learned
from bovw._core.schema import Array, Count, Jobs, NonNegative, Seed
from bovw.encode import layout
from bovw.encode.corpus import Corpus, Kind, as_features
from bovw.encode.projection import Projector, fit_projection
from bovw.encode.stream import stack_vectors
from bovw.features.base import Features
from bovw.neighbors.codebook import Codebook, Metric

type WordCount = Annotated[int, Field(ge=1, le=1 << 22)]

_SAMPLE_PER_WORD = 100
_SAMPLE_RANGE = 100_000, 2_000_000


@estimator
class Encoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Turns each image's features, or bare matrix of descriptors, into one vector.

    A subclass gives ``_learn_words``, ``cell_length``, ``_pool``, ``_respond`` and ``_normalise``.

    Args:
        n_words: The size of the vocabulary.
        pca: Reduce descriptors to this many principal components. Bits are never reduced.
        position: Add x and y to each descriptor, with this weight.
        pyramid: The grids to pool over: ``n`` for n × n cells, or ``(rows, columns)``.
        sample_size: Descriptors to learn from. By default 100 a word, from 100,000 to 2,000,000.
        vocabulary: A fitted encoder or vectorizer, in a ``FrozenEstimator``, to take words from.
        random_state: The seed of the sample and the clustering.
        n_jobs: Threads to use; all cores by default.

    Attributes:
        words_: The vocabulary, a word a row, in the space of :meth:`points`.
        n_sampled_: How many descriptors the words were learned from.
    """

    n_words: WordCount = 1024
    pca: Count | None = keyword(None)
    position: NonNegative = keyword(0.0)
    pyramid: layout.Pyramid = keyword((1,))
    sample_size: Count | None = keyword(None)
    vocabulary: FrozenEstimator | None = keyword(None)
    random_state: Seed = keyword(None)
    n_jobs: Jobs = keyword(None)

    descriptor_length_: int = learned()
    metric_: Metric = learned()
    source_: str | None = learned()
    n_sampled_: int = learned()
    projection_: Array | None = learned()
    words_: Array = learned()

    takes_bits: ClassVar[bool] = False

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
            found, readable = corpus.images.executor.once(
                partial(self._recipe, corpus), partial(self._learn, corpus)
            )
            self.__dict__.update(found)
            if untold := set(corpus.images.kept) - set(readable):  # an earlier run skipped them
                list(corpus.only(untold).map(len, "Checking skipped files"))
        else:
            self._adopt(self.vocabulary.estimator)
        self._learn_weights(corpus)
        return self

    def transform(self, X: Any) -> Array:
        """One float32 vector an image."""
        check_is_fitted(self, "words_")
        return stack_vectors([self], [self._corpus(X)])

    def encode(self, features: Features | Array) -> Array:
        """The vector of one image: zero if it has no features."""
        features = as_features(features)
        Kind(self.descriptor_length_, self.metric_, self.source_).check(features)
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
        if (matrix := self.projection_) is None:
            return features.descriptors
        kind, is_placed = features.descriptors.dtype, bool(self.position)
        project = self._derived(
            f"{kind} projector", matrix, lambda: Projector(matrix, kind, is_placed)
        )
        return project(features.descriptors, features.positions() if is_placed else None)

    def quantise(self, points: Array, count: int = 1) -> tuple[Array, Array]:
        """Each point's ``count`` nearest words, and their squared or Hamming distances."""
        return self._codebook().nearest(points, min(count, len(self.words_)))

    def check_learned(self) -> None:
        length = self.descriptor_length_
        if self.projection_ is not None:
            require(self.projection_.shape[:-1] == (length + 3,), "the projection is misshapen")
            length = self.projection_.shape[1]
        require(self.words_.shape == (self.n_words, length), "the words have the wrong shape")

    @property
    def _n_features_out(self) -> int:
        return self.n_dimensions

    def _codebook(self) -> Codebook:
        return self._derived("codebook", self.words_, lambda: Codebook(self.words_, self.metric_))

    def _corpus(self, X: Any) -> Corpus:
        return X if isinstance(X, Corpus) else Corpus(X, n_jobs=self.n_jobs)

    def _recipe(self, corpus: Corpus) -> object:
        return clone(self), corpus.recipe, corpus.images.identity()

    def _learn(self, corpus: Corpus) -> tuple[dict[str, Any], list[int]]:
        """What was learned, and from which images."""
        points = self._sample(corpus)
        with progress.stage(f"Learning {self.n_words:,} words"), progress.silenced():
            self._learn_words(points)
        return self._learned(), corpus.images.kept

    def _learned(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key.endswith("_")}

    def _sample(self, corpus: Corpus) -> Array:
        """Draw the training sample, learn its kind and its projection, and give its points."""
        size = self.sample_size or int(np.clip(_SAMPLE_PER_WORD * self.n_words, *_SAMPLE_RANGE))
        require(size >= self.n_words, f"sample_size must be at least n_words, {self.n_words:,}")
        seed = int(generator(self.random_state).integers(2**32))
        sample = corpus.sample(size, seed, with_positions=bool(self.position))
        self.descriptor_length_, self.metric_, self.source_ = Kind.of(sample)
        self.n_sampled_, self.projection_ = len(sample), None
        fits = self.takes_bits or sample.metric != "hamming"
        require(fits, f"{type(self).__name__} cannot encode binary descriptors; use histograms")
        problem = f"cannot make {self.n_words:,} words from {len(sample):,} descriptors"
        require(len(sample) >= self.n_words, f"{problem}; ask for fewer words or add images")
        if sample.metric != "hamming" and (self.pca or self.position):
            self.projection_ = fit_projection(sample.descriptors, self.pca, self.position)
        return self.points(sample)

    def _adopt(self, other: Encoder) -> None:
        """Take over another encoder's words, and all that they rest on."""
        is_alike = type(other) is type(self) and hasattr(other, "words_")
        require(is_alike, f"vocabulary must be a fitted {type(self).__name__}")
        for name in ("n_words", "pca", "position"):
            theirs = getattr(other, name)
            require(getattr(self, name) == theirs, f"the vocabulary has {name}={theirs}; keep that")
        self.__dict__.update(other._learned())

    def _learn_words(self, points: Array) -> None:
        raise NotImplementedError

    def _learn_weights(self, corpus: Corpus) -> None:
        """Learn whatever needs the finished words and whole images."""

    def _pool(self, points: Array, groups: Array, n_groups: int) -> Array:
        """Sum each group's points into (groups, cell length)."""
        raise NotImplementedError

    def _respond(self, points: Array, groups: Array, weights: Array) -> Array:
        """Each point's part in the dot product of ``weights`` with the result of ``_pool``."""
        raise NotImplementedError

    def _normalise(self, sums: Array) -> Array:
        """From (cells, cell length) sums to the vector, by scaling each entry."""
        raise NotImplementedError


def powered_units(parts: Array, power: float) -> Array:
    """Entries raised to a power with their signs; each row of one length, and the whole of 1."""
    powered = np.abs(parts) ** power
    lengths = np.sqrt(np.einsum("ij,ij->i", powered, powered))
    powered /= np.where(lengths > 0, lengths * float(np.count_nonzero(lengths)) ** 0.5, 1)[:, None]
    return np.copysign(powered, parts, out=powered)
