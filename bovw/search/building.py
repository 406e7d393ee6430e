"""From images to a vocabulary and to postings, extracting each image once."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bovw._core import progress
from bovw._core.errors import BovwWarning, require
from bovw._core.schema import Array
from bovw.features.base import Features, Kind
from bovw.features.corpus import Corpus
from bovw.io.identity import fingerprint, full_name, stamp
from bovw.search import postings
from bovw.search.collection import Collection
from bovw.search.embedding import HammingEmbedding
from bovw.search.inverted import InvertedFile
from bovw.vocabulary.vocabulary import Vocabulary

_FIRST_BATCH = 256
_FEATURES_PER_WORD, _USUAL_WORDS, _MOST_WORDS = 24, 1 << 16, 1 << 20
_LONGEST_LIST = 256  # features a word, on average, past which the vocabulary grows again
_FEWEST_SAMPLED_PER_WORD = 8


@dataclass
class _IndexedImage:
    words: Array
    postings: Array
    fingerprint: int
    shape: tuple[int, int, int]


def words_for(n_features: int) -> int:
    """The size of vocabulary that suits a collection."""
    usual = min(n_features // _FEATURES_PER_WORD, _USUAL_WORDS)
    return max(1, usual, min(n_features // _LONGEST_LIST, _MOST_WORDS))


def sample_for(n_words: int) -> int:
    """How many descriptors are enough to learn that many words from."""
    return max(_FEWEST_SAMPLED_PER_WORD * n_words, _FEATURES_PER_WORD * _USUAL_WORDS)


def learn_vocabulary(corpus: Corpus, n_words: int | None, seed: int) -> Vocabulary:
    """Learn from as few images, drawn at random, as hold enough descriptors.

    The corpus remembers their features.
    """
    order = np.random.default_rng(seed).permutation(corpus.images.kept)
    found: dict[int, Features] = {}
    wanted, taken, more = 1, 0, _FIRST_BATCH
    while more > 0 and taken < len(order):
        batch = corpus.only(order[taken : taken + more].tolist())
        found.update(batch.map(lambda features: features, "Extracting features"))
        taken, total = taken + more, sum(map(len, found.values()))
        mean = total / max(1, len(found))
        wanted = n_words or words_for(round(mean * len(corpus.images.kept)))
        more = round((sample_for(wanted) - total) / mean) if mean else taken
    corpus.remember(found)
    with progress.silenced():
        drawn = Corpus([found[position] for position in sorted(found)], n_jobs=corpus.n_jobs)
        sample = drawn.sample(sample_for(wanted), seed, with_positions=False)
    problem = f"cannot make {wanted:,} words from {len(sample):,} descriptors"
    require(len(sample) >= wanted or not n_words, f"{problem}; ask for fewer words or add images")
    # Halving would make a deep tree, and cost a fit for every word.
    wanted = min(wanted, len(sample))
    words = Vocabulary(
        wanted, "auto" if wanted > 256 else 256, idf=False, random_state=seed, n_jobs=corpus.n_jobs
    )
    with warnings.catch_warnings(action="ignore", category=BovwWarning):  # fewer words will do
        return words.fit_sample(sample)


def take_in(
    corpus: Corpus,
    embedding: HammingEmbedding,
    kind: Kind,
    kept: Collection,
    earlier: tuple[InvertedFile, Array] | None,
) -> tuple[InvertedFile, Collection]:
    """Add the images of a corpus after those that are kept of an earlier file."""
    names: list[str] = []
    identities, shapes = [], []

    def numbered() -> Iterator[tuple[Array, Array]]:
        images = corpus.images

        def enter(position: int) -> _IndexedImage:
            file_fingerprint = fingerprint(images.items[position])
            return _indexed(corpus.features(position), embedding, kind, file_fingerprint)

        entries = images.map(
            enter, "Indexing images", corpus.n_jobs, lambda: (corpus.recipe, embedding)
        )
        for position, entry in entries:
            if not len(entry.words):
                message = f"{images.name(position)} has no features, so no search will find it"
                warnings.warn(message, BovwWarning, stacklevel=2)
            require(len(kept.names) + len(names) < postings.MAX_IMAGES, "the index is full")
            postings.renumber(entry.postings, len(kept.names) + len(names))
            names.append(full_name(images.items[position]))
            # A file that changed while it was being read must not pass for unchanged.
            is_steady = stamp(images.items[position]) == images.stamps()[position]
            identities.append((images.stamps()[position], entry.fingerprint if is_steady else 0))
            shapes.append(entry.shape)
            yield entry.words, entry.postings

    file = InvertedFile.build(embedding.vocabulary.n_words_, numbered(), earlier)
    return file, kept.plus(names, identities, shapes)


def _indexed(
    features: Features, embedding: HammingEmbedding, kind: Kind, file_fingerprint: int
) -> _IndexedImage:
    kind.check(features)
    words, signatures = embedding.quantise(features, 1, 1)
    packed = postings.pack(signatures[:, 0], postings.frames_of(features))
    return _IndexedImage(
        words[:, 0], packed, file_fingerprint, (*postings.size_of(features), len(features))
    )
