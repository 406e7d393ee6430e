"""What an index holds of its images.

An image keeps its *id* until the segments are next merged into one. So an update only appends: a
segment for the new images, and the ids of those that go.
"""

import copy
import os
from typing import Self

import numpy as np
from scipy import sparse

from bovw._core.errors import require
from bovw._core.estimator import Estimator, estimator, learned
from bovw._core.registry import register
from bovw._core.schema import Array
from bovw.search.collection import Collection
from bovw.search.diffusion import graph_of
from bovw.search.segments import Segment

_MERGE_RATIO = 4  # segments merge until each is this many times the size of all later ones
_MOST_DEAD = 0.25  # of the postings


@register("database")
@estimator
class Database(Estimator):
    """It never changes once made, so an index can be searched while it is being updated."""

    segments_: tuple[Segment, ...] = learned()
    names_: Array = learned()
    keys_: Array = learned()
    identities_: Array = learned()
    shapes_: Array = learned()
    removed_: Array = learned()  # tombstones
    links_: Array = learned()  # two ids that are verified views of one thing, and their inliers
    codes_: Array = learned()  # a network's code of each image; no columns without one

    @classmethod
    def empty(cls) -> Self:
        database = cls()
        database.segments_, database.removed_ = (), np.empty(0, np.int64)
        database.links_ = np.empty((0, 3), np.int32)
        database.codes_ = np.empty((0, 0), np.int8)
        return database._holding(Collection.empty())

    @property
    def by_id(self) -> Collection:
        """All the images, removed ones too."""

        def make() -> Collection:
            names, keys = (
                os.fsdecode(a.tobytes()).split("\0")[:-1] for a in (self.names_, self.keys_)
            )
            return Collection(names, keys, self.identities_, self.shapes_)

        return self._derived("by id", self.names_, make)

    @property
    def images(self) -> Collection:
        """Those that are not removed, by their *position*."""
        return self.by_id.take(self.ids) if len(self.removed_) else self.by_id

    @property
    def is_live(self) -> Array:
        return self._derived(
            "live", self.removed_, lambda: ~np.isin(np.arange(len(self.shapes_)), self.removed_)
        )

    @property
    def ids(self) -> Array:
        """The id at each position."""
        return self._derived("ids", self.removed_, lambda: np.flatnonzero(self.is_live))

    @property
    def norms(self) -> Array:
        """Each image's part in the scale of its votes."""
        return self._derived("norms", self.shapes_, lambda: np.sqrt(self.shapes_[:, 2].clip(1.0)))

    @property
    def graph(self) -> sparse.csr_array:
        return self._derived("graph", self.links_, lambda: graph_of(self.links_, self.is_live))

    @property
    def mean_code(self) -> Array:
        return self._derived("mean", self.codes_, lambda: self.codes_.mean(axis=0))

    def keeping(self, positions: Array, images: Collection) -> Self:
        """With only the images at these positions, whose names and identities are now as given."""
        kept = self._holding(self.by_id.replaced(self.ids[positions], images))
        kept.removed_ = np.append(self.removed_, np.delete(self.ids, positions))
        return kept

    def plus(self, images: Collection, segment: Segment, codes: Array | None = None) -> Self:
        """With further images, whose ids follow the last."""
        grown = self._holding(self.by_id.plus(images))
        grown.segments_ = *self.segments_, segment
        codes = np.empty((len(images.names), 0), np.int8) if codes is None else codes
        grown.codes_ = np.vstack([self.codes_, codes]) if len(self.codes_) else codes
        return grown

    def linked(self, links: Array) -> Self:
        linked = self._holding(self.by_id)
        linked.links_ = np.vstack([self.links_, links], dtype=np.int32)
        return linked

    def tidied(self, n_words: int) -> Self:
        """With the last segments merged, as in a log-structured tree; or all, if much is dead."""
        sizes, first = np.array(list(map(len, self.segments_))), len(self.segments_) - 1
        while first > 0 and sizes[first - 1] < _MERGE_RATIO * sizes[first:].sum():
            first -= 1
        is_stale = self.shapes_[self.removed_, 2].sum() > _MOST_DEAD * sizes.sum()
        if first == len(sizes) - 1 and not is_stale:
            return self
        if first and not is_stale:
            tidy = self._holding(self.by_id)
            tidy.segments_ = (
                *self.segments_[:first],
                Segment.merged(self.segments_[first:], n_words),
            )
            return tidy
        tidy = self._holding(self.images)
        numbers = np.where(self.is_live, self.is_live.cumsum() - 1, -1)
        tidy.segments_ = (Segment.merged(self.segments_, n_words, numbers),)
        links = np.c_[numbers[self.links_[:, :2]], self.links_[:, 2]].astype(np.int32)
        tidy.links_, tidy.removed_ = links[links.min(axis=1) >= 0], self.removed_[:0]
        tidy.codes_ = self.codes_[self.ids]
        return tidy

    def check_learned(self) -> None:
        self.by_id.check()
        is_shaped = self.links_.shape[1:] == (3,) and self.removed_.ndim == 1 and self.segments_
        require(is_shaped and self.links_.dtype == np.int32, "its list of images is malformed")
        is_coded = self.codes_.dtype == np.int8 and self.codes_.shape[:-1] == (len(self.shapes_),)
        require(is_coded, "its codes of images are misshapen")
        ids = np.append(self.links_[:, :2], self.removed_)
        is_known = ids.dtype == np.int64 and ((ids >= 0) & (ids < len(self.shapes_))).all()
        require(is_known and (self.links_[:, 2] > 0).all(), "it refers to an image that it lacks")

    def _holding(self, images: Collection) -> Self:
        other = copy.copy(self)  # without what was derived
        if not hasattr(self, "names_") or images[:2] != self.by_id[:2]:
            other.names_, other.keys_ = (
                np.frombuffer(os.fsencode("\0".join([*texts, ""])), np.uint8)
                for texts in images[:2]
            )
        other.identities_, other.shapes_ = images.identities, images.shapes
        other._derived("by id", other.names_, lambda: images)
        return other
