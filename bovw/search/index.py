"""An index of images, searched by what they show."""

import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bovw._core.errors import BovwWarning, require
from bovw._core.estimator import Estimator, estimator, generator, keyword, learned
from bovw._core.registry import register
from bovw._core.schema import Array, Count, Jobs, Seed
from bovw._runtime import parallel
from bovw._runtime.mapped import blocks_of
from bovw._runtime.stored import StoredArray
from bovw.features.base import Extractor, Kind
from bovw.features.channels import Channels, MaxSide
from bovw.features.corpus import Corpus
from bovw.features.sparse import ORB, SIFT
from bovw.io import raster
from bovw.io.identity import full_name
from bovw.io.image_set import ImageSet
from bovw.io.images import PathLike
from bovw.io.reader import ImageReader
from bovw.search import building, postings
from bovw.search.collection import Collection
from bovw.search.embedding import HammingEmbedding
from bovw.search.inverted import InvertedFile
from bovw.search.plan import Changes, Plan, plan_update
from bovw.search.query import Query, Region, read_query
from bovw.search.ranking import Ranking
from bovw.search.results import SearchResult
from bovw.vocabulary.vocabulary import Vocabulary, WordCount, vocabulary_in

_WORDS_PER_QUERY_FEATURE = 3


@register("image_index")
@estimator
class ImageIndex(Estimator):
    """Finds the images that show the same object or scene as a query.

    An image is a path, a file's bytes, an open file, a Pillow image, an array, or its `Features`.

    Args:
        extractor: ``SIFT`` that also looks in faint images, by default. ``ORB`` is faster.
        n_words: The size of the vocabulary. By default it follows the collection's.
        max_side: Larger images are reduced to this many pixels, and queries to twice as many.
        n_candidates: How many of the best images are verified, if ``top`` is less. 0 is none.
        min_inliers: A hit is verified if this many matching points agree on one view.
        vocabulary: A fitted ``Vocabulary`` to use as it is. It decides the default extractor.
        channels: The bands of the images to use, by name or by number from 0; all by default.
        random_state: The seed of the vocabulary.
        n_jobs: Threads to use; all cores by default.

    Attributes:
        paths_: The absolute path of each image, or None for one given without a file.
        vocabulary_: The words.
        changes_: What the last ``fit`` or ``update`` did.
    """

    extractor: Extractor | None = None
    n_words: WordCount | None = None
    max_side: MaxSide = 800
    n_candidates: Annotated[int, Field(ge=0)] = keyword(40)
    min_inliers: Annotated[int, Field(ge=4)] = keyword(12)
    vocabulary: Vocabulary | None = keyword(None)
    channels: raster.Channels = keyword(None)
    random_state: Seed = keyword(None)
    n_jobs: Jobs = keyword(None)

    extractor_: Extractor = learned()
    source_: str | None = learned()
    reader_: ImageReader = learned()
    vocabulary_: Vocabulary = learned()
    signature_axes_: Array = learned()
    postings_: Array | StoredArray = learned()
    list_starts_: Array = learned()
    list_checksums_: Array = learned()
    list_images_: Array = learned()
    names_: Array = learned()
    identities_: Array = learned()
    shapes_: Array = learned()
    n_founders_: Annotated[int, Field(ge=0)] = learned()  # the first images, which gave the words

    mapped: ClassVar[tuple[str, ...]] = ("postings_",)
    shared: ClassVar[tuple[str, ...]] = ("vocabulary",)
    holds_paths: ClassVar[bool] = True

    def default_parts(self) -> dict[str, Any]:
        kind = getattr(self.vocabulary, "kind_", Kind(128, "euclidean", None))
        sift = SIFT(1500, contrast_threshold=0.01, root=kind.source not in ("SIFT", "dense SIFT"))
        return {"extractor": ORB() if kind.metric == "hamming" else sift}

    @property
    def paths_(self) -> list[Path | None]:
        return [Path(name) if name else None for name in self._collection.names]

    @property
    def n_images_(self) -> int:
        return len(self.shapes_)

    @property
    def n_features_(self) -> int:
        return len(self.postings_)

    @property
    def n_words_(self) -> int:
        return len(self.list_checksums_)

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn a vocabulary from a list of images, and index them."""
        self.check_settings()
        images = ImageSet.of(X)
        self._build(images.of_items(plan_update(Collection.empty(), images.items, 1).pending))
        self.changes_ = Changes(self.n_images_, 0, 0, 0, 0, rebuilt=False)
        return self

    def update(self, X: Any = (), roots: Sequence[PathLike] = ()) -> Self:
        """Add images, and follow the indexed files that were changed, moved or deleted.

        Only new content is extracted, unless the collection has outgrown its vocabulary: then
        all is built again. A file that has moved is recognised if its new path is in ``X``.
        With ``roots``, the folders that ``X`` came from, a whole folder that is missing outside
        them is taken for an unplugged drive, and stays.
        """
        check_is_fitted(self, "postings_")
        self.check_settings()
        images = ImageSet.of(X, may_be_empty=True)
        plan = plan_update(self._collection, images.items, self.n_jobs, roots)
        can_grow = self.vocabulary is None
        if can_grow and plan.outgrows(
            self.n_founders_
        ):  # unless that is only by files that cannot be read
            plan = plan.only(self._readable(images.of_items(plan.pending, may_be_empty=True)))
        is_rebuilt = can_grow and plan.outgrows(self.n_founders_)
        if is_rebuilt and not plan.is_repeatable:
            message = "the index has outgrown its vocabulary, but cannot read all its images again"
            warnings.warn(message, BovwWarning, stacklevel=2)
            is_rebuilt = False

        if is_rebuilt:
            n_kept = len(plan.kept.names)
            self._build(everything := images.of_items(plan.kept.names + plan.pending))
            taken = [position - n_kept for position in everything.kept if position >= n_kept]
        else:
            self._extend(plan, pending := images.of_items(plan.pending, may_be_empty=True))
            taken = pending.kept
        self.changes_ = plan.only(taken).changes(rebuilt=is_rebuilt)
        return self

    def refit(self, X: Any = (), roots: Sequence[PathLike] = ()) -> Self:
        """Like :meth:`update`, but build everything again under the present settings."""
        images = ImageSet.of(X, may_be_empty=True)
        plan = plan_update(self._collection, images.items, self.n_jobs, roots)
        require(plan.is_repeatable, "some indexed images cannot be read again; use --rebuild")
        return self.fit(images.of_items(plan.kept.names + plan.pending))

    def search(self, query: Any, top: Count = 10, region: Region | None = None) -> SearchResult:
        """The ``top`` images most like a query, or like its ``region``: x, y, width and height."""
        check_is_fitted(self, "postings_")
        require(isinstance(top, int | np.integer) and top >= 1, f"top must be 1 or more, not {top}")
        features, corner = read_query(query, region, self._channels)
        self._kind.check(features)
        with parallel.serial_blas():
            words, signatures = self._embedding.quantise(
                features, _WORDS_PER_QUERY_FEATURE, self.n_jobs
            )
        asked = Query(postings.frames_of(features), postings.size_of(features), corner)
        return self._answer(asked, words, signatures, top)

    def self_search(self, top: Count = 10) -> Callable[[int], SearchResult]:
        """A function that searches for an indexed image, by position, without reading its file."""
        check_is_fitted(self, "postings_")
        owners = [postings.images_of(each).astype(np.int32) for each in blocks_of(self.postings_)]
        order = np.argsort(np.concatenate([np.empty(0, np.int32), *owners]), kind="stable")
        ends = np.append(0, self.shapes_[:, 2].cumsum())

        def search(image: int) -> SearchResult:
            entries = order[ends[image] : ends[image + 1]]
            own = self.postings_[entries]
            words = self.list_starts_.searchsorted(entries, "right") - 1
            asked = Query(postings.unpack(own), tuple(self.shapes_[image, :2]))
            return self._answer(asked, words[:, None], np.ascontiguousarray(own[:, None, :2]), top)

        return search

    def moved(self, before: str, now: str) -> None:
        self._keep(self._file, self._collection.moved_with(before, now))

    def check_learned(self) -> None:
        self._embedding.check()
        self._collection.check()
        self._file.check(self.vocabulary_.n_words_, self.n_images_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags

    # The learned attributes are flat, as the file is. These are the things that they make up.

    @property
    def _embedding(self) -> HammingEmbedding:
        return HammingEmbedding(self.vocabulary_, self.signature_axes_)

    @property
    def _channels(self) -> Channels:
        return Channels((self.extractor_,), reader=self.reader_, max_side=self.max_side)

    @property
    def _kind(self) -> Kind:
        return self.vocabulary_.kind_._replace(source=self.source_)

    @property
    def _file(self) -> InvertedFile:
        lists = self.list_starts_, self.list_checksums_, self.list_images_
        return InvertedFile(self.postings_, *lists)

    @property
    def _collection(self) -> Collection:
        names = self._derived(
            "names", self.names_, lambda: os.fsdecode(self.names_.tobytes()).split("\0")[:-1]
        )
        return Collection(names, self.identities_, self.shapes_)

    def _answer(self, query: Query, words: Array, signatures: Array, top: int) -> SearchResult:
        if not len(words) or not self.n_images_:
            return SearchResult([], len(words))
        matches = self._file.match(words, signatures, self.n_images_)
        ranking = Ranking(query, matches, self._collection)
        if self.n_candidates:
            candidates = ranking.candidates(max(top, self.n_candidates))
            hits = ranking.verified(candidates, self.min_inliers)
        else:
            hits = list(map(ranking.hit, ranking.best(top)))
        return SearchResult(sorted(hits, key=lambda hit: -hit.score)[:top], len(words))

    def _keep(self, file: InvertedFile, images: Collection) -> None:
        self.postings_, self.list_starts_, self.list_checksums_, self.list_images_ = file
        self.names_ = np.frombuffer(os.fsencode("\0".join([*images.names, ""])), np.uint8)
        self.identities_, self.shapes_ = images.identities, images.shapes

    def _readable(self, images: ImageSet) -> list[int]:
        def glance(position: int) -> None:
            if full_name(images.items[position]):
                self.reader_.read(images.items[position], max_side=1)

        return [position for position, _ in images.map(glance, "Checking new files", self.n_jobs)]

    def _corpus(self, images: ImageSet, channels: Channels) -> Corpus:
        images.stamps()  # noted before any file is read
        return Corpus(images, channels, self.n_jobs)

    def _extend(self, plan: Plan, pending: ImageSet) -> None:
        if len(pending) or len(plan.kept.names) < self.n_images_:
            corpus, earlier = self._corpus(pending, self._channels), (self._file, plan.numbers)
            self._keep(*building.take_in(corpus, self._embedding, self._kind, plan.kept, earlier))
        else:
            self._file.verify_all()
            self._keep(self._file, plan.kept)
        self.n_founders_ = plan.n_kept_of(self.n_founders_)

    def _build(self, images: ImageSet) -> None:
        extractor, seed = (
            self._new_part("extractor"),
            int(generator(self.random_state).integers(2**32)),
        )
        require(
            not getattr(extractor, "is_dense", False), "search needs keypoints; use sift or orb"
        )
        reader = ImageReader(self.channels).fit(images.items, self.n_jobs)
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
        self._keep(*building.take_in(corpus, embedding, kind, Collection.empty(), None))
        self.vocabulary_, self.signature_axes_ = embedding
        self.extractor_, self.reader_, self.source_ = extractor, reader, source
        self.n_founders_ = self.n_images_
