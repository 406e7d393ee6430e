"""Labelling photos from a few strokes, by words of colour and texture (Leung and Malik 2001)."""

import copy
from collections.abc import Sequence
from typing import Annotated, Any, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.utils.validation import check_is_fitted

from bovw._core.errors import require
from bovw._core.estimator import Estimator, estimator, generator, keyword, learned
from bovw._core.registry import register
from bovw._core.schema import Array, Jobs, Seed
from bovw._runtime import parallel
from bovw.cluster import Codebook
from bovw.cluster.kmeans.small import few_centres
from bovw.features.color_spaces import to_space
from bovw.io.images import load_picture
from bovw.io.reader import ImageReader
from bovw.segment.base import LEFT_OUT, Photo, Segmentation
from bovw.segment.histogram import label_sums
from bovw.segment.names import Names, color_names, merged, names_of
from bovw.segment.strokes import find_strokes
from bovw.segment.upsampling import upsample

_WORDS, _SAMPLE, _N_FEATURES = 24, 1500, 11
_OTHER_PAINT = 60
_NOISE = np.repeat([3, 3, 0.15], [3, 3, 5])  # in colour, its surroundings, and texture
_RADIUS, _EDGE = 6, 100.0


@register("strokes")
@estimator
class StrokeSegmenter(Estimator):
    """Learns a class for each colour of paint, and labels every pixel of other photos with one.

    Args:
        max_side: Larger photos are labelled at this size, and edges then fitted to the full one.
        random_state: The seed of the words.
        n_jobs: Threads to use; all cores by default.

    Attributes:
        palette_: The colour of each paint.
        names_: The name of each; at first, that of its colour.
    """

    max_side: Annotated[int, Field(ge=32)] = 1024
    random_state: Seed = keyword(None)
    n_jobs: Jobs = keyword(None)

    palette_: Array = learned()
    names_: tuple[str, ...] = learned()
    axes_: Array = learned()
    centers_: Array = learned()
    owners_: Array = learned()
    reader_: ImageReader = learned()

    def fit(self, X: Sequence[Any], y: Sequence[Any], names: Names = ()) -> Self:
        """Learn from a list of photos, and a list of their painted copies."""
        self.check_settings()
        is_listed = isinstance(X, list | tuple) and isinstance(y, list | tuple)
        require(is_listed and 0 < len(X) == len(y), "give a list of photos, and a copy of each")
        self.reader_, paints, samples = ImageReader().fit(X, self.n_jobs), list[Array](), []
        for image, painted in zip(X, y, strict=True):
            rgb = self.read(image).rgb
            strokes, features = find_strokes(painted, rgb), _features(self._reduced(rgb))
            drawn = strokes.drawn(features.shape)
            for number, paint in enumerate(strokes.paints.astype(int)):
                gaps = [np.linalg.norm(paint - other) for other in paints]
                if min(gaps, default=np.inf) > _OTHER_PAINT:
                    paints.append(paint)
                    samples.append(features[drawn == number])
                else:
                    same = np.argmin(gaps)
                    samples[same] = np.vstack([samples[same], features[drawn == number]])
        order = [n for n in np.lexsort(np.transpose(paints)) if len(samples[n])]
        require(len(order) > 1, "all the strokes have one colour; paint each class in its own")
        self.palette_ = np.array(paints, np.uint8)[order]
        self.names_ = names_of(names, self.palette_, color_names(self.palette_))
        with parallel.serial_blas():
            self._learn_words([samples[n] for n in order])
        return self

    def named(self, names: Names) -> Self:
        """A copy with names, as in ``{"leaf": "green"}``. Paints of one name become one label."""
        other = copy.copy(self)
        other.names_ = names_of(names, self.palette_, self.names_)
        return other

    def read(self, image: Any, mask: ArrayLike | None = None) -> Photo:
        return Photo.of(image, mask, self.reader_)

    def predict(self, X: Any, mask: ArrayLike | None = None) -> Array:
        """The labels of one image: (height, width)."""
        return self.segment(X, mask).labels

    def segment(self, image: Any, mask: ArrayLike | None = None) -> Segmentation:
        """The labels of one image, with their areas."""
        check_is_fitted(self, "centers_")
        photo = self.read(image, mask)
        features = _features(small := self._reduced(photo.rgb))
        with parallel.serial_blas():
            points = features.reshape(-1, _N_FEATURES) @ self.axes_
            words = Codebook(self.centers_).nearest(points)[0].reshape(small.shape[:2])
        labels = _smoothed(self.owners_[words], small, len(self.palette_))
        if small.shape != photo.rgb.shape:
            labels = upsample(labels, small, photo.rgb, self.n_jobs)
        if photo.visible is not None:
            labels[~photo.visible] = LEFT_OUT
        sums = label_sums(photo.rgb.reshape(-1, 3), labels.reshape(-1), len(self.palette_))
        result = Segmentation(labels, self.palette_, sums[:, 0])
        return merged(result, self.names_, np.ones(len(self.palette_)))

    def check_learned(self) -> None:
        shapes = self.axes_.shape, self.centers_.shape, self.palette_.shape
        wanted = (_N_FEATURES,) * 2, (len(self.owners_), _N_FEATURES), (len(self.names_), 3)
        is_owned = np.isin(self.owners_, np.arange(len(self.names_))).all()
        require(shapes == wanted and is_owned and len(self.owners_), "its words are misshapen")

    def _reduced(self, rgb: Array) -> Array:
        return load_picture(rgb, self.max_side).rgb

    def _learn_words(self, classes: list[Array]) -> None:
        """In a space that shrinks whatever varies within a class."""
        rng = generator(self.random_state)
        classes = [rng.permutation(rows)[:_SAMPLE] for rows in classes]
        scatter = np.mean([np.cov(rows.T, ddof=0) for rows in classes], axis=0)
        values, axes = np.linalg.eigh(scatter + np.diag(_NOISE**2))
        self.axes_ = (axes / np.sqrt(values)).astype(np.float32)
        centres = [few_centres(rows @ self.axes_, _WORDS, rng, tol=0.01)[0] for rows in classes]
        self.centers_ = np.vstack(centres, dtype=np.float32)
        self.owners_ = np.repeat(np.arange(len(classes), dtype=np.int16), list(map(len, centres)))


