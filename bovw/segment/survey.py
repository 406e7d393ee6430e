"""Segmenting many photos into a folder of pictures, with a table of their areas."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from sklearn.base import clone

from bovw._core.display import html_table
from bovw._core.errors import BovwWarning, require
from bovw._core.estimator import is_fitted
from bovw._core.schema import Array
from bovw._runtime.lock import locked
from bovw.io.identity import full_name, is_path
from bovw.io.image_set import ImageSet
from bovw.io.images import PathLike, load_picture
from bovw.io.inputs import distinct_stems, name_inputs, sources_in
from bovw.io.output import together
from bovw.io.pictures import SEGMENT_VIEWS, Thumbnail, embedded, is_segment
from bovw.segment import render
from bovw.segment.base import Photo, Segmentation
from bovw.segment.colors import ColorSegmenter
from bovw.segment.folder import Area, SurveyFolder, are_drafted, draft
from bovw.segment.regions import RegionSegmenter

_AREAS_LISTED, _PREVIEW_SIDE = 8, 560


@dataclass(frozen=True)
class SegmentedPhoto:
    """A photo of a survey.

    Attributes:
        path: Its file, as it was given.
        stem: What the paths of its pictures start with: ``STEM.labels.png`` and so on.
        areas: One for each label.
        previews: Small pictures as data URIs, by their captions, if they were asked for.
    """

    path: Path
    stem: Path
    areas: list[Area]
    previews: dict[str, str] | None = None

    @property
    def summary(self) -> str:
        listed = [f"{area.hex} {area.share:5.1%}" for area in self.areas[:_AREAS_LISTED]]
        n_more = len(self.areas) - len(listed)
        return "  ".join(listed) + (f"  and {n_more} more" if n_more else "")


@dataclass(frozen=True, repr=False)
class Survey:
    """Photos that were segmented alike, and the segmenter, which is fitted if they share it."""

    photos: list[SegmentedPhoto]
    segmenter: ColorSegmenter | RegionSegmenter

    def __repr__(self) -> str:
        return f"Survey({len(self.photos):,} photos, {self.segmenter!r})"

    def _repr_html_(self) -> str:
        rows = (
            (each.path, Thumbnail(each.path), Thumbnail(f"{each.stem}.recolored.png"), each.summary)
            for each in self.photos
        )
        return html_table(("file", "photo", "recoloured", "areas"), rows)


@dataclass
class _Done:
    areas: list[Area]
    previews: dict[str, str] | None
    marks: dict[str, int]


def segment_images(
    images: Any,
    output: PathLike,
    segmenter: ColorSegmenter | RegionSegmenter | None = None,
    *,
    shared: bool = False,
    mask: PathLike | ArrayLike | None = None,
    masks: bool = False,
    n_previews: int = 0,
) -> Survey:
    """Write the pictures of each photo, and ``areas.csv``, as ``bovw segment`` does.

    Args:
        images: A folder, a file, or a list of them.
        output: The folder to write to.
        segmenter: ``ColorSegmenter()`` by default, and with the seed 0 if it has none. A fitted
            one applies its palette.
        shared: Fit one palette to all the photos; it is the result's ``segmenter``.
        mask: The pixels that count in every photo: booleans, or an image that is transparent or
            dark elsewhere.
        masks: Also write a mask for each label.
        n_previews: How many of the photos get ``previews``.
    """
    output, sources = Path(output), sources_in(images)
    method: Any = segmenter or ColorSegmenter()
    by_color = isinstance(method, ColorSegmenter)
    is_known = by_color or isinstance(method, RegionSegmenter)
    require(is_known, f"give a ColorSegmenter or a RegionSegmenter, not {method!r}")
    require(by_color or not shared, "regions share no palette; leave out --shared")
    if shared or not (by_color and is_fitted(method)):
        method = clone(method).set_params(random_state=method.random_state or 0)
    stems = _stems(sources, mask)
    photos = sources.of_items(list(stems))
    visible = _read_mask(mask) if is_path(mask) else None if mask is None else np.asarray(mask)

    with locked(output, is_folder=True):
        folder = SurveyFolder(output, stems)
        if shared:
            method.fit(photos, mask=visible)
        places = [str(output.absolute() / stem) for stem in stems.values()]
        is_fixed = by_color and is_fitted(method)

        def work(position: int) -> _Done:
            photo = method.read(photos.items[position], visible)
            if is_fixed:
                result = method.segment(photo)
            elif photo.is_empty:
                result = Segmentation.of_nothing(photo)
            else:
                result = clone(method).fit_segment(photo)
            return _Done(
                Area.all_of(result),
                _previews(photo, result) if position < n_previews else None,
                draft(places[position], _pictures(photo, result, masks)),
            )

        def recipe() -> object:
            return method, visible, masks, n_previews, places

        found = []
        results = photos.map(
            work, "Segmenting", method.n_jobs, recipe, lambda done: are_drafted(done.marks)
        )
        with together(), folder.filling(can_resume=bool(photos.executor.journal)):
            for position, done in results:
                path = photos.items[position]
                folder.add(path, done.areas, done.marks)
                found.append(SegmentedPhoto(path, output / stems[path], done.areas, done.previews))
                if not any(area.pixels for area in done.areas):
                    message = f"all of {path} is transparent or masked"
                    warnings.warn(message, BovwWarning, stacklevel=2)
    return Survey(found, method)


def _stems(sources: ImageSet, mask: object) -> dict[Path, Path]:
    """The photos, and what their pictures will be called."""
    names = name_inputs(sources)
    if len(names) > 1:  # a shell's *.jpg takes in our pictures; one named on its own is meant
        names = {
            path: name
            for path, name in names.items()
            if not is_segment(path) and full_name(path) != full_name(mask)
        }
    require(names, f"{sources.name(0)} and the rest are results of an earlier run; give photos")
    return distinct_stems(names)


def _read_mask(path: Any) -> Array:
    """The pixels that count: the opaque ones of a cut-out, or else the brighter ones."""
    photo = Photo.of(path)
    brightness = photo.rgb.max(axis=2)
    mask = brightness > brightness.max() // 2 if photo.visible is None else photo.visible
    require(mask.any() and not mask.all(), f"{path} is no mask: it needs dark and bright pixels")
    return mask


def _pictures(photo: Photo, result: Segmentation, masks: bool) -> Iterator[tuple[str, Image.Image]]:
    pictures = (
        render.label_image(result),
        render.recolored(result),
        render.outlined(photo.rgb, result.labels),
        render.palette_strip(result),
    )
    yield from zip(SEGMENT_VIEWS, pictures, strict=True)
    for label in range(len(result.palette) if masks else 0):
        yield f"mask-{label}.png", Image.fromarray(result.labels == label)


def _previews(photo: Photo, result: Segmentation) -> dict[str, str]:
    rgb = np.array(load_picture(photo.rgb, _PREVIEW_SIDE).rgb)
    labels = cv2.resize(result.labels, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    rgb[labels < 0] = 255
    return {
        "Photo": embedded(rgb),
        "Recoloured": embedded(render.recolored(replace(result, labels=labels)), "png"),
        "Boundaries": embedded(render.outlined(rgb, labels)),
    }
