"""The page that shows each query beside its hits, with the points that match."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bovw._core.schema import Array
from bovw._runtime import parallel
from bovw.io.images import Picture
from bovw.io.pictures import embedded, thumbnail
from bovw.io.regions import Region
from bovw.report.page import shortener, write_page
from bovw.search.results import Hit, SearchResult

_SIDE, _SMALL_SIDE, _GAP = 400, 240, 8
_QUERIES_SHOWN, _HITS_SHOWN, _LINES = 50, 20, 40
_GREEN, _YELLOW, _BLUE = (20, 220, 90), (255, 214, 10), (10, 130, 255)


def write_search_report(
    path: Path, results: list[tuple[Path, SearchResult]], region: Region | None, n_jobs: int | None
) -> None:
    def illustrated(answer: tuple[Path, SearchResult]) -> dict[str, Any]:
        query, result = answer
        picture = thumbnail(query, _SIDE)
        pixels = picture.rgb.copy()
        if region:
            x, y, width, height = region
            corners = np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]])
            _outline(pixels, _placed(corners, picture), _BLUE)
        hits = [
            (
                hit,
                embedded(
                    _joined(picture, hit)
                    if hit.verified
                    else thumbnail(hit.source, _SMALL_SIDE).rgb
                ),
            )
            for hit in result.hits[:_HITS_SHOWN]
        ]
        return {"path": query, "result": result, "source": embedded(pixels), "hits": hits}

    shown = parallel.map_all(illustrated, results[:_QUERIES_SHOWN], n_jobs)
    n_matched = sum(result.matched for _, result in results)
    names = {
        "short_query": shortener(each["path"] for each in shown),
        "short_hit": shortener(hit.source for each in shown for hit, _ in each["hits"] if hit.path),
    }
    write_page(path, "search.html", queries=shown, total=len(results), n_matched=n_matched, **names)


def _joined(query: Picture, hit: Hit) -> Array:
    """The two side by side, with the object's outline in each and lines between matching points."""
    pictures = query, thumbnail(hit.source, _SIDE)
    canvas = np.full((max(len(p.pixels) for p in pictures), 2 * _SIDE + _GAP, 3), 255, np.uint8)
    ends = []
    assert hit.points is not None
    points = hit.points[:: len(hit.points) // _LINES + 1]
    for side, (picture, outline) in enumerate(
        zip(pictures, (hit.outline, hit.hit_outline), strict=True)
    ):
        height, width = picture.pixels.shape[:2]
        left = _SIDE + _GAP if side else _SIDE - width
        canvas[:height, left : left + width] = picture.rgb
        _outline(canvas, _placed(np.asarray(outline), picture, left), _GREEN)
        ends.append(_placed(points[:, side], picture, left).tolist())
    for start, stop in zip(*ends, strict=True):
        cv2.line(canvas, start, stop, _YELLOW, 1, cv2.LINE_AA)
        for point in (start, stop):
            cv2.circle(canvas, point, 2, _YELLOW, -1, cv2.LINE_AA)
    return canvas


def _placed(points: Array, picture: Picture, left: int = 0) -> Array:
    scale = np.divide(picture.pixels.shape[1::-1], picture.full_size)
    return np.rint(((points + 0.5) * scale - 0.5).clip(-1e4, 1e4) + np.array([left, 0])).astype(
        np.int32
    )


def _outline(canvas: Array, corners: Array, color: tuple[int, int, int]) -> None:
    if len(corners):
        cv2.polylines(canvas, [corners], True, color, 2, cv2.LINE_AA)
