"""Cutting out the objects of many photos, into a folder."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bovw._core.display import html_table
from bovw._core.errors import BovwError, BovwWarning, ResourceError, UnreadableImageError, require
from bovw._runtime.lock import locked
from bovw.cutout.boxes import read_boxes
from bovw.cutout.figure import cut_out
from bovw.features.learned import Learned
from bovw.io.identity import stamp
from bovw.io.images import PathLike
from bovw.io.inputs import sources_in
from bovw.io.output import together
from bovw.io.pictures import CUTOUT_VIEWS, Thumbnail
from bovw.io.regions import Region
from bovw.segment.folder import SurveyFolder, are_drafted, draft
from bovw.segment.inputs import files_for, stems_of


@dataclass(frozen=True)
class CutPhoto:
    """A photo, the files of its object, and that one's ``share`` and ``certainty``."""

    path: Path
    mask: Path
    cutout: Path
    share: float
    certainty: float


class CutPhotos(list[CutPhoto]):
    """A list with each photo that has an object."""

    def _repr_html_(self) -> str:
        rows = ((e.path, Thumbnail(e.cutout), f"{e.share:.1%}", f"{e.certainty:.2f}") for e in self)
        return html_table(("file", "object", "share", "certainty"), rows)


def cut_out_images(
    images: Any,
    output: PathLike,
    *,
    box: Region | None = None,
    boxes: PathLike | None = None,
    strokes: PathLike | None = None,
    network: Learned | None = None,
    n_jobs: int | None = None,
) -> CutPhotos:
    """Write ``STEM.mask.png`` and ``STEM.cutout.png`` for each photo, as ``bovw cutout`` does.

    A photo with no object is named in a warning; if all are such, that is an error.

    Args:
        images: A folder, a file, or a list of them.
        output: The folder to write to.
        box: The x, y, width and height of the object, in every photo that has no box of its own.
        boxes: A table with the columns image, x, y, width and height.
        strokes: A painted copy of the one photo, or a folder of copies under their photos' names.
        network: A ``Learned`` extractor to use too.
        n_jobs: Threads to use; all cores by default.
    """
    output, sources = Path(output), sources_in(images)
    stems = stems_of(sources, [strokes])
    photos = sources.of_items(list(stems))
    own_boxes = read_boxes(Path(boxes), stems) if boxes else {}
    if own_boxes and not box and (bare := [path for path in stems if path not in own_boxes]):
        message = f"{boxes} has no box for {len(bare):,} photo(s), such as {bare[0]}"
        warnings.warn(f"{message}; their borders decide", BovwWarning, stacklevel=2)
    if strokes and Path(strokes).is_dir():
        painted = files_for(stems, Path(strokes), "stroke", may_lack=True)
    else:
        require(not strokes or len(stems) == 1, "several photos need a folder of painted copies")
        painted = dict.fromkeys(stems, Path(strokes)) if strokes else {}
    network = network and network.pinned()
    places = [str(output.absolute() / stem) for stem in stems.values()]

    def work(position: int) -> tuple[str | tuple[float, float], dict[str, int]]:
        path = photos.items[position]
        try:
            found = cut_out(path, own_boxes.get(path, box), painted.get(path), network)
        except UnreadableImageError, ResourceError:
            raise
        except BovwError as error:
            return f"{path}: {error}", {}
        pictures = map(Image.fromarray, (found.mask * np.uint8(255), found.rgba))
        marks = draft(places[position], zip(CUTOUT_VIEWS, pictures, strict=True))
        return (found.share, found.certainty), marks

    def recipe() -> object:
        return box, list(own_boxes.items()), list(map(stamp, painted.values())), network, places

    done, failures = CutPhotos(), []
    with locked(output, is_folder=True):
        folder = SurveyFolder(output, stems, CUTOUT_VIEWS)
        results = photos.map(work, "Cutting out", n_jobs, recipe, lambda r: are_drafted(r[1]))
        with together(), folder.filling(can_resume=bool(photos.executor.journal)):
            for position, (outcome, marks) in results:
                if isinstance(outcome, str):
                    failures.append(outcome)
                    continue
                folder.add(path := photos.items[position], marks)
                mask, cutout = (output / f"{stems[path]}.{view}" for view in CUTOUT_VIEWS)
                done.append(CutPhoto(path, mask, cutout, *outcome))
            require(done, "".join(failures[:1]))
            folder.record()
    for failure in failures:
        warnings.warn(f"{failure}; skipped", BovwWarning, stacklevel=2)
    return done
