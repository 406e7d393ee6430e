"""Segment photos by colour or into regions."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal

lazy from PIL import Image
lazy from sklearn.base import clone

from bovw._core.errors import BovwWarning, require
from bovw.app.base import (
    LearningTask,
    LongTask,
    Outcome,
    Paths,
    Table,
    counted,
    load_model,
)
from bovw.app.options import argument, option, required, setting
from bovw.io.output import FileKind, check_outputs
lazy from bovw._core.schema import Array, Count, complaint, interpreted
lazy from bovw.config import settings
lazy from bovw.config.settings import Settings
lazy from bovw.io.folders import IMAGE_SUFFIXES
lazy from bovw.io.identity import fingerprint
lazy from bovw.io.naming import distinct_stems, name_inputs
lazy from bovw.io.originals import SEGMENT_VIEWS, is_segment
lazy from bovw.io.pictures import PICTURE_FILE, write_picture
lazy from bovw.io.tables import write_rows
lazy from bovw.persistence import store
lazy from bovw.report.page import MAX_PHOTOS_SHOWN, REPORT_FILE
lazy from bovw.report.segmentation import preview, write_segmentation_report
lazy from bovw.segment import render
lazy from bovw.segment.base import Photo, Segmentation
lazy from bovw.segment.colors import ColorSegmenter
lazy from bovw.segment.regions import RegionSegmenter

_AREAS = FileKind("table of areas", rb"path,label,hex,pixels,share\r")
_COLORS_LISTED = 8


@dataclass
class _Result:
    colors: list[dict[str, Any]]
    preview: dict[str, str] | None
    files: dict[str, int]  # the fingerprint of each that was written

    def is_written(self) -> bool:
        return all(fingerprint(path) == mark for path, mark in self.files.items())


class Segment(LearningTask, LongTask):
    """Divide photos by colour, or into regions that follow objects."""

    writes_folder = True

    images: Paths = argument("IMAGES...", "Images or folders.")
    output: Path = required("-o --output DIR", "The folder to write to.")
    k: Count | Literal["auto"] | None = option("-k N|auto", "Colours (5 by default), or regions.")
    regions: bool = option("--regions", "Find connected regions instead.", False)
    shared: bool = option(
        "--shared", "Fit one palette to all, and save it as `DIR/palette.bovw`.", False
    )
    palette: Path | None = option("--palette MODEL", "Apply a saved palette.")
    mask: Path | None = option(
        "--mask IMAGE", "Leave out the pixels that are transparent or dark in this."
    )
    masks: bool = option("--masks", "Also write a mask for each label.", False)
    report: Path | None = option("--report FILE.html", "Write a page with pictures.")
    segmenter: ColorSegmenter | RegionSegmenter | None = setting(
        "What divides the photos; `colors` by default."
    )

    @classmethod
    def implied_settings(cls, given: Settings) -> Settings:
        if "regions" in given and interpreted(cls, "regions", given["regions"].value) is True:
            return settings.from_values({"segmenter": {"type": "regions"}}, given["regions"].where)
        return {}

    def run(self) -> Outcome:
        is_picture = self.output.suffix.lower() in IMAGE_SUFFIXES and not self.output.is_dir()
        require(
            not is_picture,
            f"a photo gives several pictures, so -o takes a folder, not {self.output}",
        )
        segmenter, stems = self._segmenter(), self._stems()
        areas_file, palette_file = self.output / "areas.csv", self.output / "palette.bovw"
        check_outputs(
            (areas_file, _AREAS),
            (palette_file if self.shared else None, store.MODEL_FILE),
            (self.report, REPORT_FILE),
            *(
                (self.output / f"{stem}.{view}", PICTURE_FILE)
                for stem in stems.values()
                for view in SEGMENT_VIEWS
            ),
        )
        images = self.image_set(list(stems))
        mask = None if self.mask is None else _read_mask(self.mask)
        if self.shared:
            store.save(segmenter.fit(images, mask=mask), palette_file)

        places = [str(self.output.absolute() / stem) for stem in stems.values()]
        is_fixed, masks = bool(self.shared or self.palette), self.masks
        n_shown = MAX_PHOTOS_SHOWN if self.report else 0

        def work(position: int) -> _Result:
            photo = segmenter.read(images.items[position], mask)
            if is_fixed:
                result = segmenter.segment(photo)
            else:
                result = (
                    Segmentation.of_nothing(photo)
                    if photo.is_empty
                    else clone(segmenter).fit_segment(photo)
                )
            files = {
                str(path): fingerprint(path)
                for path in _write(places[position], photo, result, masks)
            }
            is_shown = position < n_shown
            return _Result(_listed(result), preview(photo, result) if is_shown else None, files)

        def recipe() -> object:
            return segmenter, mask, masks, is_fixed, n_shown, places

        done = images.map(work, "Segmenting", self.jobs, recipe, _Result.is_written)
        results = {images.name(position): replace(each, files={}) for position, each in done}
        data = [{"path": path, "colors": result.colors} for path, result in results.items()]
        for path, result in results.items():
            if not any(color["pixels"] for color in result.colors):
                warnings.warn(f"all of {path} is transparent or masked", BovwWarning, stacklevel=1)
        write_rows(areas_file, _AREAS, ("path", "label", "hex", "pixels", "share"), _rows(data))
        text: list[str | Table] = [
            Table((), [(path, _summary(result.colors)) for path, result in results.items()]),
            f"Wrote the pictures of {counted(len(data), 'photo')}, and areas.csv, to {self.output}",
        ]
        if self.shared:
            text.append(f"Saved the palette to {palette_file}; apply it with --palette")
        if self.report:
            previews = [result.preview for result in results.values()]
            write_segmentation_report(self.report, segmenter, data, previews)
            text.append(f"Wrote {self.report}")
        return Outcome(data, text)

    def _segmenter(self) -> Any:
        if self.palette:
            is_alone = not (self.k or self.segmenter or self.shared)
            require(
                is_alone, "a saved palette is used as it is; leave out -k, --shared and the rest"
            )
            remedy = "give the palette.bovw that 'bovw segment --shared' writes"
            return load_model(self.palette, self.jobs, ColorSegmenter, remedy=remedy)
        segmenter = self.segmenter or ColorSegmenter()
        by_color = isinstance(segmenter, ColorSegmenter)
        require(not (self.regions and by_color), "--regions needs a segmenter of type 'regions'")
        require(by_color or not self.shared, "regions share no palette; leave out --shared")
        if self.k is not None:
            name = "n_colors" if by_color else "n_regions"
            require(not (problem := complaint(type(segmenter), name, self.k)), f"-k: {problem}")
            segmenter.set_params(**{name: self.k})
        return segmenter.set_params(random_state=self.seed, n_jobs=self.jobs)

    def _stems(self) -> dict[Path, Path]:
        """The inputs, without the results of earlier runs, and what their own will be called."""
        names = name_inputs(self.images)
        # One picture named on its own is meant, whoever made it.
        if len(names) > 1 or self.images[0].is_dir():
            names = {p: name for p, name in names.items() if not is_segment(p) and p != self.mask}
        require(names, f"{self.images[0]} holds only the results of an earlier run; give photos")
        return distinct_stems(names)


def _write(stem: str, photo: Photo, result: Segmentation, with_masks: bool) -> Iterator[Path]:
    """Write a photo's pictures, and yield their paths."""
    pictures = (
        render.label_image(result),
        render.recolored(result),
        render.outlined(photo.rgb, result.labels),
        render.palette_strip(result),
    )
    masks = (Image.fromarray(result.labels == label) for label in range(len(result.palette)))
    n_masks = len(result.palette) if with_masks else 0
    views = [*SEGMENT_VIEWS, *(f"mask-{label}.png" for label in range(n_masks))]
    for view, picture in zip(views, chain(pictures, masks), strict=False):
        write_picture(path := Path(f"{stem}.{view}"), picture)
        yield path
    # An earlier run's further masks would not match these labels.
    while (stale := Path(f"{stem}.mask-{n_masks}.png")).is_file():
        if PICTURE_FILE.describes(stale):
            stale.unlink()
        n_masks += 1


def _read_mask(path: Path) -> Array:
    """The pixels that count: the opaque ones of a cut-out, or else the brighter ones."""
    photo = Photo.of(path)
    brightness = photo.rgb.max(axis=2)
    mask = brightness > brightness.max() // 2 if photo.visible is None else photo.visible
    require(mask.any() and not mask.all(), f"{path} is no mask: it needs dark and bright pixels")
    return mask


def _listed(result: Segmentation) -> list[dict[str, Any]]:
    columns = zip(result.hex_colors, result.areas.tolist(), result.shares.tolist(), strict=True)
    return [
        {"label": label, "hex": code, "pixels": pixels, "share": share}
        for label, (code, pixels, share) in enumerate(columns)
    ]


def _rows(data: list[dict[str, Any]]) -> Iterator[list[Any]]:
    return ([photo["path"], *color.values()] for photo in data for color in photo["colors"])


def _summary(colors: list[dict[str, Any]]) -> str:
    listed = "  ".join(f"{color['hex']} {color['share']:5.1%}" for color in colors[:_COLORS_LISTED])
    return listed + (
        f"  and {len(colors) - _COLORS_LISTED} more" if colors[_COLORS_LISTED:] else ""
    )
