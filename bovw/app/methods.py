"""What ``--method`` and ``--metric`` stand for."""

from typing import Any

from bovw._core.errors import require
from bovw.config.settings import Setting, Settings, simplified
lazy from bovw._core import registry
lazy from bovw.config import settings
lazy from bovw.config.build import spelled

_LINKAGES = "ward", "single", "complete", "average", "centroid", "mean"
_SHORT_FORMS: dict[str, dict[str, str]] = (
    {name: {"type": "agglomerative", "linkage": name} for name in _LINKAGES}
    | {"hartigan": {"type": "kmeans", "algorithm": "hartigan"}}
    | {"divisive": {"type": "hierarchical_kmeans"}, "gmm": {"type": "gaussian_mixture"}}
)
_UNSET = Setting(None, "")
_TASK_KEYS = {"nclusters": "k", "ncomponents": "k", "distancethreshold": "height"}


def method_names() -> list[str]:
    return [*registry.names_for("clusterer"), *_SHORT_FORMS]


def implied_cut(given: Settings) -> Settings:
    """The count or the height that the given clusterer states."""
    return {
        _TASK_KEYS[simplified(key)]: setting
        for key, setting in _stated(given).items()
        if simplified(key) in _TASK_KEYS and setting.value is not None
    }


def with_short_forms(given: Settings) -> Settings:
    """The settings, with the short forms folded into the clusterer, which they override."""
    own = _stated(given)
    method, metric = (given.get(name, _UNSET) for name in ("method", "metric"))
    changes: dict[str, Any] = {"metric": metric.value} if metric.value else {}
    distance = simplified(metric.value or own.get("metric", Setting("euclidean", "")).value)
    if method.value:
        word = simplified(method.value).removesuffix("linkage")
        name = spelled(word, method_names(), f"{method.where}: there is no method")
        changes |= _SHORT_FORMS.get(name, {"type": name})
    elif "type" not in own and distance not in ("euclidean", "cosine"):
        changes["type"] = "kmedoids"
    if simplified(changes.get("type") or own.get("type", _UNSET).value) == "gaussianmixture":
        is_plain = changes.pop("metric", "euclidean") == "euclidean"
        require(is_plain, "a mixture is Euclidean; for another distance, use kmedoids")
    if not changes:
        return given
    where = method.where or metric.where or given["clusterer"].where
    return settings.merge(given, settings.from_values({"clusterer": changes}, where))


def _stated(given: Settings) -> Settings:
    """The given clusterer's settings. A bare name is its type."""
    stated = given.get("clusterer", _UNSET)
    if isinstance(stated.value, dict):
        return stated.value
    return {"type": stated} if stated.value else {}
