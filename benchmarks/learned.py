"""Classifying with DINOv2-small beside the plain script, and telling unfamiliar images."""

import os
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score

import bovw
from benchmarks.harness import Row, Tables, command
from benchmarks.peers import plain_network
from bovw.classify.presets import PRESETS

_DRAWS, _MOST_TESTED = 3, 750


def run(data: Path) -> Tables:
    yield "flowers17, files to score", _race(data / "flowers17")
    yield "Errors", [row for name in ("scene15", "flowers17") for row in _errors(data / name)]
    yield "Marked unfamiliar, after training on flowers17", _unfamiliar(data)


def _race(folder: Path) -> list[Row]:
    bovw.Learned().pinned()  # downloads
    with tempfile.TemporaryDirectory() as scratch:
        job = "train", folder / "train", "--test", folder / "test", "-c", "learned", "--json", "-q"
        job += "-o", Path(scratch, "model")
        hub = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
        with mock.patch.dict(os.environ, XDG_CACHE_HOME=scratch, HF_HOME=hub):
            runs = {name: command("bovw", *job) for name in ("bovw", "bovw, again")}
    runs["The plain script"] = command("benchmarks.peers.plain_network", folder)
    return [
        {"": name, "Seconds": f"{run.seconds:.1f}"}
        | {"Accuracy": f"{run.output['mean_class_accuracy']:.1%}"}
        for name, run in runs.items()
    ]


def _errors(folder: Path) -> list[Row]:
    paths, labels = map(np.array, bovw.list_labeled_images(folder / "train"))
    tests, truth = bovw.list_labeled_images(folder / "test")
    tests, truth = (each[:: len(tests) // _MOST_TESTED + 1] for each in (tests, truth))
    pooled, tested, rows = plain_network.embed(list(paths)), plain_network.embed(tests), []
    for count in (5, 10, None):
        scores = []
        for rng in map(np.random.default_rng, range(_DRAWS if count else 1)):
            classes = (rng.permutation(np.flatnonzero(labels == c)) for c in np.unique(labels))
            some = np.concatenate([members[:count] for members in classes])
            model = clone(bovw.preset("learned")).set_params(random_state=0)
            guesses = model.fit(list(paths[some]), labels[some]).predict(tests)
            theirs = plain_network.accuracy(pooled[some], labels[some], tested, truth)
            scores.append((balanced_accuracy_score(truth, guesses), theirs))
        ours, theirs = 1 - np.mean(scores, axis=0)
        rows.append(
            {"": f"{folder.name}, {count or 'all'} a class"}
            | {"bovw": f"{ours:.1%}", "The plain script": f"{theirs:.1%}"}
        )
    return rows


def _unfamiliar(data: Path) -> list[Row]:
    sets = {
        name: bovw.list_images(data / name)[::step]
        for name, step in (("flowers17/test", 1), ("bsds500/images/val", 1), ("ukbench", 6))
    }
    rows = []
    for name in PRESETS:
        model = bovw.train(data / "flowers17/train", model=bovw.preset(name), folds=0).model
        shares = {title: model.is_unfamiliar(paths).mean() for title, paths in sets.items()}
        rows.append({"": f"`{name}`"} | {title: f"{x:.0%}" for title, x in shares.items()})
    return rows
