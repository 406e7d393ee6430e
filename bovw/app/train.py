"""Train a classifier on labelled images."""

from pathlib import Path
from typing import Annotated, Any, Literal

lazy import numpy as np
lazy from pydantic import Field
lazy from sklearn.base import BaseEstimator
lazy from sklearn.frozen import FrozenEstimator

from bovw._core.errors import require
from bovw.app.base import Outcome, Table, counted
from bovw.app.options import argument, option, setting
from bovw.app.vocab import VectorizerTask
lazy from bovw import catalog
lazy from bovw._core.estimator import as_tuple, generator
lazy from bovw._core.schema import Array
lazy from bovw.app.evaluate import assessment_text, match_classes
lazy from bovw.app.models import load_vectorizer
lazy from bovw.classify.assessment import Assessment
lazy from bovw.classify.classifier import ImageClassifier
lazy from bovw.classify.folds import deal_folds, hold_out
lazy from bovw.classify.sweep import Sweep
lazy from bovw.classify.validation import Workbench
lazy from bovw.config import settings
lazy from bovw.config.build import as_path
lazy from bovw.config.settings import Settings
lazy from bovw.io.labels import list_labeled_images
lazy from bovw.io.output import check_outputs
lazy from bovw.persistence import store
lazy from bovw.report.classification import write_classification_report
lazy from bovw.report.page import REPORT_FILE

_SWEEP_NOTES = {
    True: "The best was chosen on held-out training images, without the test images.",
    False: "The best of several scores flatters a little; give --test for an untouched one.",
}


class Train(VectorizerTask):
    """Train a classifier on labelled images."""

    default_preset = "histogram"

    images: Path = argument("IMAGES", "A folder with a sub-folder for each class.")
    labels: Path | None = option(
        "--labels FILE.csv", "File names and classes, in place of sub-folders."
    )
    test: Path | None = option("--test DIR", "Score the model on these images.")
    test_labels: Path | None = option(
        "--test-labels FILE.csv", "File names and classes for the test folder."
    )
    vocabulary: Path | None = option("--vocabulary MODEL", "Reuse this model's words.")
    folds: Literal[0] | Annotated[int, Field(ge=2, le=100)] | None = option(
        "--folds N",
        "Cross-validate with this many folds. By default a fifth is held out, unless there is a "
        "test folder; 0 holds nothing out.",
    )
    classifier: BaseEstimator | None = setting("What learns the classes.")
    sweep: dict[str, Any] | None = setting(
        "Lists of values by the names of settings. The best combination is saved."
    )

    @classmethod
    def implied_settings(cls, given: Settings) -> Settings:
        """A vocabulary brings its words, its extractor, and its encoder's non-default settings."""
        if "vocabulary" not in given or (path := as_path(given["vocabulary"])) is None:
            return {}
        saved = load_vectorizer(path, None)
        extractors = catalog.describe(saved.extractors_)
        require("precomputed" not in extractors, f"{path} has no extractor, so it reads no images")
        encoders = [
            catalog.describe(each, changed_only=True)
            | {name: getattr(each, name) for name in ("n_words", "pca", "position")}
            | {"vocabulary": FrozenEstimator(each)}
            for each in saved.encoders_
        ]
        encoder = encoders[0] if len(encoders) == 1 else encoders
        extractor = extractors[0] if len(extractors) == 1 else extractors
        fixed = {"extractor": extractor, "max_side": saved.max_side}
        implied = settings.from_values(fixed | {"encoder": encoder}, str(path))
        for key in fixed.keys() & given.keys():
            require(
                settings.plain(settings.merge(implied, given)[key].value)
                == settings.plain(implied[key].value),
                f"{given[key].where}: {path} was made with another {key}; leave this out",
            )
        if preset := given.get("preset"):
            offered = as_tuple(settings.plain(settings.from_preset(preset)["encoder"].value))
            is_alike = [each["type"] for each in offered] == [each["type"] for each in encoders]
            require(is_alike, f"{preset.where}: {path} holds no words for preset '{preset.value}'")
        return implied

    def model(self) -> ImageClassifier:
        model = ImageClassifier(self.vectorizer(), self.classifier, self.seed, self.jobs)
        model.check_settings()
        return model

    def run(self) -> Outcome:
        if self.variants and not self.report:
            self.report = self.output.with_suffix(".html")  # for the sweep's plot
        models = [task.model() for _, task in self.variants] or [self.model()]
        check_outputs((self.output, store.NO_INDEX_FILE), (self.report, REPORT_FILE))
        paths, names = list_labeled_images(self.images, self.labels)
        require(
            len(set(names)) > 1,
            f"{self.labels or self.images} has one class, '{names[0]}'; two or more are needed",
        )
        require(self.test or not self.test_labels, "test_labels needs a test folder; give --test")
        if self.test:  # a mistake here should not wait for the training
            test_paths, test_names = list_labeled_images(self.test, self.test_labels)
            truth = match_classes(test_names, names, self.test)

        bench, folds = self._workbench(paths, np.array(names))
        method: Any = "cross-validation" if self.folds else "holdout"
        assessments = [
            Assessment(method, scores, bench.images, bench.labels, models[0].reuses_words)
            for scores in (bench.compare(models, folds) if folds else [])
        ]
        sweep = (
            Sweep([choice for choice, _ in self.variants], assessments) if self.variants else None
        )
        best = sweep.best if sweep else 0
        is_unseen = folds[0] if folds and not self.folds else np.zeros(len(paths), bool)
        model = bench.finish(models[best], is_unseen)
        tested = Assessment.by_test(model, self.image_set(test_paths), truth) if self.test else None
        store.save(model, self.output)  # only now, so that a bad test file costs no earlier model

        assessment = assessments[best] if assessments else None
        return self._outcome(model, len(bench.images.kept), assessment, tested, sweep)

    def _outcome(
        self,
        model: ImageClassifier,
        n_images: int,
        validated: Assessment | None,
        tested: Assessment | None,
        sweep: Sweep | None,
    ) -> Outcome:
        data: dict[str, Any] = {"model": self.output, "training_images": n_images}
        text: list[str | Table] = []
        if sweep:
            data["sweep"] = sweep.summary()
            text += [Table(sweep.header, sweep.rows()), _SWEEP_NOTES[bool(self.test)]]
        classes = counted(len(model.classes_), "class")
        text.append(f"Trained on {counted(n_images, 'image')} of {classes}. Saved {self.output}")
        if tested and validated and self.folds:
            data["cross_validation"] = validated.summary()
            text += assessment_text(validated)[1:]
        if (assessment := tested or validated) is None:
            return Outcome(data, [*text, "Not scored: no image was held out."])
        text += assessment_text(assessment)
        if self.report:
            write_classification_report(self.report, model, assessment, sweep)
            text.append(f"Wrote {self.report}")
        return Outcome(data | assessment.summary(), text)

    def _workbench(self, paths: list[Path], labels: Array) -> tuple[Workbench, list[Array]]:
        """The training images, and the folds to hold out of them. Copies of a file share a fold."""
        images, folds = self.image_set(paths), []
        if self.folds or (self.folds is None and (self.variants or not self.test)):
            rng, copies = generator(self.seed), images.fingerprints()
            folds = (
                deal_folds(labels, self.folds, rng, copies)
                if self.folds
                else hold_out(labels, rng, copies)
            )
        can_score = folds or (self.test and not self.variants)
        require(
            can_score or not (self.report or self.folds),
            "there is nothing to score on; give --test, or two different images of some class",
        )
        return Workbench(images, labels, many_passes=len(folds) > 1 or bool(self.variants)), folds
