"""The answer to a query."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bovw._core.display import html_table
from bovw._core.schema import Array
from bovw.io.identity import frame_name
from bovw.io.pictures import Thumbnail


@dataclass(frozen=True, eq=False)
class Hit:
    """An indexed image that resembles the query. Coordinates are x, y in the originals' pixels.

    Attributes:
        path: Its file, or None if it was indexed from memory.
        position: Its place in the index's ``paths_``.
        score: From 0 to 1. It is over 0.5 if the hit is verified.
        inliers: How many matching points agree on one view of one object.
        verified: Whether ``probability`` is high enough to rely on.
        homography: For a verified hit, the 3 × 3 map from the hit to the query.
        outline: The corners, in the query, of the part of the hit that it shows.
        hit_outline: The same corners in the hit.
        points: (inliers, 2, 2): each matching point in the query and in the hit.
        probability: That the two show one object or scene, by the hit's own points alone.
        mirrored: Whether the query shows it as a mirror would.
        time: For a frame, its second in the video that ``path`` is.
        key: The key under which it was added, if any.
    """

    path: Path | None
    position: int
    score: float
    inliers: int = 0
    verified: bool = False
    homography: Array | None = field(default=None, repr=False)
    outline: Array | None = field(default=None, repr=False)
    hit_outline: Array | None = field(default=None, repr=False)
    points: Array | None = field(default=None, repr=False)
    probability: float = 0.0
    mirrored: bool = False
    key: str | int | None = None
    time: float | None = None

    @property
    def source(self) -> Path | None:
        """A name by which its picture can be read."""
        return self.path if self.time is None or not self.path else frame_name(self.path, self.time)

    @property
    def verdict(self) -> str:
        return "no" if not self.verified else "yes, mirrored" if self.mirrored else "yes"

    @property
    def name(self) -> str:
        return str(self.source or (f"image {self.position}" if self.key is None else self.key))

    def _repr_html_(self) -> str:
        return _table([self])


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The best hits, best first. It can be indexed and iterated as the list of them.

    Attributes:
        n_features: How many features the query had. With none, there are no hits.
        is_on_route: Whether the first hit is where the order of a route puts the query.
    """

    hits: list[Hit]
    n_features: int
    is_on_route: bool = False

    @property
    def matched(self) -> bool:
        """Whether any hit is verified. If not, the collection holds no match."""
        return any(hit.verified for hit in self.hits)

    def __len__(self) -> int:
        return len(self.hits)

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.hits)

    def __getitem__(self, rank: int | slice) -> Hit | list[Hit]:
        return self.hits[rank]

    def _repr_html_(self) -> str:
        return _table(self.hits, "" if self.matched else "No match")


def _table(hits: list[Hit], caption: str = "") -> str:
    rows = (
        (
            Thumbnail(h.source),
            f"{h.score:.3f}",
            h.inliers,
            f"{h.probability:.1%}",
            h.verdict,
            h.name,
        )
        for h in hits
    )
    return html_table(("", "score", "inliers", "probability", "verified", "image"), rows, caption)
