"""The page that shows cut-outs over a chequerboard, the least certain first."""

from pathlib import Path

import numpy as np

from bovw._runtime import parallel
from bovw.cutout.batch import CutPhoto
from bovw.io.images import load_picture
from bovw.io.pictures import embedded, thumbnail
from bovw.report.page import MAX_PHOTOS_SHOWN, write_page

_SIDE = 400


def write_cutout_report(path: Path, photos: list[CutPhoto], n_jobs: int | None) -> None:
    def illustrated(photo: CutPhoto) -> tuple[CutPhoto, str, str]:
        cut = load_picture(photo.cutout, _SIDE, flatten=False)
        rgba = cut.rgb if cut.alpha is None else np.dstack([cut.rgb, cut.alpha])
        return photo, embedded(thumbnail(photo.path, _SIDE).rgb), embedded(rgba, "webp")

    doubtful = sorted(photos, key=lambda photo: photo.certainty)[:MAX_PHOTOS_SHOWN]
    shown = parallel.map_all(illustrated, doubtful, n_jobs)
    write_page(path, "cutout.html", shown=shown, total=len(photos))
