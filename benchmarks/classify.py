"""From image files to a test score, as whole commands."""

import filecmp
import tempfile
from pathlib import Path

from benchmarks.harness import Row, Run, Tables, command


def run(data: Path) -> Tables:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        command("bovw", "demo", "-o", scratch, "--json", "--quiet")  # compiles
        textures = Path(__file__).parents[1] / "data/textures"
        for preset in ("vlad", "accurate"):
            _train(textures, scratch / "other.bovw", "-c", preset)
        for name in ("scene15", "flowers17"):
            _train(data / name, scratch / f"{name}.bovw")  # reads the files, and compiles the rest
            runs = {
                "bovw, `histogram`": _train(data / name, scratch / f"{name}.bovw"),
                **{
                    f"bovw, `{preset}`": _train(data / name, scratch / f"{name}.2", "-c", preset)
                    for preset in ("vlad", "fisher", "accurate")
                },
                "The usual script": command("benchmarks.peers.usual_script", data / name),
                "The tuned script": command("benchmarks.peers.tuned_script", data / name),
                "The VLFeat pipeline": command("benchmarks.peers.vlfeat_pipeline", data / name),
            }
            yield name, [_row(label, each) for label, each in runs.items()]

        rows = []
        for jobs in (1, 3):
            _train(data / "flowers17", scratch / "again.bovw", "--jobs", jobs)
            is_same = filecmp.cmp(scratch / "again.bovw", scratch / "flowers17.bovw", shallow=False)
            rows.append({"--jobs": str(jobs), "The same file as by default": str(is_same)})
        yield "flowers17, one seed", rows


def _train(data: Path, model: Path, *options: object) -> Run:
    arguments = data / "train", "-o", model, "--test", data / "test", "--json", "--quiet"
    return command("bovw", "train", *arguments, *options)


def _row(label: str, run: Run) -> Row:
    error = run.output.get("calibration_error")
    return {
        "": label,
        "Mean class accuracy": f"{run.output['mean_class_accuracy']:.1%}",
        "Calibration error": f"{error:.3f}" if error is not None else "",
        "Seconds": f"{run.seconds:.1f}",
        "Peak GB": f"{run.gigabytes:.2f}",
    }
