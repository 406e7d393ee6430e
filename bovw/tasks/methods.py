"""What ``--method`` and ``--metric`` stand for."""

from typing import Any

from bovw import catalog
from bovw.config import settings
from bovw.config.build import spelled
from bovw.config.settings import Setting, Settings, simplified
from bovw.errors import require

_LINKAGES = "ward", "single", "complete", "average", "centroid", "mean"
METHODS: dict[str, dict[str, str]] = (
    {name: {"type": name} for name in catalog.PARTS["clusterer"]}
    | {name: {"type": "agglomerative", "linkage": name} for name in _LINKAGES}
    | {"hartigan": {"type": "kmeans", "algorithm": "hartigan"}}
    | {"divisive": {"type": "hierarchical_kmeans"}, "gmm": {"type": "gaussian_mixture"}}
)
_UNSET = Setting(None, "")
_TASK_KEYS = {"nclusters": "k", "ncomponents": "k", "distancethreshold": "height"}


def clusterer_settings(given: Settings) -> Settings:
    """Fold the short forms into the given clusterer, which they override.

    Returns the count or the height that this clusterer implies.
    """
    stated = given.get("clusterer", _UNSET)
    own = (
        stated.value if isinstance(stated.value, dict) else {"type": stated} if stated.value else {}
    )
    implied = {
        _TASK_KEYS[simplified(key)]: setting
        for key, setting in own.items()
        if simplified(key) in _TASK_KEYS and setting.value is not None
    }
    method, metric = (given.get(name, _UNSET) for name in ("method", "metric"))
    changes: dict[str, Any] = {"metric": metric.value} if metric.value else {}
    distance = simplified(metric.value or own.get("metric", Setting("euclidean", "")).value)
    if method.value:
        word = simplified(method.value).removesuffix("linkage")
        changes |= METHODS[spelled(word, METHODS, f"{method.where}: there is no method")]
    elif "type" not in own and distance not in ("euclidean", "cosine"):
        changes["type"] = "kmedoids"
    if simplified(changes.get("type") or own.get("type", _UNSET).value) == "gaussianmixture":
        is_plain = changes.pop("metric", "euclidean") == "euclidean"
        require(is_plain, "a mixture is Euclidean; for another distance, use kmedoids")
    if changes:
        where = method.where or metric.where or stated.where
        given |= settings.merge(given, settings.from_values({"clusterer": changes}, where))
    return implied
