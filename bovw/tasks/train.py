"""Train a classifier on labelled images."""

from dataclasses import dataclass
from pathlib import Path

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

from bovw import catalog, store
from bovw.classify.classifier import ImageClassifier
from bovw.config import settings
from bovw.config.build import as_path
from bovw.config.settings import Settings
from bovw.errors import require
from bovw.io.labels import list_labeled_images
from bovw.tasks.base import Outcome, counted, required
from bovw.tasks.evaluate import evaluate, match_classes
from bovw.tasks.models import load_vectorizer
from bovw.tasks.vocab import VectorizerTask


@dataclass(kw_only=True)
class Train(VectorizerTask):
    """``bovw train``.

    Args:
        images: A folder with a sub-folder for each class.
        labels: A CSV of file names and classes, in place of sub-folders.
        test: A folder of images to score the model on.
        test_labels: The same as ``labels``, for the test folder.
        vocabulary: A model whose words are reused.
        classifier: What learns the classes.
    """

    default_preset = "histogram"

    images: Path = required("give a folder with a sub-folder for each class")
    labels: Path | None = None
    test: Path | None = None
    test_labels: Path | None = None
    vocabulary: Path | None = None
    classifier: BaseEstimator | None = None

    @classmethod
    def implied_settings(cls, given: Settings) -> Settings:
        """A vocabulary brings its words, its extractor, and whatever was set on its encoder."""
        if "vocabulary" not in given or (path := as_path(given["vocabulary"])) is None:
            return {}
        saved = load_vectorizer(path, None)
        require(saved.extractor_ != "precomputed", f"{path} has no extractor, so reads no images")
        encoder = catalog.describe(saved.encoder_, changed_only=True)
        encoder |= {name: getattr(saved.encoder_, name) for name in ("n_words", "pca", "position")}
        encoder["vocabulary"] = FrozenEstimator(saved.encoder_)
        fixed = {"extractor": catalog.describe(saved.extractor_), "max_side": saved.max_side}
        implied = settings.from_values(fixed | {"encoder": encoder}, str(path))
        for key in fixed.keys() & given.keys():
            require(
                settings.plain(settings.merge(implied, given)[key].value)
                == settings.plain(implied[key].value),
                f"{given[key].where}: {path} was made with another {key}; leave this out",
            )
        return implied

    def run(self) -> Outcome:
        model = ImageClassifier(self.vectorizer(), self.classifier, self.seed, self.jobs)
        paths, labels = list_labeled_images(self.images, self.labels)
        require(
            len(set(labels)) > 1,
            f"{self.labels or self.images} has one class, '{labels[0]}'; two or more are needed",
        )
        require(self.test or not self.test_labels, "test_labels needs a test folder; give --test")
        if self.test:  # a mistake here should not wait for the training
            test_paths, truth = list_labeled_images(self.test, self.test_labels)
            truth = match_classes(truth, labels, self.test)

        images = self.image_set(paths)
        model.fit(images, labels)
        store.save(model, self.output)
        data = {"model": self.output, "training_images": len(images.kept)}
        text = [
            f"Trained on {counted(len(images.kept), 'image')} of "
            f"{counted(len(model.classes_), 'class')}. Saved {self.output}"
        ]
        if not self.test:
            return Outcome(data, text)
        tested = evaluate(model, self.image_set(test_paths), truth)
        return Outcome(data | tested.data, [*text, *tested.text])
