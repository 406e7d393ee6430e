"""What one call from Python costs besides its work, which is nearly all of it on a tiny image."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import bovw
from benchmarks.harness import Tables, best_time

_SIDES, _REPEATS = (320, 16), 50


def run(data: Path) -> Tables:
    photos = bovw.list_images(data / "flowers17/train")[:160:2]
    small, tiny = (bovw.read_image(photos[0], side) for side in _SIDES)
    classifier = bovw.ImageClassifier(random_state=0).fit(photos, [p.parent.name for p in photos])
    index, orb = bovw.ImageIndex(random_state=0).fit(photos), bovw.ORB()
    vocabulary = bovw.Vocabulary(1000, 10, random_state=0).fit(list(map(orb.extract, photos)))
    calls: dict[str, Callable[[Any], object]] = {
        "`predict`": lambda image: classifier.predict([image]),
        "`search`": index.search,
        "`fit_segment`": bovw.ColorSegmenter(random_state=0).fit_segment,
        "A frame's bag, with ORB": lambda image: vocabulary.transform([orb.extract(image)]),
    }
    rows = []
    for name, call in calls.items():
        whole, fixed = (best_time(partial(call, each), _REPEATS)[0] for each in (small, tiny))
        rows.append(
            {
                "": name,
                "320 pixels, ms": f"{1e3 * whole:.2f}",
                "16 pixels, ms": f"{1e3 * fixed:.2f}",
                "Overhead, of the work": f"{fixed / (whole - fixed):.0%}",
            }
        )
    yield "One call on one image", rows
