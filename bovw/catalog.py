"""The names by which YAML and model files know the built-in parts. Neither holds an import path."""

import pkgutil
from typing import Any

from bovw._core.estimator import Estimator
from bovw._core.schema import settings_of

# Role, then name. Classes are imported on demand, so that a command loads only what it uses.
PARTS = {
    "extractor": {
        "dense_sift": "bovw.features.dense_sift:DenseSIFT",
        "dense_color": "bovw.features.color:DenseColor",
        "sift": "bovw.features.sparse:SIFT",
        "orb": "bovw.features.sparse:ORB",
    },
    "encoder": {
        "histogram": "bovw.encode.histogram:Histogram",
        "vlad": "bovw.encode.vlad:VLAD",
        "fisher": "bovw.encode.fisher:Fisher",
    },
    "clusterer": {
        "kmeans": "bovw.cluster.kmeans.estimator:KMeans",
        "minibatch_kmeans": "bovw.cluster.kmeans.minibatch:MiniBatchKMeans",
        "hierarchical_kmeans": "bovw.cluster.hierarchy.divisive:HierarchicalKMeans",
        "kmedoids": "bovw.cluster.medoids.estimator:KMedoids",
        "gaussian_mixture": "bovw.cluster.mixture.estimator:GaussianMixture",
        "agglomerative": "bovw.cluster.hierarchy.agglomerative:AgglomerativeClustering",
        "spectral": "bovw.cluster.spectral:SpectralClustering",
    },
    "classifier": {"svm": "bovw.classify.svm:SVM"},
    "segmenter": {
        "colors": "bovw.segment.colors:ColorSegmenter",
        "regions": "bovw.segment.regions:RegionSegmenter",
    },
    "estimator": {
        "image_reader": "bovw.io.reader:ImageReader",
        "image_vectorizer": "bovw.encode.vectorizer:ImageVectorizer",
        "image_index": "bovw.search.index:ImageIndex",
        "image_classifier": "bovw.classify.classifier:ImageClassifier",
    },
}

_PLACES = {name: place for role in PARTS.values() for name, place in role.items()}
_NAMES = {place: name for name, place in _PLACES.items()}


def class_named(name: str) -> type[Estimator]:
    """The built-in class of that name. Raises KeyError if there is none."""
    return pkgutil.resolve_name(_PLACES[name])


def name_of(part: object) -> str | None:
    """The name of a built-in part, or None for any other, a subclass included."""
    return _NAMES.get(f"{type(part).__module__}:{type(part).__qualname__}")


def describe(part: Any, changed_only: bool = False) -> Any:
    """A value as YAML would give it; of a built-in part, all settings or the changed ones."""
    if isinstance(part, list | tuple):
        return [describe(each, changed_only) for each in part]
    if name_of(part) is None:
        return part
    described: dict[str, Any] = {"type": name_of(part)}
    for name in settings_of(type(part)):
        value, default = getattr(part, name), getattr(type(part), name)
        is_default = repr(value) == repr(default)
        if name not in ("n_jobs", "random_state") and not (changed_only and is_default):
            described[name] = describe(value, changed_only)
    return described
