"""Whether two pictures are one exposure, how they are related, and which is worth keeping."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bovw._core.schema import Array
from bovw.duplicates import quality, rounding, tone
from bovw.duplicates.alignment import (
    Fit,
    Overlay,
    corners_of,
    overlay,
    refined,
    scale_of,
    snapped,
    zoom,
)
from bovw.duplicates.differences import differ_in_grain, find_differences, marked_layer
from bovw.duplicates.framing import Surround, surround_of
from bovw.duplicates.photo import COMPARED_SIDE, Photo
from bovw.duplicates.sketch import Sketch

type Box = tuple[float, ...]  # left, top, right and bottom, as shares of the picture's sides

_ROUGH_SIDE, _FINER_SIDE = 256, 800
_LEAST_CORRELATION, _SIMILAR_CORRELATION, _LEAST_SHARED = 0.6, 0.85, 0.05
_MOST_MISS = 6  # grey levels; a mark leaves most of a copy as it was
_MOST_DISTORTION, _RIGHT_ANGLE = 0.012, 0.004
_SAME_PLAIN_TONE = 1.5
_TELLING_SHARE, _WHOLE_PIXELS = 0.15, 0.15  # of a preview's area; of a pixel


class Verdict(NamedTuple):
    """What two pictures that line up are to each other.

    Attributes:
        is_copy: Whether they are one exposure. If not, they are only similar.
        relation: What was done to make a copy; or how similar pictures differ.
        keeper: Which of them holds all that the other does: 0, 1, or None if neither.
        reason: Why that one; empty if they are equally good, and ``keeper`` is then 0.
        boxes: In each, where they differ, or the part that a crop shows.
    """

    is_copy: bool
    relation: str
    keeper: int | None = None
    reason: str = ""
    boxes: tuple[Box | None, Box | None] = (None, None)


class _Edit(NamedTuple):
    """Something that one of two copies has had done to it."""

    name: str
    better: int | None = None  # the one that is richer for it
    reason: str = ""


def may_line_up(first: Sketch, second: Sketch, view: Array) -> bool:
    """Whether the files are worth reading again: the previews agree, or cannot tell."""
    greys = first.grey, second.grey
    one, other = map(_to_full_size, greys, (first.size, second.size), strict=True)
    view = np.linalg.inv(one) @ view @ other
    areas = greys[0].size, greys[1].size * scale_of(view) ** 2
    if min(areas) < _TELLING_SHARE * max(areas):
        return True
    fit = refined(*greys, view, _ROUGH_SIDE)
    return not fit.correlation or _is_promising(fit)


def compare(first: Photo, second: Photo, view: Array, is_plain: bool) -> Verdict | None:
    """``view`` is roughly the map between their full sizes; exactly, if they have no texture."""
    photos = first, second
    to_full = [_to_full_size(each.grey, each.picture.full_size) for each in photos]
    view, correlation = np.linalg.inv(to_full[0]) @ view @ to_full[1], 1.0
    if not is_plain:
        view, correlation, _ = fit = refined(first.grey, second.grey, view, _ROUGH_SIDE)
        if not _is_promising(fit):
            return None
        if min(max(each.grey.shape) for each in photos) > _FINER_SIDE:
            view = refined(first.grey, second.grey, view, _FINER_SIDE).view
    view = snapped(view, second.grey.shape[::-1], _WHOLE_PIXELS)
    verdict = _Comparison(photos, view, to_full[0] @ view @ np.linalg.inv(to_full[1])).judge(
        is_plain
    )
    is_worth_a_look = correlation > _SIMILAR_CORRELATION and not is_plain
    return verdict if verdict and (verdict.is_copy or is_worth_a_look) else None


def _to_full_size(grey: Array, size: tuple[int, int]) -> Array:
    return zoom(*np.divide(size, grey.shape[::-1]))


def _is_promising(fit: Fit) -> bool:
    """Whether two pictures may be similar, or else a copy under a mark."""
    is_marked = fit.correlation >= _LEAST_CORRELATION and fit.miss < _MOST_MISS
    return fit.correlation > _SIMILAR_CORRELATION or is_marked


class _Comparison:
    def __init__(self, photos: tuple[Photo, Photo], view: Array, full_view: Array) -> None:
        self.photos, self.view, self.full_view = photos, view, full_view
        self.sizes = [each.grey.shape[::-1] for each in photos]
        self.boxes: tuple[Box | None, Box | None] = None, None

    def judge(self, is_plain: bool) -> Verdict | None:
        first, second = self.photos
        scale = scale_of(self.view)
        areas = first.grey.size, second.grey.size * scale**2
        if min(areas) < _LEAST_SHARED * max(areas):
            return None
        surrounds = (
            surround_of(first.rgb, self.sizes[1], self.view),
            surround_of(second.rgb, self.sizes[0], np.linalg.inv(self.view)),
        )
        if self._is_distorted(is_whole=surrounds == ("nothing", "nothing")):
            return Verdict(False, "another shot")
        noted = [each.header.exposure for each in self.photos]
        if any(noted[0][tag] != noted[1][tag] for tag in noted[0].keys() & noted[1].keys()):
            return Verdict(False, "another shot, by the camera's notes")

        if (laid := overlay(first.rgb, second.rgb, self.view, COMPARED_SIDE)) is None:
            return None
        if isinstance(toned := self._toned(laid, is_plain), Verdict):
            return toned
        layers, edits = toned
        where, is_noisy = find_differences(layers, laid.is_shared, is_toned=bool(edits))
        if where.any():
            self._frame(np.argwhere(where)[:, ::-1], laid)
            if is_noisy or (marked := marked_layer(layers, where)) is None:
                return Verdict(False, "differs in places", boxes=self.boxes)
            if edits and tone.is_clipped(laid.layers[1 - marked][where]):  # no mark, but a loss
                edits.append(_Edit("changed in tone", marked, "it has more of its tones"))
            else:
                edits.append(_Edit("watermarked", 1 - marked, "it has no mark on it"))
        elif is_noisy:
            return Verdict(False, "another shot")
        if differ_in_grain(laid.layers, laid.is_shared):
            return Verdict(False, "another shot, by its grain")
        if first.has_hidden_content or second.has_hidden_content:
            return Verdict(False, "has further pages, frames or channels")
        return self._choose(laid, self._framings(surrounds, laid) + edits)

    def _is_distorted(self, is_whole: bool) -> bool:
        """Only a whole picture gets stretched, and then along its sides."""
        across, down = self.full_view[:2, :2].T
        lengths = np.linalg.norm([across, down], axis=1)
        slack = _MOST_DISTORTION + 1 / min(*self.sizes[0], *self.sizes[1])
        is_stretched = abs(np.log(lengths[0] / lengths[1])) > slack and not is_whole
        return bool(abs(across @ down) > slack * lengths.prod() or is_stretched)

    def _toned(
        self, laid: Overlay, is_plain: bool
    ) -> tuple[tuple[Array, Array], list[_Edit]] | Verdict:
        """The layers in one tone, and what that took."""
        colors = tone.samples_of(laid.layers, laid.is_shared)
        gaps = np.abs(colors[0] - colors[1])
        if is_plain:
            return (
                Verdict(False, "other colours")
                if gaps.mean() > _SAME_PLAIN_TONE
                else (laid.layers, [])
            )
        if (grey := tone.colourless(*colors)) is None and tone.differ_in_hue(*colors):
            return Verdict(False, "other colours")
        if grey is None and tone.are_alike(*colors):
            return laid.layers, []
        options = [
            (tone.toned_like(laid.layers[n], colors[n], colors[1 - n], grey is not None), n)
            for n in (0, 1)
            if n != grey
        ]
        (layer, _), source = min(options, key=lambda option: option[0][1])
        layers = (laid.layers[0], layer) if source else (layer, laid.layers[1])
        return layers, [
            _Edit("made grey", source, "it has colour")
            if grey is not None
            else _Edit("changed in tone")
        ]

    def _framings(self, surrounds: tuple[Surround, Surround], laid: Overlay) -> list[_Edit]:
        across, down = self.view[:2, :2].T / scale_of(self.view)
        is_mirrored = np.linalg.det(self.view) < 0
        is_slanted = np.abs(across).min() > _RIGHT_ANGLE
        is_turned = (
            is_slanted or abs(across[1]) > abs(across[0]) or (down[1] < 0 and not is_mirrored)
        )
        edits = [_Edit("mirrored")] * bool(is_mirrored) + [_Edit("turned")] * bool(is_turned)
        for number, surround in enumerate(surrounds):
            if surround == "picture":
                edits.append(_Edit("cropped", number, "it has the whole frame"))
            elif surround != "nothing":
                name = (
                    "turned" if is_slanted else "framed" if surround == "border" else "screenshot"
                )
                edits.append(_Edit(name, 1 - number, "it has nothing around it"))
        if surrounds != ("nothing", "nothing") and self.boxes == (None, None):
            self._frame(corners_of(laid.is_shared.shape[::-1], np.eye(3)), laid)
        return edits

    def _choose(self, laid: Overlay, edits: list[_Edit]) -> Verdict:
        """The keeper must be no poorer in any way. Between equals, lesser things decide."""
        centre = (laid.to_first @ (*np.divide(laid.is_shared.shape[::-1], 2), 1))[:2]
        centre = (centre + 0.5) * np.divide(self.photos[0].picture.full_size, self.sizes[0]) - 0.5
        sharper = quality.more_detailed(self.photos, self.full_view, centre)
        is_resized = np.abs(np.linalg.norm(self.full_view[:2, :2], axis=0) - 1).max() > 0.004
        is_marked = any(edit.name == "watermarked" for edit in edits)  # which adds edges
        if is_resized or (sharper is not None and not is_marked):
            edits.append(
                _Edit("resized" if is_resized else "re-encoded", sharper, "it has more detail")
            )
        for name, reason in (("is_deep", "it has more bits"), ("has_alpha", "it has transparency")):
            if getattr(self.photos[0], name) != getattr(self.photos[1], name):
                edits.append(_Edit("re-encoded", int(getattr(self.photos[1], name)), reason))
        names = list(dict.fromkeys(edit.name for edit in edits)) or ["re-encoded"]
        decisive = [edit for edit in edits if edit.better is not None]
        if len({edit.better for edit in decisive}) > 1:
            return Verdict(True, ", ".join(names), boxes=self.boxes)

        is_toned = "changed in tone" in names
        cameras = [each.header.has_camera for each in self.photos]
        tests: dict[str, Callable[[], int | None]] = {
            "it is the source of the other": lambda: rounding.source(
                self.photos, self.full_view, centre, is_toned
            ),
            "it has more of its tones": lambda: quality.less_clipped(laid) if is_toned else None,
            "it has the camera's metadata": lambda: (
                int(cameras[1]) if cameras[0] != cameras[1] else None
            ),
            "it has less compression damage": lambda: quality.less_compressed(self.photos),
        }
        lesser = (
            (keeper, reason) for reason, test in tests.items() if (keeper := test()) is not None
        )
        best, why = decisive[0][1:] if decisive else next(lesser, (0, ""))
        return Verdict(True, ", ".join(names), best, why, self.boxes)

    def _frame(self, points: Array, laid: Overlay) -> None:
        """Note the box around some points of the overlay."""
        corners = np.c_[[points.min(axis=0) - 2, points.max(axis=0) + 2], (1, 1)]
        corners = (
            np.array([(x, y, 1) for x in corners[:, 0] for y in corners[:, 1]]) @ laid.to_first.T
        )
        places = corners[:, :2], (corners @ np.linalg.inv(self.view).T)[:, :2]
        shares = [
            (each / size).clip(0, 1).round(4) for each, size in zip(places, self.sizes, strict=True)
        ]
        first, second = (
            (*each.min(axis=0).tolist(), *each.max(axis=0).tolist()) for each in shares
        )
        self.boxes = first, second
