"""Segmenting many photos into a folder of pictures, with a table of their areas."""

import copy
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from sklearn.base import clone

from bovw._core.display import html_table
from bovw._core.errors import BovwError, BovwWarning, require, suggest
from bovw._core.estimator import is_fitted
from bovw._runtime.lock import locked
from bovw.io.identity import is_path, stamp
from bovw.io.images import PathLike, load_picture
from bovw.io.inputs import sources_in
from bovw.io.output import together
from bovw.io.pictures import SEGMENT_VIEWS, Thumbnail, embedded
from bovw.segment import render
from bovw.segment.base import Photo, Segmentation
from bovw.segment.colors import ColorSegmenter
from bovw.segment.folder import SurveyFolder, are_drafted, draft
from bovw.segment.inputs import files_for, originals_of, stems_of
from bovw.segment.masks import mask_for_all, read_mask
from bovw.segment.measures import MIN_OBJECT_PIXELS, Area, Blob, Scale, objects_in
from bovw.segment.names import Names
from bovw.segment.painted import StrokeSegmenter
from bovw.segment.regions import RegionSegmenter
from bovw.segment.tables import SurveyTables

type Segmenter = ColorSegmenter | RegionSegmenter | StrokeSegmenter

USUAL_OUTPUTS = "labels", "recolored", "boundaries", "palette", "areas", "shares"
OUTPUTS = *USUAL_OUTPUTS, "masks", "objects"

_AREAS_LISTED, _PREVIEW_SIDE = 8, 560


@dataclass(frozen=True)
class SegmentedPhoto:
    """A photo of a survey.

    Attributes:
        path: Its file, as it was given.
        stem: What the paths of its pictures start with: ``STEM.labels.png`` and so on.
        areas: One for each label.
        previews: Small pictures as data URIs, by their captions, if they were asked for.
        objects: Its connected objects, if they were asked for.
    """

    path: Path
    stem: Path
    areas: list[Area]
    previews: dict[str, str] | None = None
    objects: list[Blob] = field(default_factory=list)

    @property
    def summary(self) -> str:
        listed = [
            f"{area.name or area.hex} {area.share:5.1%}" for area in self.areas[:_AREAS_LISTED]
        ]
        n_more = len(self.areas) - len(listed)
        return "  ".join(listed) + (f"  and {n_more} more" if n_more else "")


@dataclass(frozen=True, repr=False)
class Survey:
    """Photos that were segmented alike, and the segmenter, which is fitted if they share it."""

    photos: list[SegmentedPhoto]
    segmenter: Segmenter
    written: tuple[str, ...] = ()  # the endings of each photo's pictures, and the tables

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
    objects: list[Blob]
    previews: dict[str, str] | None
    marks: dict[str, int]


