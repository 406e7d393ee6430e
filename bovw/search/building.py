"""From images to a vocabulary and to postings, extracting each image once."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bovw._core import progress
from bovw._core.errors import BovwWarning, require
from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw._runtime.mapped import release, spooled
from bovw.features.base import Features, Kind
from bovw.features.corpus import Corpus
from bovw.io.identity import fingerprint, full_name, stamp
from bovw.search import postings
from bovw.search.collection import Collection
from bovw.search.database import Database
from bovw.search.embedding import HammingEmbedding
from bovw.search.query import Query
from bovw.search.ranking import Ranking
from bovw.vocabulary.vocabulary import Vocabulary

_FIRST_BATCH = 256
_FEATURES_PER_WORD, _USUAL_WORDS, _MOST_WORDS = 24, 1 << 16, 1 << 20
_LONGEST_LIST = 256  # features a word, on average, past which the vocabulary grows again
_FEWEST_SAMPLED_PER_WORD = 8
_NEIGHBOURS = 16  # that an image is checked against, for its links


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
    return learn_tree(sample, wanted, seed, corpus.n_jobs)


def learn_tree(sample: Features, n_words: int, seed: int, n_jobs: int | None) -> Vocabulary:
    # Halving would make a deep tree, and cost a fit for every word.
    n_words, branching = min(n_words, len(sample)), "auto" if n_words > 256 else 256
    words = Vocabulary(n_words, branching, idf=False, random_state=seed, n_jobs=n_jobs)
    with warnings.catch_warnings(action="ignore", category=BovwWarning):  # fewer words will do
        return words.fit_sample(sample)


def postings_of(features: Features, embedding: HammingEmbedding) -> Array:
    """An image's postings, each with its word in a fourth column."""
    words, signatures = embedding.quantise(features, 1, 1)
    packed = postings.pack(signatures[:, 0], postings.frames_of(features))
    return np.hstack([packed, words.astype(np.uint64)])


def words_and_signatures(rows: Array) -> tuple[Array, Array]:
    """From `postings_of`, back to what `HammingEmbedding.quantise` gave."""
    return np.array(rows[:, 3:]), np.array(rows[:, None, :2])


def take_in(
    corpus: Corpus, keys: list[str], embedding: HammingEmbedding, kind: Kind, first_id: int
) -> tuple[Collection, Array]:
    """The readable images; and the `postings_of` each, numbered from ``first_id``."""
    images, entries = corpus.images, list[tuple[str, str, tuple[int, int], tuple[int, ...]]]()

    def enter(position: int) -> tuple[Array, tuple[int, int], int]:
        mark, features = fingerprint(images.items[position]), corpus.features(position)
        kind.check(features)
        return postings_of(features, embedding), postings.size_of(features), mark

    def numbered() -> Iterator[Array]:
        yield np.empty((0, 4), np.uint64)
        found = images.map(
            enter, "Indexing images", corpus.n_jobs, lambda: (corpus.recipe, embedding)
        )
        for position, (rows, size, mark) in found:
            if not len(rows):
                message = f"{images.name(position)} has no features, so no search will find it"
                warnings.warn(message, BovwWarning, stacklevel=2)
            require(first_id + len(entries) < postings.MAX_IMAGES, "the index is full")
            postings.renumber(rows, first_id + len(entries))
            # A file that changed while it was being read must not pass for unchanged.
            before, item = images.stamps()[position], images.items[position]
            identity = before, mark if stamp(item) == before else 0
            entries.append((full_name(item), keys[position], identity, (*size, len(rows))))
            yield rows

    rows = spooled(numbered())
    columns: list[Any] = [[entry[column] for entry in entries] for column in range(4)]
    return Collection.of(*columns), rows


def rankings_of[Result](
    database: Database,
    rows: Array,
    first_id: int,
    use: Callable[[int, Ranking], Result],
    description: str,
    n_jobs: int | None,
) -> Iterator[tuple[int, Result]]:
    """``use`` the votes of each image from ``first_id`` on, whose postings these are."""
    shapes = database.shapes_
    ends = np.append(0, shapes[first_id:, 2].cumsum())

    def search(image: int) -> tuple[int, Result]:
        own = np.array(rows[ends[image - first_id] : ends[image - first_id + 1]])
        query = Query(postings.unpack(own), tuple(shapes[image, :2].tolist()))
        words, signatures = words_and_signatures(own)
        code = database.codes_[image] if database.codes_.size else None
        return image, use(image, Ranking(query, words, signatures, database, code=code))

    images = [image for image in range(first_id, len(shapes)) if shapes[image, 2]]
    with progress.stage(description, len(images)) as advance, parallel.serial_blas():
        for found in parallel.imap(search, images, n_jobs):
            yield found
            advance()
    release(rows)


def find_links(database: Database, rows: Array, first_id: int, n_jobs: int | None) -> Array:
    """The verified matches of the images from ``first_id`` on, whose postings these are."""

    def links_of(image: int, ranking: Ranking) -> list[tuple[int, int, int]]:
        views = ranking.views([other for other in ranking.best(_NEIGHBOURS + 1) if other != image])
        return [(image, view.image, len(view.points)) for view in views if view.is_verified]

    found = rankings_of(database, rows, first_id, links_of, "Linking views", n_jobs)
    return np.array([link for _, links in found for link in links], np.int32).reshape(-1, 3)
