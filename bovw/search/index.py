"""An index of images, searched by what they show."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bovw._core.errors import BovwWarning, require
from bovw._core.estimator import Estimator, estimator, generator, is_fitted, keyword, learned
from bovw._core.registry import register
from bovw._core.schema import Array, Count, Jobs, Seed
from bovw._runtime import parallel
from bovw._runtime.mapped import blocks_of, spooled
from bovw._runtime.stored import StoredArray
from bovw.encode.sketch import CODE_LENGTH
from bovw.features.base import Extractor, Kind
from bovw.features.channels import Channels, MaxSide
from bovw.features.corpus import Corpus
from bovw.features.learned import Learned
from bovw.features.opencv import ORB
from bovw.features.sift import SIFT
from bovw.io import raster
from bovw.io.identity import full_name
from bovw.io.image_set import ImageSet
from bovw.io.images import PathLike
from bovw.io.reader import ImageReader
from bovw.io.regions import Region
from bovw.search import building, postings
from bovw.search.collection import Collection, read_key, spelled_key
from bovw.search.database import Database
from bovw.search.embedding import HammingEmbedding
from bovw.search.likeness import Likeness
from bovw.search.plan import Changes, Plan, plan_update
from bovw.search.query import Query, read_query
from bovw.search.ranking import Ranking, best_hits
from bovw.search.results import SearchResult
from bovw.search.segments import Segment
from bovw.vocabulary.vocabulary import Vocabulary, WordCount, vocabulary_in

type Keys = Iterable[str | int | None] | None

_WORDS_PER_QUERY_FEATURE = 3


@register("image_index")
@estimator
class ImageIndex(Estimator):
    """Finds the images that show the same object or scene as a query.

    An image is a path, a file's bytes, an open file, a Pillow image, an array, or its `Features`.

    Args:
        extractor: ``SIFT`` that also looks in faint images, by default.
        n_words: The size of the vocabulary. By default it follows the collection's.
        max_side: Larger images are reduced to this many pixels, and queries to twice as many.
        n_candidates: How many of the best images are verified, if ``top`` is less. 0 is none.
        min_inliers: Verify a hit by this many matching points alone, and not by its probability.
        mirrors: Also find mirror images.
        diffusion: The share of its score that a verified hit passes on to the indexed views that
            match it. With 0, indexing does not look for those.
        vocabulary: A fitted ``Vocabulary`` to use as it is. It decides the default extractor.
        channels: The bands of the images to use, by name or by number from 0; all by default.
        network: A ``Learned`` extractor, which also finds things of the same kind, and places in
            other light. The keypoints still verify.
        random_state: The seed of the vocabulary.
        n_jobs: Threads to use; all cores by default.

    Attributes:
        paths_: The absolute path of each image, or None for one given without a file.
        keys_: The key of each image, or None.
        vocabulary_: The words.
        changes_: What the last ``fit``, ``update``, ``add`` or ``remove`` did.
    """

    extractor: Extractor | None = None
    n_words: WordCount | None = None
    max_side: MaxSide = 800
    n_candidates: Annotated[int, Field(ge=0)] = keyword(40)
    min_inliers: Annotated[int, Field(ge=4)] | None = keyword(None)
    mirrors: bool = keyword(True)
    diffusion: Annotated[float, Field(ge=0, lt=1)] = keyword(0.9)
    vocabulary: Vocabulary | None = keyword(None)
    channels: raster.Channels = keyword(None)
    network: Learned | None = keyword(None)
    random_state: Seed = keyword(None)
    n_jobs: Jobs = keyword(None)

    extractor_: Extractor = learned()
    source_: str | None = learned()
    reader_: ImageReader = learned()
    vocabulary_: Vocabulary = learned()
    signature_axes_: Array = learned()
    likeness_: Likeness | None = learned()
    database_: Database = learned()
    n_founders_: Annotated[int, Field(ge=0)] = learned()  # the first images, which gave the words

    shared: ClassVar[tuple[str, ...]] = ("vocabulary",)
    holds_paths: ClassVar[bool] = True

    def default_parts(self) -> dict[str, Any]:
        kind = getattr(self.vocabulary, "kind_", Kind(128, "euclidean", None))
        sift = SIFT(2000, 0.003, root=kind.source not in ("SIFT", "dense SIFT"))
        return {"extractor": ORB() if kind.metric == "hamming" else sift}

    @property
    def paths_(self) -> list[Path | None]:
        return [Path(name) if name else None for name in self.database_.images.names]

    @property
    def keys_(self) -> list[str | int | None]:
        return list(map(read_key, self.database_.images.keys))

    @property
    def n_images_(self) -> int:
        return len(self.database_.ids)

    @property
    def n_features_(self) -> int:
        return int(self.database_.shapes_[self.database_.ids, 2].sum())

    @property
    def n_words_(self) -> int:
        return self.vocabulary_.n_words_

    def fit(self, X: Any, y: object = None, *, keys: Keys = None) -> Self:
        """Learn a vocabulary from a list of images, and index them, under any ``keys``."""
        self.check_settings()
        images = ImageSet.of(X)
        plan = plan_update(Collection.empty(), images.items, 1, keys=_spelled(keys, images))
        self._build(images.of_items(plan.pending), plan.keys)
        self.changes_ = Changes(self.n_images_, 0, 0, 0, 0, rebuilt=False)
        return self

    def add(self, X: Any, keys: Keys = None) -> Self:
        """Index further images. One whose file or key is in the index replaces that entry.

        A key is text or a whole number of the caller's own, which comes back in each hit.
        """
        if not is_fitted(self):
            return self.fit(X, keys=keys)
        return self._update(ImageSet.of(X, may_be_empty=True), None, keys)

    def remove(self, images: Any) -> Self:
        """Take out the images that have these keys, or else these paths."""
        check_is_fitted(self, "database_")
        known, is_kept = self.database_.images, np.ones(self.n_images_, bool)
        by_key, by_name = (
            {text: i for i, text in enumerate(texts) if text} for texts in (known.keys, known.names)
        )
        for each in [images] if isinstance(images, str | int | os.PathLike) else images:
            key = "" if isinstance(each, os.PathLike) else spelled_key(each)
            position = by_key.get(key, by_name.get(full_name(each)))
            require(position is not None, f"the index has no image with the key or path {each!r}")
            is_kept[position] = False
        plan = Plan(known.take(np.flatnonzero(is_kept)), is_kept, [], [], [], 0)
        self._extend(plan, ImageSet([], may_be_empty=True))
        self.changes_ = plan.changes(rebuilt=False)
        return self

    def update(self, X: Any = (), roots: Sequence[PathLike] = ()) -> Self:
        """Add images, and follow the indexed files that were changed, moved or deleted.

        Only new content is extracted, unless the collection has outgrown its vocabulary: then
        all is built again. A file that has moved is recognised if its new path is in ``X``.
        With ``roots``, the folders that ``X`` came from, a whole folder that is missing outside
        them is taken for an unplugged drive, and stays.
        """
        check_is_fitted(self, "database_")
        self._update(ImageSet.of(X, may_be_empty=True), roots, None)
        if self.changes_.unchanged == self.n_images_ and not self.changes_.removed:
            for segment in self.database_.segments_:  # with nothing to do, it is a check-up
                segment.verify()
        return self

    def refit(self, X: Any = (), roots: Sequence[PathLike] = ()) -> Self:
        """Like :meth:`update`, but build everything again under the present settings."""
        images = ImageSet.of(X, may_be_empty=True)
        plan = plan_update(self.database_.images, images.items, self.n_jobs, roots)
        require(plan.is_repeatable, "some indexed images cannot be read again; use --rebuild")
        keys = list(map(read_key, plan.kept.keys + plan.keys))
        return self.fit(images.of_items(plan.kept.names + plan.pending), keys=keys)

    def search(self, query: Any, top: Count = 10, region: Region | None = None) -> SearchResult:
        """The ``top`` images most like a query, or like its ``region``: x, y, width and height."""
        check_is_fitted(self, "database_")
        require(isinstance(top, int | np.integer) and top >= 1, f"top must be 1 or more, not {top}")
        rankings, n_features = self.rank(query, region, self.mirrors and self.n_candidates > 0)
        n_checked = self.n_candidates and max(top, self.n_candidates)
        with parallel.serial_blas():
            hits = best_hits(rankings, top, n_checked, self.diffusion) if rankings else []
        return SearchResult(hits, n_features)

    def rank(
        self, query: Any, region: Region | None = None, with_mirror: bool = False
    ) -> tuple[list[Ranking], int]:
        """The votes of a query and perhaps its mirror image, if any; and its number of features."""
        looks, corner, picture = read_query(query, region, self._channels, with_mirror)
        self._kind.check(looks[0])
        database = self.database_
        code = self.likeness_.code_of_picture(picture) if self.likeness_ and picture else None

        def ranking(is_mirrored: bool) -> Ranking:
            features = looks[is_mirrored]
            asked = Query(
                postings.frames_of(features), postings.size_of(features), corner, is_mirrored
            )
            quantised = self._embedding.quantise(features, _WORDS_PER_QUERY_FEATURE, 1)
            return Ranking(asked, *quantised, database, self.min_inliers, code=code)

        n_looks = len([*takewhile(len, looks)]) or code is not None
        sides = [False, True][: n_looks * bool(len(database.ids))]
        with parallel.serial_blas():
            return parallel.map_all(ranking, sides, self.n_jobs), len(looks[0])

    def moved(self, before: str, now: str) -> None:
        images = self.database_.images.moved_with(before, now)
        self.database_ = self.database_.keeping(np.arange(self.n_images_), images)

    def leave_file(self) -> None:
        for segment in self.database_.segments_:
            if isinstance(segment.postings_, StoredArray) and len(segment):
                segment.postings_ = spooled(blocks_of(segment.postings_))

    def check_learned(self) -> None:
        self._embedding.check()
        width = 2 * CODE_LENGTH if self.likeness_ else 0
        require(self.database_.codes_.shape[1] == width, "its codes do not match its network")
        highest = max(segment.words_.max(initial=0) for segment in self.database_.segments_)
        require(highest < self.n_words_, "the inverted file has words that the vocabulary lacks")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags

    @property
    def _embedding(self) -> HammingEmbedding:
        return HammingEmbedding(self.vocabulary_, self.signature_axes_)

    @property
    def _channels(self) -> Channels:
        return Channels((self.extractor_,), reader=self.reader_, max_side=self.max_side)

    @property
    def _kind(self) -> Kind:
        return self.vocabulary_.kind_._replace(source=self.source_)

    def _readable(self, images: ImageSet) -> list[int]:
        def glance(position: int) -> None:
            if full_name(images.items[position]):
                self.reader_.read(images.items[position], max_side=1)

        return [position for position, _ in images.map(glance, "Checking new files", self.n_jobs)]

    def _corpus(self, images: ImageSet, channels: Channels) -> Corpus:
        images.stamps()  # noted before any file is read
        return Corpus(images, channels, self.n_jobs)

    def _update(self, images: ImageSet, roots: Sequence[PathLike] | None, keys: Keys) -> Self:
        self.check_settings()
        plan = plan_update(
            self.database_.images, images.items, self.n_jobs, roots, _spelled(keys, images)
        )
        if self.vocabulary is None and plan.outgrows(self.n_founders_):
            plan = plan.only(self._readable(images.of_items(plan.pending, may_be_empty=True)))
        is_rebuilt = self.vocabulary is None and plan.outgrows(self.n_founders_)
        if is_rebuilt and not plan.is_repeatable:
            message = "the index has outgrown its vocabulary, but cannot read all its images again"
            warnings.warn(message, BovwWarning, stacklevel=3)
            is_rebuilt = False

        if is_rebuilt:
            n_kept = len(plan.kept.names)
            everything = images.of_items(plan.kept.names + plan.pending)
            self._build(everything, plan.kept.keys + plan.keys)
            taken = [position - n_kept for position in everything.kept if position >= n_kept]
        else:
            self._extend(plan, pending := images.of_items(plan.pending, may_be_empty=True))
            taken = pending.kept
        self.changes_ = plan.only(taken).changes(rebuilt=is_rebuilt)
        return self

    def _extend(self, plan: Plan, pending: ImageSet) -> None:
        database = self.database_.keeping(np.flatnonzero(plan.is_kept), plan.kept)
        if len(pending):
            corpus = self._corpus(pending, self._channels)
            database = self._with(
                database, corpus, plan.keys, self._embedding, self._kind, self.likeness_
            )
        self.database_ = database.tidied(self.n_words_)
        self.n_founders_ = plan.n_kept_of(self.n_founders_)

    def _with(
        self,
        database: Database,
        corpus: Corpus,
        keys: list[str],
        embedding: HammingEmbedding,
        kind: Kind,
        likeness: Likeness | None,
    ) -> Database:
        first_id = len(database.shapes_)
        images, rows = building.take_in(corpus, keys, embedding, kind, first_id)
        codes = likeness.codes(corpus) if likeness else None
        segment = Segment.of_features(rows, embedding.vocabulary.n_words_)
        database = database.plus(images, segment, codes)
        if self.diffusion and self.n_candidates:
            return database.linked(building.find_links(database, rows, first_id, self.n_jobs))
        return database

    def _build(self, images: ImageSet, keys: list[str]) -> None:
        extractor = self._new_part("extractor")
        seed = int(generator(self.random_state).integers(2**32))
        require(
            not getattr(extractor, "is_dense", False), "search needs keypoints; use sift or orb"
        )
        reader = ImageReader(self.channels).fit(images.items, self.n_jobs)
        likeness = self.network and Likeness().fit(images, self.network, seed, self.n_jobs)
        corpus = self._corpus(images, Channels((extractor,), reader=reader, max_side=self.max_side))
        if self.vocabulary is None:
            words = building.learn_vocabulary(corpus, self.n_words, seed)
        else:
            words = vocabulary_in(self.vocabulary)
            require(
                self.n_words in (None, words.n_words),
                f"the vocabulary has {words.n_words:,} words; keep that",
            )
            require(
                not words.position,
                "these words hold positions, which differ between views; search needs others",
            )
        # Descriptors on a grid and at keypoints lie in one space, so either's words serve.
        source = words.source_ and words.source_.removeprefix("dense ")
        embedding, kind = HammingEmbedding.of(words, seed), words.kind_._replace(source=source)
        self.database_ = self._with(Database.empty(), corpus, keys, embedding, kind, likeness)
        (self.vocabulary_, self.signature_axes_), self.likeness_ = embedding, likeness
        self.extractor_, self.reader_, self.source_ = extractor, reader, source
        self.n_founders_ = self.n_images_


def _spelled(keys: Keys, images: ImageSet) -> list[str]:
    require(not isinstance(keys, str), "give a list of keys, even of one")
    spelled = [""] * len(images) if keys is None else list(map(spelled_key, keys))
    require(len(spelled) == len(images), f"{len(images):,} images need as many keys")
    for key, count in Counter(filter(None, spelled)).most_common(1):
        require(count == 1, f"the key {key} is given {count} times; each image needs its own")
    return spelled