def segment_images(
    images: Any,
    output: PathLike,
    segmenter: Segmenter | None = None,
    *,
    shared: bool = False,
    strokes: Sequence[PathLike] = (),
    names: Names = (),
    mask: PathLike | ArrayLike | None = None,
    masks: bool = False,
    scale: str | None = None,
    write: str | Sequence[str] = USUAL_OUTPUTS,
    min_object: int = MIN_OBJECT_PIXELS,
    n_previews: int = 0,
) -> Survey:
    """Write the pictures of each photo, and tables of areas, as ``bovw segment`` does.

    Args:
        images: A folder, a file, or a list of them.
        output: The folder to write to.
        segmenter: ``ColorSegmenter()`` by default, and with the seed 0 if it has none. A fitted
            one applies its palette.
        shared: Fit one palette to all the photos; it is the result's ``segmenter``.
        strokes: Painted copies of some of the photos, from which a ``StrokeSegmenter`` learns.
        names: Names for the labels that all photos share, as in ``{"leaf": [0, 2]}``.
        mask: The pixels that count: booleans, or an image that is transparent or dark elsewhere,
            or a folder that has such an image for each photo, under its name.
        masks: Also write a mask for each label.
        scale: The side of a pixel, as ``0.2mm`` or ``480px=10cm``.
        write: Any of labels, recolored, boundaries, palette, masks, areas, shares and objects.
        min_object: The fewest pixels of an object in ``objects.csv``.
        n_previews: How many of the photos get ``previews``.
    """
    output, sources, pixel_size = Path(output), sources_in(images), Scale.of(scale)
    wanted = _outputs(write) | ({"masks"} if masks else set())
    method: Any = segmenter or (StrokeSegmenter() if strokes else ColorSegmenter())
    problem = f"give a segmenter, such as ColorSegmenter(), not {method!r}"
    require(isinstance(method, Segmenter.__value__), problem)
    is_regions = isinstance(method, RegionSegmenter)
    is_painted = isinstance(method, StrokeSegmenter)
    require(not (is_regions and shared), "regions share no palette; leave out --shared")
    require(is_painted or not strokes, "strokes need no other segmenter; leave it out")
    require(not (is_painted and shared), "strokes already hold for all; leave out --shared")
    if shared or strokes or is_regions or not is_fitted(method):
        method = clone(method).set_params(random_state=method.random_state or 0)
    is_fixed = bool(shared or strokes or is_fitted(method))
    require(is_fixed or not is_painted, "a StrokeSegmenter needs strokes, or to be fitted")
    remedy = "add --shared, --palette or --strokes"
    require(is_fixed or not names, f"names need labels that all the photos share; {remedy}")
    require(is_fixed or wanted != {"shares"}, f"shares.csv needs such labels too; {remedy}")

    stems = stems_of(sources, [mask, *strokes])
    photos = sources.of_items(list(stems))
    is_folder = is_path(mask) and Path(str(mask)).is_dir()
    own_masks = files_for(stems, Path(str(mask)), "mask") if is_folder else {}
    visible = None if is_folder else mask_for_all(mask)
    views = [view for view in (*SEGMENT_VIEWS, "masks") if view.partition(".")[0] in wanted]

    with locked(output, is_folder=True):
        tables, folder = SurveyTables(output, wanted), SurveyFolder(output, stems, views)
        if shared:
            method.fit(photos, mask=own_masks or visible)
        if strokes:
            method.fit(originals_of(strokes, photos, method.n_jobs), list(strokes))
        method = method.named(names) if names else method
        places = [str(output.absolute() / stem) for stem in stems.values()]

        def work(position: int) -> _Done:
            path = photos.items[position]
            photo = method.read(path, read_mask(own_masks[path]) if own_masks else visible)
            if is_fixed:
                result = method.segment(photo)
            elif photo.is_empty:
                result = Segmentation.of_nothing(photo)
            else:
                result = copy.copy(method).fit_segment(photo)
            return _Done(
                Area.all_of(result, pixel_size),
                objects_in(result, photo.rgb, pixel_size, min_object)
                if "objects" in wanted
                else [],
                _previews(photo, result) if position < n_previews else None,
                draft(places[position], _pictures(photo, result, views)),
            )

        def recipe() -> object:
            masking = visible, list(map(stamp, own_masks.values()))
            return method, masking, sorted(wanted), pixel_size, min_object, n_previews, places

        found = []
        results = photos.map(
            work, "Segmenting", method.n_jobs, recipe, lambda done: are_drafted(done.marks)
        )
        with together(), folder.filling(can_resume=bool(photos.executor.journal)):
            for position, done in results:
                folder.add(path := photos.items[position], done.marks)
                tables.add(path, done.areas, done.objects)
                stem = output / stems[path]
                found.append(SegmentedPhoto(path, stem, done.areas, done.previews, done.objects))
                if not any(area.pixels for area in done.areas):
                    message = f"all of {path} is transparent or masked"
                    warnings.warn(message, BovwWarning, stacklevel=2)
            written = tables.write(folder.record(), is_fixed)
    return Survey(found, method, (*views, *written))


def _outputs(write: str | Sequence[str]) -> set[str]:
    text = write if isinstance(write, str) else ",".join(write)
    wanted = set(re.findall(r"[^,;\s]+", text.lower().replace("colour", "color")))
    require(wanted, f"say what to write: any of {', '.join(OUTPUTS)}")
    for name in wanted - set(OUTPUTS):
        raise BovwError(f"there is no output '{name}'; {suggest(name, OUTPUTS)}")
    return wanted


def _pictures(
    photo: Photo, result: Segmentation, views: list[str]
) -> Iterator[tuple[str, Image.Image]]:
    makers: tuple[Callable[[Segmentation], Image.Image], ...] = (
        render.label_image,
        render.recolored,
        lambda each: render.outlined(photo.rgb, each.labels),
        render.palette_strip,
    )
    for view, make in zip(SEGMENT_VIEWS, makers, strict=True):
        if view in views:
            yield view, make(result)
    for label in range(len(result.palette) if "masks" in views else 0):
        name = "-" + re.sub(r"\W+", "-", result.names[label])[:40] if result.names else ""
        yield f"mask-{label}{name}.png", Image.fromarray(result.labels == label)


def _previews(photo: Photo, result: Segmentation) -> dict[str, str]:
    rgb = np.array(load_picture(photo.rgb, _PREVIEW_SIDE).rgb)
    labels = cv2.resize(result.labels, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    rgb[labels < 0] = 255
    return {
        "Photo": embedded(rgb),
        "Recoloured": embedded(render.recolored(replace(result, labels=labels)), "png"),
        "Boundaries": embedded(render.outlined(rgb, labels)),
    }
