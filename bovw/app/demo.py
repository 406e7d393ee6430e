"""Run every job on the bundled photos."""

import shlex
from pathlib import Path
from typing import Any

from bovw.app.base import LearningTask, Outcome, Table
from bovw.app.launch import prepare
from bovw.app.options import option

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the photos inside the package; a checkout has them beside it.
DATA = _PACKAGE / "demo_data" if (_PACKAGE / "demo_data").is_dir() else _PACKAGE.parent / "data"


class Demo(LearningTask):
    """Run every job on the bundled photos."""

    unused = ("strict",)

    output: Path = option("-o --output DIR", "The folder to write to.", Path("bovw-demo"))

    def run(self) -> Outcome:
        out, train, test = self.output, DATA / "textures/train", DATA / "textures/test"
        words, model, seeded = out / "words.bovw", out / "textures.bovw", {"seed": self.seed}
        index = out / "photos.index"
        steps: list[tuple[str, str, dict[str, Any]]] = [
            (
                "vocab",
                "Build a vocabulary from photos",
                {"images": DATA / "photos", "output": words, "report": out / "words.html"}
                | {"encoder": {"n_words": 128}, **seeded},
            ),
            (
                "encode",
                "Turn the photos into histograms",
                {"model": words, "images": DATA / "photos", "output": out / "histograms.csv"},
            ),
            (
                "train",
                "Train a texture classifier, and test it",
                {"images": train, "test": test, "output": model, "report": out / "textures.html"}
                | {"encoder": {"n_words": 256}, **seeded},
            ),
            (
                "predict",
                "Classify a tile of each texture",
                {"model": model, "images": sorted(test.glob("*/00.jpg"))}
                | {"report": out / "predictions.html"},
            ),
            (
                "segment",
                "Find each photo's main colours",
                {"images": DATA / "photos", "output": out / "colors", "report": out / "colors.html"}
                | seeded,
            ),
            (
                "segment --regions",
                "Divide the photos into regions",
                {"images": DATA / "photos", "output": out / "regions", "regions": True}
                | {"report": out / "regions.html"},
            ),
            (
                "index",
                "Index the photos",
                {"images": DATA / "photos", "output": index, "rebuild": True} | seeded,
            ),
            (
                "search",
                "Find them again, in a snapshot and in a crop",
                {
                    "index": index,
                    "query": DATA / "queries",
                    "top": 3,
                    "report": out / "search.html",
                },
            ),
            (
                "organize",
                "Group photos and tiles, and find the near-duplicate",
                {"images": [DATA / "photos", DATA / "queries", test], "output": out / "organized"}
                | seeded,
            ),
            (
                "duplicates",
                "Find the copies among them",
                {"images": [DATA / "photos", DATA / "queries"], "output": out / "duplicates"},
            ),
            (
                "loops",
                "Find where a walk over a photo crosses its own path",
                {"frames": DATA / "walk.mp4", "report": out / "loops.html"},
            ),
            (
                "cluster",
                "Cluster a spreadsheet of the tiles' measurements",
                {"table": DATA / "tiles.csv", "output": out / "clusters", "ignore": ["texture"]}
                | seeded,
            ),
        ]
        data: dict[str, Any] = {}
        text: list[str | Table] = []
        for name, title, flags in steps:
            data[name], said = prepare(name.split()[0], flags=flags | {"jobs": self.jobs}).perform()
            text += [f"{title}: bovw {name}", *said, ""]
        return Outcome(data, [*text, f"Open the reports in {shlex.quote(str(out))}"])
