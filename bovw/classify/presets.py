"""Tested recipes for an image classifier: the settings of its vectorizer and of its SVM."""

from collections.abc import Callable
from typing import Any

from bovw.classify.svm import SVM
from bovw.encode.histogram import Histogram
from bovw.features.color import DenseColor
from bovw.features.dense_sift import DenseSIFT
lazy from bovw.encode.fisher import Fisher
lazy from bovw.encode.pooled import Pooled
lazy from bovw.encode.vlad import VLAD
lazy from bovw.features.learned import Learned

DEFAULT_PRESET = "histogram"

_STRIPS = 1, (3, 1)


def histogram() -> dict[str, Any]:
    """Soft counts of the words of a tree. This is what `train` uses unless told otherwise."""
    return {
        "extractor": DenseSIFT("auto", (3, 6, 10), grid_points=800),
        "encoder": Histogram(
            12_000, "soft", 4, 0.4, pca=46, position=0.3, pyramid=_STRIPS, branching=32
        ),
        "color": DenseColor("auto", (2, 4, 8), grid_points=600, mirror=True),
        "classifier": SVM(weigh_blocks=True),
    }


def vlad() -> dict[str, Any]:
    """Between histograms and Fisher vectors, in both accuracy and time."""
    return {
        "extractor": DenseSIFT("auto", (4, 6, 10), grid_points=2000),
        "encoder": VLAD(384, pca=64, position=1.0, pyramid=_STRIPS),
        "color": DenseColor("auto", grid_points=400),
        "classifier": SVM(weigh_blocks=True),
    }


def fisher() -> dict[str, Any]:
    """The best balance of accuracy and time."""
    return {
        "extractor": DenseSIFT("auto", (4, 7, 12), grid_points=1400, smoothing=0.06, noise=2.0),
        "encoder": Fisher(128, pca=64, position=0.7, pyramid=_STRIPS, min_share=0.02),
        "color": DenseColor("auto", grid_points=400),
        "classifier": SVM(weigh_blocks=True),
    }


def accurate() -> dict[str, Any]:
    """Three channels. Cross-validation weighs colour, layout, and left against right."""
    return {
        "extractor": (
            DenseSIFT("auto", (4, 6, 9, 13), grid_points=2000, mirror=True, noise=2.0),
            DenseSIFT("auto", (3, 5, 8), grid_points=3000, noise=2.0),
            DenseColor("auto", (2, 4, 8), grid_points=1000, mirror=True),
        ),
        "encoder": (
            Fisher(256, pca=64, position=1.0, pyramid=_STRIPS, sample_size=200_000),
            Fisher(96, pca=64, position=1.0, pyramid=(1, 3)),
            Fisher(96, pca=64, position=0.5, pyramid=_STRIPS),
        ),
        "classifier": SVM(weigh_blocks=True),
    }


def learned() -> dict[str, Any]:
    """A pretrained network, for the best accuracy from few images. It needs the `learned` extra."""
    return {
        "extractor": Learned(),
        "encoder": Pooled(64, pyramid=(1,), sample_size=30_000),
        "classifier": SVM(weigh_blocks=True),
    }


PRESETS: dict[str, Callable[[], dict[str, Any]]] = {
    recipe.__name__: recipe for recipe in (histogram, vlad, fisher, accurate, learned)
}
