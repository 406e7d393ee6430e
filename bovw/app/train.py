"""Train a classifier on labelled images."""

from pathlib import Path
from typing import Annotated, Any, Literal

lazy from pydantic import Field
lazy from sklearn.base import BaseEstimator
lazy from sklearn.frozen import FrozenEstimator

from bovw._core.errors import require
from bovw.app.base import Outcome, Table, counted
from bovw.app.options import argument, option, setting
from bovw.app.vocab import VectorizerTask
lazy from bovw._core import registry
lazy from bovw._core.estimator import as_tuple
lazy from bovw.app.evaluate import assessment_text
lazy from bovw.app.models import load_vectorizer
lazy from bovw.classify.classifier import ImageClassifier
lazy from bovw.classify.training import Training, train
lazy from bovw.config import settings
lazy from bovw.config.build import as_path
lazy from bovw.config.settings import Settings
lazy from bovw.io.folders import list_images
lazy from bovw.io.output import check_outputs, together
lazy from bovw.io.provenance import Provenance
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

    images: Path = argument(
        "IMAGES", "A folder with a sub-folder for each class, or for each of train, val and test."
    )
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
        require(saved.extractor != "precomputed", f"{path} has no extractor, so it reads no images")
        count = len(as_tuple(saved.extractor))  # each stands for a channel of every band
        own = slice(0, end := len(saved.encoders_) - saved.has_color_, end // count)
        extractors = registry.describe(saved.extractors_[own])
        encoders = [
            registry.describe(each, changed_only=True)
            | {name: getattr(each.vocabulary_, name) for name in ("n_words", "pca", "position")}
            | {"vocabulary": FrozenEstimator(saved)}
            for each in saved.encoders_[own]
        ]
        fixed = {
            "extractor": extractors[0] if count == 1 else extractors,
            "max_side": saved.max_side,
        }
        offered = {"encoder": encoders[0] if count == 1 else encoders, "channels": saved.channels}
        offered |= {"color": registry.describe(saved.color)} if saved.has_color_ else {}
        implied = settings.from_values(fixed | offered, str(path))
        for key in fixed.keys() & given.keys():
            require(
                settings.plain(settings.merge(implied, given)[key].value)
                == settings.plain(implied[key].value),
                f"{given[key].where}: {path} was made with another {key}; leave this out",
            )
        if preset := given.get("preset"):
            kinds = as_tuple(settings.plain(settings.from_preset(preset)["encoder"].value))
            is_alike = [each["type"] for each in kinds] == [each["type"] for each in encoders]
            require(is_alike, f"{preset.where}: {path} holds no words for preset '{preset.value}'")
        return implied

    def model(self) -> ImageClassifier:
        return ImageClassifier(self.vectorizer(), self.classifier, self.seed, self.jobs)

    def run(self) -> Outcome:
        if self.variants and not self.report:
            self.report = self.output.with_suffix(".html")  # for the sweep's plot
        check_outputs((self.output, store.NO_INDEX_FILE), (self.report, REPORT_FILE))
        provenance = Provenance(self.output, list_images(self.images))
        done = train(
            self.images,
            self.labels,
            self.model(),
            test=self.test,
            test_labels=self.test_labels,
            folds=self.folds,
            sweep=[(choice, task.model()) for choice, task in self.variants],
            random_state=self.seed,
            image_set=self.image_set,
        )
        with together():
            store.save(done.model, self.output)
            provenance.save()
            if self.report and done.assessment:
                write_classification_report(self.report, done.model, done.assessment, done.sweep)
        return self._outcome(done)

    def _outcome(self, done: Training) -> Outcome:
        data: dict[str, Any] = {"model": self.output, "training_images": done.n_images}
        text: list[str | Table] = []
        if sweep := done.sweep:
            data["sweep"] = sweep.summary()
            text += [Table(sweep.header, sweep.rows()), _SWEEP_NOTES[bool(done.tests)]]
        images = counted(done.n_images, "image")
        classes = counted(len(done.model.classes_), "class")
        place = f" in {done.part}" if done.part else ""
        text.append(f"Trained on {images} of {classes}{place}. Saved {self.output}")
        if done.assessment is None:
            unwritten = f", so {self.report} was not written" if self.report else ""
            return Outcome(data, [*text, f"Not scored: no image was held out{unwritten}."])
        earlier = {f"{each.data.role}_part": each for each in done.tests[:-1]}
        if done.tests and done.validation and self.folds:
            earlier["cross_validation"] = done.validation
        for name, each in earlier.items():
            data[name] = each.summary()
            text += assessment_text(each)[1:]
        text += assessment_text(done.assessment)
        text += [f"Wrote {self.report}"] if self.report else []
        return Outcome(data | done.assessment.summary(), text)
