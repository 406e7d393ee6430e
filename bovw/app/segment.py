"""Segment photos by colour or into regions."""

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
lazy from bovw.segment.folder import AREAS_FILE
lazy from bovw.segment.regions import RegionSegmenter
lazy from bovw.segment.survey import segment_images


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
        require(
            self.output.suffix.lower() not in IMAGE_SUFFIXES or self.output.is_dir(),
            f"a photo gives several pictures, so -o takes a folder, not {self.output}",
        )
        segmenter, palette = self._segmenter(), self.output / "palette.bovw"
        check_outputs(
            (self.output / "areas.csv", AREAS_FILE),
            (palette if self.shared else None, store.NO_INDEX_FILE),
            (self.report, REPORT_FILE),
        )
        self.claim()
        provenance = Provenance(palette, list_images(self.images)) if self.shared else None
        with together():
            survey = segment_images(
                self.image_set(self.images),
                self.output,
                segmenter,
                shared=self.shared,
                mask=self.mask,
                masks=self.masks,
                n_previews=MAX_PHOTOS_SHOWN if self.report else 0,
            )
            photos = counted(len(survey.photos), "photo")
            text: list[str | Table] = [
                Table((), [(str(each.path), each.summary) for each in survey.photos]),
                f"Wrote the pictures of {photos}, and areas.csv, to {self.output}",
            ]
            if provenance:
                provenance.save()
                store.save(survey.segmenter, palette)
                text.append(f"Saved the palette to {palette}; apply it with --palette")
            if self.report:
                write_segmentation_report(self.report, survey)
                text.append(f"Wrote {self.report}")
        data = [{"path": p.path, "colors": list(map(vars, p.areas))} for p in survey.photos]
        return Outcome(data, text)

    def _segmenter(self) -> Any:
        if self.palette:
            is_alone = not (self.k or self.segmenter or self.shared)
            require(
                is_alone, "a saved palette is used as it is; leave out -k, --shared and the rest"
            )
            remedy = "give the palette.bovw that 'bovw segment --shared' writes"
            return load_model(self.palette, self.jobs, "colors", remedy=remedy)
        segmenter = self.segmenter or ColorSegmenter()
        by_color = isinstance(segmenter, ColorSegmenter)
        require(not (self.regions and by_color), "--regions needs a segmenter of type 'regions'")
        if self.k is not None:
            name = "n_colors" if by_color else "n_regions"
            require(not (problem := complaint(type(segmenter), name, self.k)), f"-k: {problem}")
            segmenter.set_params(**{name: self.k})
        return segmenter.set_params(random_state=self.seed, n_jobs=self.jobs)
