"""How well each pixel's looks tell the object from its background."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import special
from scipy.spatial import distance

from bovw._core.schema import Array
from bovw.cluster import Codebook
from bovw.cluster.kmeans.small import few_centres
from bovw.features.learned import Learned

_WORDS, _SAMPLE = 96, 3000
_RARE = 0.02
_FEWEST_AROUND, _PLAIN, _MOST_ODDS = 50, 2.5, 6.0
_NEIGHBOURS, _SHARPNESS, _OWN_REACH = 3, 12.0, 1.5


class ColorWords:
    """Pixels as words. Object and background are each a mixture of Gaussians on the same words."""

    def __init__(self, points: Array) -> None:
        rows = points.reshape(-1, points.shape[2])
        sample = rows[np.random.default_rng(0).integers(len(rows), size=_SAMPLE)]
        centres, error = few_centres(sample, _WORDS, np.random.default_rng(0), tol=0.02)
        centres, spread = centres.astype(np.float32), error + 1
        self._kernel = special.softmax(-distance.cdist(centres, centres, "sqeuclidean") / spread, 1)
        self._words = Codebook(centres).nearest(rows)[0].reshape(points.shape[:2])

    def log_odds(self, inside: Array, outside: Array) -> Array:
        """Given how much each pixel stands for the object, and how much for the background."""
        return np.log(self._density(inside) / self._density(outside)).astype("f4").take(self._words)

    def _density(self, weights: Array) -> Array:
        counts = np.bincount(self._words.ravel(), weights.ravel(), len(self._kernel)) @ self._kernel
        return counts / max(counts.sum(), 1e-9) + _RARE / len(counts)


class Backdrop(NamedTuple):
    """A plain background, as a smooth surface of colour. What matches it, even in a hole, is it."""

    coefficients: Array
    noise: float

    @classmethod
    def of(cls, lab: Array, is_outside: Array) -> Backdrop | None:
        terms, colors = _terms(lab.shape)[is_outside], lab[is_outside]
        if len(colors) < _FEWEST_AROUND:
            return None
        is_near = np.ones(len(colors), bool)
        for _ in range(2):
            ridge = np.diag([0, *[1e-3] * (terms.shape[1] - 1)]) * len(terms)
            kept = terms[is_near].astype(float)
            coefficients = np.linalg.solve(kept.T @ kept + ridge, kept.T @ colors[is_near])
            gaps = np.linalg.norm(terms @ coefficients - colors, axis=1)
            is_near = gaps <= (noise := float(np.quantile(gaps, 0.85)))
        return cls(coefficients.astype(np.float32), noise) if noise < _PLAIN else None

    def log_odds(self, lab: Array) -> Array:
        gaps = cv2.blur(lab - _terms(lab.shape) @ self.coefficients, (2, 2))
        ratio = np.sqrt(cv2.transform(gaps * gaps, np.ones((1, 3)))) / (2 * self.noise + 1)
        return (_MOST_ODDS * (ratio - 1.5)).clip(-_MOST_ODDS, 1)


def _terms(shape: tuple[int, ...]) -> Array:
    y, x = np.meshgrid(
        *((np.arange(n, dtype="f4") + 0.5) / n - 0.5 for n in shape[:2]), indexing="ij"
    )
    return np.dstack([np.ones_like(x), x, y, x * x, x * y, y * y])


class LearnedWords:
    """A network's patches, each judged by the most similar other ones of either side."""

    def __init__(self, network: Learned, rgb: Array) -> None:
        features = network.extract(rgb)
        patches = features.descriptors.astype(np.float32) - 128
        patches /= np.linalg.norm(patches, axis=1, keepdims=True).clip(1)
        self._cosines, places = patches @ patches.T, np.asarray(features.keypoints)
        self._size = len(np.unique(places[:, 0])), len(np.unique(places[:, 1]))
        self._is_near = distance.cdist(places[:, :2], places[:, :2]) < _OWN_REACH * places[0, 2] / 2

    def unlikeness(self, is_outside: Array) -> Array:
        """From 0 to 1, how unlike everything outside each pixel is."""
        gaps = 1 - self._likeness(self._cosines, self._shares(is_outside))
        return self._spread((gaps / np.quantile(gaps, 0.9).clip(1e-3)).clip(0, 1), is_outside)

    def log_odds(self, is_object: Array) -> Array:
        others, shares = np.where(self._is_near, 0, self._cosines), self._shares(is_object)
        lead = self._likeness(others, shares) - self._likeness(others, 1 - shares)
        return self._spread(_SHARPNESS * lead, is_object)

    def _shares(self, mask: Array) -> Array:
        return cv2.resize(mask.astype("f4"), self._size, interpolation=cv2.INTER_AREA).ravel()

    def _likeness(self, cosines: Array, shares: Array) -> Array:
        members = cosines[:, shares >= min(0.7, shares.max())]
        count = min(_NEIGHBOURS, members.shape[1])
        return np.partition(members, -count, axis=1)[:, -count:].mean(axis=1)

    def _spread(self, values: Array, like: Array) -> Array:
        return cv2.resize(values.astype("f4").reshape(self._size[::-1]), like.shape[::-1])
