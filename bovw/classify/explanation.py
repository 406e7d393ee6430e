"""Which parts of an image spoke for a class."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from bovw._core.errors import require
from bovw._core.schema import Array
from bovw.encode.stream import joint_vector
from bovw.encode.vectorizer import ImageVectorizer


@dataclass(frozen=True, eq=False)
class Explanation:
    """A class's score for one image, shared out among the image's descriptors.

    Attributes:
        label: The class.
        score: The classifier's ``decision_function``; with two classes, signed for this one.
        baseline: What is left of the score: for a linear model, exactly its intercept.
        contributions: Each descriptor's part. With ``baseline``, they add up to ``score``.
        keypoints: Where each descriptor lies, in the original's pixels.
        words: Each descriptor's nearest word, counted on through the channels.
        image_size: The original's width and height.
    """

    label: Any
    score: float
    baseline: float
    contributions: Array
    keypoints: Array
    words: Array
    image_size: tuple[int, int]

    def heat_map(self, max_side: int = 256) -> Array:
        """The contributions spread over their patches, as an image with the same sum."""
        scale = max_side / max(self.image_size)
        width, height = (max(1, round(side * scale)) for side in self.image_size)
        x, y = ((self.keypoints[:, :2] + 0.5) * scale).astype(int).T
        pixels = y.clip(0, height - 1) * width + x.clip(0, width - 1)
        # Patches of like size are blurred together: in half octaves, and never below a fortieth.
        sigmas = np.maximum(self.keypoints[:, 2] * scale / 3, max_side / 40)
        octaves = np.rint(2 * np.log2(sigmas)) / 2
        heat = np.zeros((height, width))
        for octave in np.unique(octaves):
            spots = np.bincount(pixels, self.contributions * (octaves == octave), heat.size)
            heat += cv2.GaussianBlur(
                spots.reshape(heat.shape), (0, 0), 2.0**octave, borderType=cv2.BORDER_REFLECT
            )
        return heat


def explain(vectorizer: ImageVectorizer, classifier: Any, image: Any, label: Any) -> Explanation:
    encoders = vectorizer.encoders_
    picture = vectorizer.channels_.read(image)
    channels = [vectorizer.channels_.describe(picture, c) for c in range(len(encoders))]
    require(any(map(len, channels)), "the image has no features, so there is nothing to explain")
    vector = joint_vector(encoders, channels)
    label = classifier.predict(vector[None])[0] if label is None else label
    require(label in classifier.classes_.tolist(), f"the model has no class {label!r}")
    target = classifier.classes_.tolist().index(label)

    weights, score = _linearised(classifier, vector, target)
    shares = np.split(
        weights * len(encoders) ** -0.5, np.cumsum([e.n_dimensions for e in encoders])[:-1]
    )
    parts, first_word = [], 0
    for encoder, features, share in zip(encoders, channels, shares, strict=True):
        if len(features):
            require(features.keypoints is not None, "an explanation needs features with keypoints")
            words = first_word + encoder.quantise(encoder.points(features))[0][:, 0]
            parts.append((encoder.contributions(features, share), features.keypoints, words))
        first_word += len(encoder.words_)
    contributions, keypoints, words = map(np.concatenate, zip(*parts, strict=True))
    baseline = score - float(weights @ vector.astype(np.float64))
    size = channels[0].image_size or (1, 1)
    return Explanation(label, score, baseline, contributions, keypoints, words, size)


def _linearised(classifier: Any, vector: Array, target: int) -> tuple[Array, float]:
    """The slope of a class's score at a vector, and the score."""
    n_classes = len(classifier.classes_)
    has_slopes = hasattr(classifier, "slopes")
    slopes = classifier.slopes(vector) if has_slopes else getattr(classifier, "coef_", None)
    is_per_class = slopes is not None and len(slopes) == (1 if n_classes == 2 else n_classes)
    require(
        is_per_class and not hasattr(classifier, "dual_coef_"),  # whose weights are for pairs
        f"{type(classifier).__name__} has no weights for each class; use SVM or a linear model",
    )
    scores = classifier.decision_function(vector[None])[0]
    if n_classes == 2:
        return np.asarray(slopes)[0] * (2 * target - 1), float(scores) * (2 * target - 1)
    return np.asarray(slopes)[target], float(scores[target])
