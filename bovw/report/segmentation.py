"""The page that shows photos beside their segmentations."""

from pathlib import Path

from bovw._core import registry
from bovw.report.page import shortener, write_page
from bovw.segment.survey import Survey


def write_segmentation_report(path: Path, survey: Survey) -> None:
    shown, total = [photo for photo in survey.photos if photo.previews], len(survey.photos)
    settings = registry.describe(survey.segmenter)
    short = shortener(photo.path for photo in survey.photos)
    write_page(path, "segmentation.html", photos=shown, total=total, settings=settings, short=short)
