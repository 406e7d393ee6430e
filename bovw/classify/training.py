"""Training a classifier, with an honest score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
lazy from sklearn.model_selection import ParameterGrid

from bovw._core.display import html_table
from bovw._core.errors import require
from bovw._core.estimator import generator
from bovw._core.schema import Array
from bovw.classify.assessment import Assessment
from bovw.classify.classifier import ImageClassifier
from bovw.classify.dataset import Labeled, MakeImageSet, read_parts
from bovw.classify.folds import deal_folds, hold_out
from bovw.classify.leaks import sets_of_copies
from bovw.classify.sweep import Sweep
from bovw.classify.validation import Workbench
from bovw.io.image_set import ImageSet

type Candidates = Sequence[tuple[dict[str, Any], ImageClassifier]]


@dataclass(frozen=True, repr=False)
class Training:
    """A fitted model, and how well it does.

    Attributes:
        model: Fitted on all the training images.
        n_images: How many of those could be read.
        part: The folder that they came from, if it is one part of a set.
        validation: The scores on training images that were held out, if any were.
        tests: The scores on each other part of the set, and then on the given test images.
        sweep: The score of each combination of settings, if several were tried.
    """

    model: ImageClassifier
    n_images: int
    part: str | None
    validation: Assessment | None
    tests: list[Assessment]
    sweep: Sweep | None

    @property
    def assessment(self) -> Assessment | None:
        """The scores to go by: those of the last test, or else those of the validation."""
        return self.tests[-1] if self.tests else self.validation

    def __repr__(self) -> str:
        return f"Training({self.n_images:,} images, {self.assessment or 'not scored'})"

    def _repr_html_(self) -> str:
        swept = html_table(self.sweep.header, self.sweep.rows()) if self.sweep else ""
        unscored = html_table(["class"], zip(self.model.classes_), "Not scored.")
        return swept + (self.assessment._repr_html_() if self.assessment else unscored)


def train(
    images: Any,
    labels: Any = None,
    model: ImageClassifier | None = None,
    *,
    test: Any = None,
    test_labels: Any = None,
    folds: int | None = None,
    sweep: Mapping[str, Sequence[Any]] | Candidates = (),
    random_state: int | None = 0,
    n_jobs: int | None = None,
    image_set: MakeImageSet = ImageSet.of,
) -> Training:
    """Train a classifier and score it, as ``bovw train`` does.

    Args:
        images: A folder with a sub-folder for each class, or for each part such as ``train`` and
            ``test``; or a list of images.
        labels: For a folder, any table of file names and classes. For a list, its labels.
        model: What to train a copy of; ``ImageClassifier()`` by default.
        test: Further images to score on, with ``test_labels``, given in the same ways.
        folds: Cross-validate with this many folds. By default a fifth is held out, unless there
            are test images; 0 holds nothing out.
        sweep: Lists of values by the names of the model's parameters. The best is trained.
        random_state: The seed of the folds, and of a model that has none.
        n_jobs: Threads to use, for a model that does not say.
        image_set: Makes an `ImageSet` of each list of images: one that skips bad files, say.
    """
    require(folds in (None, *range(2, 101), 0), f"folds should be 0, or 2 to 100, not {folds}")
    require(test is not None or test_labels is None, "test_labels needs a test folder; give --test")
    model = ImageClassifier() if model is None else model
    if isinstance(sweep, Mapping):
        sweep = [(each, clone(model).set_params(**each)) for each in ParameterGrid(dict(sweep))]
    models = [clone(each) for _, each in sweep or [({}, model)]]
    for each in models:
        given = {"random_state": random_state, "n_jobs": n_jobs}
        each.set_params(
            **{key: value for key, value in given.items() if getattr(each, key) is None}
        )
        each.check_settings()

    training, *others = read_parts(images, labels, image_set)
    require(training.role in (None, "train"), f"{images} has no labelled part to train on")
    classes = np.unique(training.labels)
    require(
        len(classes) > 1, f"{training.source} has one class, '{classes[0]}'; two or more are needed"
    )
    others += [] if test is None else read_parts(test, test_labels, image_set)[-1:]
    others = [each.spelled_as(classes) for each in others]  # a mistake should not wait for training

    is_held = folds or (folds is None and (sweep or not others))
    masks = _folds(training, folds, models[0], random_state) if is_held else []
    problem = "there is nothing to score on; give --test, or two different images of some class"
    require(masks or not (folds or sweep), problem)
    bench = Workbench(training.images, training.labels, many_passes=len(masks) > 1 or bool(sweep))
    scores = bench.compare(models, masks) if masks else []
    swept = Sweep([choice for choice, _ in sweep], scores) if sweep else None
    best = swept.best if swept else 0
    is_unseen = masks[0] if masks and not folds else np.zeros(len(training.labels), bool)
    fitted = bench.finish(models[best], is_unseen)
    return Training(
        fitted,
        len(training.images.kept),
        training.role and training.source,
        Assessment.of_folds(fitted, training, scores[best], bool(folds)) if masks else None,
        [Assessment.of_test(fitted, each, training.images) for each in others],
        swept,
    )


def _folds(
    data: Labeled, count: int | None, model: ImageClassifier, seed: int | None
) -> list[Array]:
    """Masks of the images to hold out. Copies of a photo share one."""
    rng, copies = generator(seed), sets_of_copies(data.images, model.n_jobs)
    if count:
        return deal_folds(data.labels, count, rng, copies)
    return hold_out(data.labels, rng, copies)
