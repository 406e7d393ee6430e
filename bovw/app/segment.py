"""Segment photos by colour or into regions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from bovw._core.errors import require
from bovw.app.base import LearningTask, LongTask, Outcome, Paths, Table, counted, load_model
from bovw.app.options import argument, option, required, setting
lazy from bovw._core.schema import Count, complaint, interpreted
lazy from bovw.config import settings
lazy from bovw.config.settings import Settings
lazy from bovw.io.folders import IMAGE_SUFFIXES, list_images
lazy from bovw.io.output import check_outputs, together
lazy from bovw.io.provenance import Provenance
lazy from bovw.persistence import store
lazy from bovw.report.page import MAX_PHOTOS_SHOWN, REPORT_FILE
lazy from bovw.report.segmentation import write_segmentation_report
lazy from bovw.segment.colors import ColorSegmenter
lazy from bovw.segment.measures import MIN_OBJECT_PIXELS
lazy from bovw.segment.names import Names
lazy from bovw.segment.painted import StrokeSegmenter
lazy from bovw.segment.regions import RegionSegmenter
lazy from bovw.segment.survey import USUAL_OUTPUTS, segment_images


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
    accents: bool = option("--accents", "Give small, vivid colours a place in the palette.", False)
    strokes: tuple[Path, ...] = option(
        "--strokes IMAGE...", "A copy of a photo, with strokes in one colour for each class.", ()
    )
    names: Names = option("--name NAME=LABELS...", "Name labels, and merge them: `leaf=0,2`.", ())
    mask: Path | None = option(
        "--mask IMAGE|DIR", "Leave out what is transparent or dark in this, or in each photo's own."
    )
    scale: str | None = option("--scale LENGTH", "A pixel's side, as `0.2mm` or `480px=10cm`.")
    write: str | Sequence[str] = option(
        "--write LIST",
        "Any of labels, recolored, boundaries, palette, areas, shares; masks, objects.",
        lambda: USUAL_OUTPUTS,
    )
    min_object: Count = setting("The fewest pixels of a listed object.", lambda: MIN_OBJECT_PIXELS)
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
        require(
            self.output.suffix.lower() not in IMAGE_SUFFIXES or self.output.is_dir(),
            f"a photo gives several pictures, so -o takes a folder, not {self.output}",
        )
        segmenter, palette = self._segmenter(), self.output / "palette.bovw"
        is_saved = self.shared or self.strokes or self.names
        check_outputs(
            (palette if is_saved else None, store.NO_INDEX_FILE),
            (self.report, REPORT_FILE),
        )
        self.claim()
        is_renamed = self.palette and self.palette.resolve() == palette.resolve()
        provenance = is_saved and not is_renamed and Provenance(palette, list_images(self.images))
        with together():
            survey = segment_images(
                self.image_set(self.images),
                self.output,
                segmenter,
                shared=self.shared,
                strokes=self.strokes,
                names=self.names,
                mask=self.mask,
                scale=self.scale,
                write=self.write,
                min_object=self.min_object,
                masks=self.masks,
                n_previews=MAX_PHOTOS_SHOWN if self.report else 0,
            )
            photos = counted(len(survey.photos), "photo")
            text: list[str | Table] = [
                Table((), [(str(each.path), each.summary) for each in survey.photos]),
                f"Wrote {', '.join(survey.written)} for {photos} to {self.output}",
            ]
            if provenance:
                provenance.save()
            if is_saved:
                store.save(survey.segmenter, palette)
                text.append(f"Saved the palette to {palette}; apply it with --palette")
            if self.report:
                write_segmentation_report(self.report, survey)
                text.append(f"Wrote {self.report}")
        data = [{"path": p.path, "colors": [area.cells for area in p.areas]} for p in survey.photos]
        return Outcome(data, text)

    def _segmenter(self) -> Any:
        if self.palette:
            is_alone = not (self.k or self.segmenter or self.shared or self.accents or self.strokes)
            require(
                is_alone, "a saved palette is used as it is; leave out -k, --shared and the rest"
            )
            remedy = "give the palette.bovw that 'bovw segment --shared' writes"
            return load_model(self.palette, self.jobs, "colors", "strokes", remedy=remedy)
        if self.strokes:
            is_alone = not (self.k or self.segmenter or self.accents)
            require(is_alone, "the strokes decide the classes; leave out -k and the rest")
            return StrokeSegmenter(random_state=self.seed, n_jobs=self.jobs)
        segmenter = self.segmenter or ColorSegmenter()
        by_color = isinstance(segmenter, ColorSegmenter)
        require(not (self.regions and by_color), "--regions needs a segmenter of type 'regions'")
        if self.accents:
            require(by_color, "--accents is for colours, not regions")
            segmenter.set_params(accents=True)
        if self.k is not None:
            name = "n_colors" if by_color else "n_regions"
            require(not (problem := complaint(type(segmenter), name, self.k)), f"-k: {problem}")
            segmenter.set_params(**{name: self.k})
        return segmenter.set_params(random_state=self.seed, n_jobs=self.jobs)
