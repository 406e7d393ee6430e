"""Hierarchical region merging: superpixels, their adjacency graph, a merge tree, and one cut."""

from typing import Annotated, Any, Literal, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.base import BaseEstimator

from bovw._core.errors import require
from bovw._core.estimator import Estimator, estimator, generator, keyword, learned
from bovw._core.registry import register
from bovw._core.schema import Array, Jobs, Positive, Seed
from bovw.features.color_spaces import to_space
from bovw.io.images import load_picture
from bovw.io.raster import Channels
from bovw.io.reader import ImageReader
from bovw.segment.base import LEFT_OUT, Photo, Segmentation, by_share, mean_colors, renumbered
from bovw.segment.components import connected_components, largest_components
from bovw.segment.graph import Graph, build_graph
from bovw.segment.histogram import label_sums
from bovw.segment.slic import slic
from bovw.segment.tree import DEFAULT_LEVEL, grow_tree
from bovw.segment.upsampling import upsample

WORKING_PIXELS = 50_000
MAX_REGIONS = 32_000

_SPACING = 7  # between superpixels, at the working size
_COMPACTNESS = 10.0
_LEVEL_PER_SCALE = 0.35  # so that doubling the scale about halves the number of regions


@register("regions", "segmenter")
@estimator
class RegionSegmenter(Estimator):
    """Divides a photo into connected regions, by merging superpixels that look alike.

    Labels count from 0 by falling area. Masked pixels, and those less than half opaque, get -1.

    Args:
        n_regions: How many regions to cut, or ``auto`` to let ``scale`` decide.
        scale: Above 1 gives fewer and larger regions; below 1, more and smaller ones.
        clusterer: What finds the colour and texture words; a few k-means iterations by default.
        channels: The channels to use, by name or by number from 0; all by default.
        random_state: The seed of the variations whose consensus is taken.
        n_jobs: Threads to use; all cores by default.

    Attributes:
        palette_: The mean RGB of each region, (regions, 3) bytes.
        shares_: Each region's share of the pixels.
    """

    n_regions: Annotated[int, Field(ge=1, le=1000)] | Literal["auto"] = "auto"
    scale: Positive = 1.0
    clusterer: BaseEstimator | None = None
    channels: Channels = keyword(None)
    random_state: Seed = keyword(0)
    n_jobs: Jobs = keyword(None)

    palette_: Array = learned()
    shares_: Array = learned()

    def fit(self, X: Any, y: None = None, mask: ArrayLike | None = None) -> Self:
        """Find the regions of one image."""
        self.fit_segment(X, mask)
        return self

    def fit_predict(self, X: Any, y: None = None, mask: ArrayLike | None = None) -> Array:
        """Find the regions of one image, and give its labels: (height, width)."""
        return self.fit_segment(X, mask).labels

    def read(self, image: Any, mask: ArrayLike | None = None) -> Photo:
        """An image as this segmenter sees it. Several channels are divided by their composite."""
        return Photo.of(image, mask, ImageReader(self.channels))

    def fit_segment(self, image: Any, mask: ArrayLike | None = None) -> Segmentation:
        """Find the regions of one image, and give its labels with their colours and areas."""
        self.check_settings()
        photo = self.read(image, mask)
        photo.require_pixels()
        small, patches, graph = self.describe(photo)
        tree = grow_tree(graph, generator(self.random_state))
        if self.n_regions == "auto":
            n_joins = tree.joins_below(DEFAULT_LEVEL + _LEVEL_PER_SCALE * np.log(self.scale))
        else:
            n_joins = max(0, tree.n_nodes - int(self.n_regions))
        labels = np.append(tree.cut(n_joins), LEFT_OUT).astype(np.int16)[patches]
        if labels.size < photo.rgb.size // 3:
            labels = upsample(labels, small, photo.rgb, self.n_jobs)
        else:
            labels = _resampled(labels, photo.rgb.shape[:2])
        if photo.visible is not None:
            labels = np.where(photo.visible, labels.clip(0), np.int16(LEFT_OUT))
        labels = largest_components(labels)
        if photo.visible is not None:  # islands that no kept component could reach
            components, sizes, _ = connected_components(labels)
            require(len(sizes) <= MAX_REGIONS, f"the mask has over {MAX_REGIONS:,} separate pieces")
            labels = components.astype(np.int16)

        sums = label_sums(photo.rgb.reshape(-1, 3), labels.reshape(-1), int(labels.max()) + 1)
        order = by_share(sums)
        result = Segmentation(renumbered(labels, order), mean_colors(sums[order]), sums[order, 0])
        self.palette_, self.shares_ = result.palette, result.shares
        return result

    def check_learned(self) -> None:
        require(self.palette_.shape == (*self.shares_.shape, 3), "the palette has the wrong shape")

    def describe(self, photo: Photo) -> tuple[Array, Array, Graph]:
        """The photo at the working size, its superpixels, and their graph."""
        small, visible = _at_working_size(photo)
        lab = to_space(small.reshape(-1, 3), "lab").reshape(small.shape)
        patches = slic(lab, visible, _SPACING, _COMPACTNESS)
        clusterer = None if self.clusterer is None else self._new_part("clusterer")
        return small, patches, build_graph(lab, patches, clusterer)


def _at_working_size(photo: Photo) -> tuple[Array, Array]:
    """The photo at the working size, with hidden pixels in its mean colour, and its mask."""
    height, width = photo.rgb.shape[:2]
    scale = (WORKING_PIXELS / (height * width)) ** 0.5
    pixels = photo.rgb
    if photo.visible is not None:
        pixels = np.dstack([pixels, photo.visible * np.uint8(255)])
    if scale > 1:  # repeating pixels keeps edges sharp
        pixels = _resampled(pixels, (round(height * scale), round(width * scale)))
    picture = load_picture(pixels, round(max(height, width) * scale), flatten=False)
    if picture.alpha is None:
        return picture.rgb, np.ones(picture.pixels.shape[:2], bool)
    small, opacity = picture.rgb.copy(), picture.alpha
    visible = opacity >= opacity.max() / 2
    small[~visible] = small[visible].mean(axis=0)
    return small, visible


def _resampled(image: Array, shape: tuple[int, ...]) -> Array:
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