def _features(rgb: Array) -> Array:
    """Each pixel's colour, the colour around it, and the contrast near it at five scales."""
    lab = to_space(rgb.reshape(-1, 3), "lab").reshape(rgb.shape)
    level, energies = np.ascontiguousarray(lab[..., 0]), []
    for _ in range(4):
        coarser = cv2.pyrDown(level)
        detail = cv2.absdiff(level, cv2.resize(coarser, level.shape[::-1]))
        energies.append(cv2.GaussianBlur(cv2.pyrDown(detail), (0, 0), 1.5))
        level = coarser
    energies.append(cv2.GaussianBlur(cv2.pyrDown(cv2.pyrDown(energies[0])), (0, 0), 1.5))
    around = cv2.GaussianBlur(cv2.pyrDown(cv2.pyrDown(lab)), (0, 0), 1.5)
    planes = [cv2.resize(each, rgb.shape[1::-1]) for each in (around, *map(np.log1p, energies))]
    return cv2.merge([lab, *planes])


def _smoothed(labels: Array, rgb: Array, n_labels: int) -> Array:
    """Votes of neighbours, through a guided filter (He, Sun and Tang 2010), which keeps edges."""

    def mean(image: Array) -> Array:
        return cv2.blur(image, (2 * _RADIUS + 1,) * 2)

    guide = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    middle = mean(guide)
    spread = mean(guide * guide) - middle * middle + _EDGE
    best, most = np.zeros_like(labels), np.full(labels.shape, -np.inf, np.float32)
    for label in range(n_labels):
        share = mean(is_label := (labels == label).astype(np.float32))
        slope = (mean(guide * is_label) - middle * share) / spread
        votes = mean(slope) * guide + mean(share - slope * middle)
        best[votes > most] = label
        np.maximum(most, votes, out=most)
    return best
