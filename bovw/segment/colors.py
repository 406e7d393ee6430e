"""Colour quantisation: weighted k-means on a histogram of colours, or on a sample of pixels.

Clustering distinct colours by their counts follows Celebi (2011), "Improving the performance of
k-means for color quantization".
"""

import copy
import os
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
lazy from scipy.spatial import distance

from bovw._core.errors import require
from bovw._core.estimator import Estimator, estimator, generator, is_fitted, keyword, learned
from bovw._core.registry import register
from bovw._core.schema import Array, Jobs, NonNegative, Seed
from bovw._runtime import parallel
from bovw.cluster import Codebook, KMeans
from bovw.cluster.base import find_centres
from bovw.cluster.kmeans.small import few_centres
from bovw.cluster.points import group_sums
from bovw.features.color_spaces import ColorSpace, to_space
from bovw.io.identity import is_path
from bovw.io.image_set import ImageSet
from bovw.io.raster import Channels
from bovw.io.reader import ImageReader
from bovw.segment.base import LEFT_OUT, Photo, Segmentation, by_share, mean_colors, renumbered
from bovw.segment.components import without_small_components
from bovw.segment.histogram import MAX_BINS, ColorCounts, Histogram, label_sums
from bovw.segment.masks import read_mask
from bovw.segment.names import Names, merged, names_of

MAX_AUTO_COLORS = 16

_PENALTY = 0.12  # by how much, as a logarithm, a further colour must cut the error
_JND_SQUARED = 3.0**2  # the just-noticeable difference
_MASKED_SHARE = 0.02  # of the variance: a colourful photo masks more
_STRIP_PIXELS = 1 << 19  # the least that is worth a thread
_CHUNK = 1 << 15
_SAMPLE = 30_000
_FEW_COLORS, _STARTS = 8, 6
_DENSITY_SAMPLE, _ACCENT_WIDTH, _LEAST_ACCENT = 500, 20.0, 0.002


@register("colors", "segmenter")
@estimator
class ColorSegmenter(Estimator):
    """Clusters the colours of a photo, or of many, and labels every pixel with one of them.

    Labels count from 0 by falling share. Masked pixels, and those less than half opaque, get -1.
    A multi-channel image is clustered on all its channels, whatever ``color_space`` is.

    Args:
        n_colors: How many colours to find, or ``auto``. A photo that has fewer gives those.
        color_space: ``lab``, ``rgb``, or ``hsv``, in which hue is a circle.
        position: How much place counts. At 1, the photo's longer side is as far as black to white.
        min_area: Patches of fewer pixels than this take their neighbours' labels.
        clusterer: What finds the colours; ``KMeans`` by default. It must take sample weights.
        accents: Give small, vivid colours a place, rather than seek the least error.
        channels: The channels to use, by name or by number from 0; all by default.
        random_state: The seed of the clustering.
        n_jobs: Threads to use; all cores by default.

    Attributes:
        palette_: The mean RGB of each label's pixels, (colours, 3) bytes.
        shares_: Each colour's share of the pixels that were fitted.
        names_: The name of each colour, if `named` gave any.
        centers_: The colours in the space where pixels are matched to them.
        reader_: What reads every image with the channels and on the scale of the fitted ones.
    """

    n_colors: Annotated[int, Field(ge=1, le=255)] | Literal["auto"] = 5
    color_space: ColorSpace = "lab"
    position: NonNegative = 0.0
    min_area: Annotated[int, Field(ge=0)] = 0
    clusterer: BaseEstimator | None = None
    accents: bool = keyword(False)
    channels: Channels = keyword(None)
    random_state: Seed = keyword(None)
    n_jobs: Jobs = keyword(None)

    palette_: Array = learned()
    shares_: Array = learned()
    names_: tuple[str, ...] = learned()
    centers_: Array = learned()
    reader_: ImageReader = learned()

    def default_parts(self) -> dict[str, Any]:
        return {"clusterer": KMeans(tol=1e-3)}

    def fit(self, X: Any, y: None = None, mask: Any = None) -> Self:
        """Find the palette of one image, or one palette for a list or a folder of them.

        For several, ``mask`` may map each file to that of its own mask.
        """
        is_folder = is_path(X) and os.path.isdir(X)  # noqa: PTH112
        if is_folder or isinstance(X, list | tuple | ImageSet):
            self._fit_many(ImageSet.of(X), mask)
        else:
            self.fit_segment(X, mask)
        return self

    def fit_predict(self, X: Any, y: None = None, mask: ArrayLike | None = None) -> Array:
        """Find one image's palette, and give its labels: (height, width)."""
        return self.fit_segment(X, mask).labels

    def predict(self, X: Any, mask: ArrayLike | None = None) -> Array:
        """The labels of one image under the fitted palette: (height, width)."""
        return self.segment(X, mask).labels

    def named(self, names: Names) -> Self:
        """A copy with names, as in ``{"leaf": [0, 2]}``. Colours of one name become one label."""
        check_is_fitted(self, "palette_")
        other = copy.copy(self)
        other.names_ = names_of(names, self.palette_, self.names_)
        return other

    def read(self, image: Any, mask: ArrayLike | None = None) -> Photo:
        """An image as this segmenter sees it: once fitted, on the scale of its palette."""
        return Photo.of(
            image, mask, self.reader_ if is_fitted(self) else ImageReader(self.channels)
        )

    def segment(self, image: Any, mask: ArrayLike | None = None) -> Segmentation:
        """The labels of one image under the fitted palette, with their areas."""
        check_is_fitted(self, "palette_")
        photo = self.read(image, mask)
        labels, sums = self._label(photo, self._count_colors(photo))
        return merged(Segmentation(labels, self.palette_, sums[:, 0]), self.names_, self.shares_)

    def fit_segment(self, image: Any, mask: ArrayLike | None = None) -> Segmentation:
        """Find one image's palette, and give its labels with their areas."""
        self.check_settings()
        photo = Photo.of(image, mask, ImageReader(self.channels))
        photo.require_pixels()
        self.reader_ = photo.reader
        histograms = self._count_colors(photo)
        summary = self._sample(photo, _SAMPLE) if self._is_by_pixel else self._binned(histograms)
        self._find_centres(*self._points_of([summary]))
        labels, sums = self._label(photo, histograms)
        order = self._set_palette(sums)
        return Segmentation(renumbered(labels, order), self.palette_, sums[order, 0])

    def check_learned(self) -> None:
        count, columns = len(self.palette_), (self.reader_.n_bands_ or 3) + 2 * bool(self.position)
        shapes = self.palette_.shape, self.shares_.shape, self.centers_.shape
        is_whole = shapes == ((count, 3), (count,), (count, columns)) and 0 < count < 256
        is_whole &= len(self.names_) in (0, count)
        require(is_whole and self.palette_.dtype == np.uint8, "the palette has the wrong shape")

    @property
    def _is_by_pixel(self) -> bool:
        """Whether a pixel is more than its RGB colour, so that no histogram can stand for it."""
        return bool(self.position or self.reader_.n_bands_)

    def _fit_many(self, images: ImageSet, mask: Any) -> None:
        self.check_settings()
        self.reader_ = ImageReader(self.channels).fit(images.items, self.n_jobs)

        def summarise(position: int) -> Any:
            item = images.items[position]
            photo = self.read(item, read_mask(mask[item]) if isinstance(mask, Mapping) else mask)
            if self._is_by_pixel:
                return self._sample(photo, max(16, 4 * _SAMPLE // len(images)))
            return self._binned(self._count_colors(photo))

        summaries = (each for _, each in images.map(summarise, "Counting colours", self.n_jobs))
        points, sums = self._points_of(summaries)
        self._find_centres(points, sums)
        labels = Codebook(self.centers_).nearest(points)[0][:, 0]
        self._set_palette(group_sums(sums, labels, len(self.centers_)))

    def _points_of(self, summaries: Iterable[Any]) -> tuple[Array, Array]:
        """From samples or histograms: points, and the (pixels, red, green, blue) sums of each."""
        if not self._is_by_pixel:
            bins = reduce(Histogram.merged, summaries)
            return to_space(bins.means, self.color_space).astype(np.float64), bins.sums
        points, sums = map(np.concatenate, zip(*summaries, strict=True))
        if not self.position:  # flat areas repeat their points
            points, groups = np.unique(points, axis=0, return_inverse=True)
            sums = group_sums(sums, groups, len(points))
        return points.astype(np.float64), sums

    def _find_centres(self, points: Array, sums: Array) -> None:
        require(len(points), "every pixel is transparent or masked; nothing is left to fit")
        most = MAX_AUTO_COLORS if self.n_colors == "auto" else int(self.n_colors)
        weights = sums[:, 0] / sums[:, 0].sum()
        weights = _accented(points, weights) if self.accents else weights
        if len(points) <= most:
            self.centers_ = points
        elif self.n_colors == "auto":
            options = (self._cluster(points, weights, count) for count in range(1, most + 1))
            self.centers_ = min(
                options, key=lambda centres: _penalized_error(centres, points, weights)
            )
        else:
            self.centers_ = self._cluster(points, weights, most)

    def _cluster(self, points: Array, weights: Array, count: int) -> Array:
        if self.clusterer is None and count <= _FEW_COLORS and len(points) <= MAX_BINS:
            return few_centres(points, count, generator(self.random_state), weights, _STARTS)[0]
        return find_centres(self._new_part("clusterer"), count, points, weights)

    def _set_palette(self, sums: Array) -> Array:
        """Keep the labels that have pixels, by share, and give their former numbers."""
        order, self.names_ = by_share(sums), ()
        self.centers_, self.palette_ = self.centers_[order], mean_colors(sums[order])
        self.shares_ = sums[order, 0] / sums[:, 0].sum()
        return order

    def _count_colors(self, photo: Photo) -> list[tuple[slice, ColorCounts]]:
        """The counts of each thread's strip. Sums are whole numbers, so strips change nothing."""
        if self._is_by_pixel:
            return []
        pixels = photo.rgb.reshape(-1, 3)
        visible = None if photo.visible is None else photo.visible.reshape(-1)
        size = max(_STRIP_PIXELS, -(-len(pixels) // parallel.worker_count(self.n_jobs)))

        def count(strip: slice) -> tuple[slice, ColorCounts]:
            return strip, ColorCounts(pixels[strip], None if visible is None else visible[strip])

        return parallel.map_all(count, parallel.spans(len(pixels), size), self.n_jobs)

    def _binned(self, histograms: list[tuple[slice, ColorCounts]]) -> Histogram:
        parts = parallel.map_all(lambda part: part[1].binned(), histograms, self.n_jobs)
        return reduce(Histogram.merged, parts)

    def _label(
        self, photo: Photo, histograms: list[tuple[slice, ColorCounts]]
    ) -> tuple[Array, Array]:
        """Each pixel's label, and each label's sums of (pixels, red, green, blue)."""
        pixels, codebook = photo.rgb.reshape(-1, 3), Codebook(self.centers_)
        labels = np.empty(len(pixels), np.int16)

        def by_color(part: tuple[slice, ColorCounts]) -> Array:
            strip, counted = part
            found = np.empty(len(counted.colors), np.int16)
            for chunk in parallel.spans(len(found), _CHUNK):
                points = to_space(counted.colors[chunk], self.color_space).astype(np.float64)
                found[chunk] = codebook.nearest(points)[0][:, 0]
            counted.paint(found, labels[strip])
            return label_sums(counted.colors, found, len(self.centers_), counted.counts)

        def by_pixel(chunk: slice) -> Array:
            points = self._points(photo, np.arange(chunk.start, chunk.stop))
            labels[chunk] = codebook.nearest(points)[0][:, 0]
            if photo.visible is not None:
                labels[chunk][~photo.visible.reshape(-1)[chunk]] = LEFT_OUT
            return label_sums(pixels[chunk], labels[chunk], len(self.centers_))

        if self._is_by_pixel:
            sums = parallel.map_all(by_pixel, parallel.spans(len(pixels), _CHUNK), self.n_jobs)
        else:
            sums = parallel.map_all(by_color, histograms, self.n_jobs)
        image = labels.reshape(photo.rgb.shape[:2])
        if self.min_area > 1:
            image = without_small_components(image, self.min_area)
            sums = [label_sums(pixels, image.reshape(-1), len(self.centers_))]
        return image, np.sum(sums, axis=0)

    def _points(self, photo: Photo, indices: Array) -> Array:
        """Pixels as points: their colours or bands, and their places if those count."""
        height, width = photo.rgb.shape[:2]
        pixels = photo.rgb if photo.bands is None else photo.bands
        values = pixels.reshape(height * width, -1).take(indices, axis=0)
        points = to_space(values, self.color_space if photo.bands is None else "rgb")
        if not self.position:
            return points
        y, x = np.divmod(indices, width)
        scale = 100 * self.position / max(height, width)
        places = (x - (width - 1) / 2) * scale, (y - (height - 1) / 2) * scale
        return np.column_stack([points, *(place.astype(np.float32) for place in places)])

    def _sample(self, photo: Photo, size: int) -> tuple[Array, Array]:
        """Evenly drawn pixels, each standing for its share of the photo."""
        visible = None if photo.visible is None else np.flatnonzero(photo.visible)
        total = photo.rgb.size // 3 if visible is None else len(visible)
        drawn = np.random.default_rng(0).choice(total, min(size, total), replace=False)
        indices = drawn if visible is None else visible[drawn]
        sums = np.column_stack([np.ones(len(indices)), photo.rgb.reshape(-1, 3)[indices]])
        return self._points(photo, indices), sums * total / max(len(indices), 1)


def _accented(points: Array, weights: Array) -> Array:
    """Weights under which a colour counts more by how vivid it is than by how much there is."""
    others = points[np.random.default_rng(0).choice(len(points), _DENSITY_SAMPLE, p=weights)]
    density = np.mean(distance.cdist(points, others) < _ACCENT_WIDTH, axis=1) + _LEAST_ACCENT
    gaps = np.linalg.norm(points - np.median(others, axis=0), axis=1)
    accented = weights / density * (1 + gaps / _ACCENT_WIDTH)
    return accented / accented.sum()


def _penalized_error(centres: Array, points: Array, weights: Array) -> float:
    """What ``auto`` minimises: the log of the noticeable error, plus a penalty for each colour."""
    error = (Codebook(centres).nearest(points)[1][:, 0] * weights).sum()
    variance = np.cov(points.T, aweights=weights, ddof=0).trace()
    tolerance = _JND_SQUARED + _MASKED_SHARE * variance
    return float(np.log(error + tolerance)) + _PENALTY * len(centres)
