"""Plots, as pictures for a page."""

import colorsys
import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image
lazy from matplotlib import colors
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import MaxNLocator
lazy from scipy.cluster import hierarchy
lazy from sklearn import metrics

from bovw._core.schema import Array
from bovw.cluster.hierarchy.dendrogram import Dendrogram
from bovw.io.pictures import embedded

_BLUE = "#0b62c4"
_DISTINCT = (
    _BLUE,
    "#f07d12",
    "#2a9d4b",
    "#d6312b",
    "#8e5bc7",
    "#8a5a44",
    "#e06fbd",
    "#12a5b8",
    "#a9a818",
    "#34495e",
)
_NUMBERED, _BRANCHES = 60, 40


def roc_curve(is_positive: Array, odds: Array) -> str:
    false_share, true_share, _ = metrics.roc_curve(is_positive, odds)
    axes = _axes(xlabel="False positive rate", ylabel="True positive rate")
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot(false_share, true_share, color=_BLUE)
    return _drawn(axes)


def precision_recall_curve(is_positive: Array, odds: Array) -> str:
    precision, recall, _ = metrics.precision_recall_curve(is_positive, odds)
    axes = _axes(xlabel="Recall", ylabel="Precision", ylim=(-0.05, 1.05))
    axes.axhline(is_positive.mean(), linestyle=":", color="grey")
    axes.step(recall, precision, where="post", color=_BLUE)
    return _drawn(axes)


def confusion_matrix(shares: Array) -> str:
    axes = _axes((7, 7), xlabel="Predicted class, by number", ylabel="True class, by number")
    edge = len(shares) + 0.5
    axes.imshow(shares, "Blues", vmin=0, vmax=1, extent=(0.5, edge, edge, 0.5))
    axes.grid(visible=False)
    return _drawn(axes)


def sweep(name: str, values: Sequence[str], lines: dict[str, list[tuple[float, float]]]) -> str:
    """Scores and their spreads along one setting, with a line for each choice of the others."""
    axes = _axes((7, 4), xlabel=_literal(name), ylabel="Mean class accuracy, %")
    for label, points in lines.items():
        means, spreads = 100 * np.array(points).T
        axes.errorbar(range(len(means)), means, spreads, fmt="o-", capsize=3, label=_literal(label))
    is_long = sum(map(len, values)) > 60
    slant: dict[str, Any] = {"rotation": 20, "ha": "right"} if is_long else {}
    axes.set_xticks(range(len(values)), [_literal(value[:40]) for value in values], **slant)
    if len(lines) > 1:
        axes.legend(fontsize="small")
    return _drawn(axes)


def cluster_color(label: int) -> str:
    """Ten distinct colours, then as many hues as it takes; grey for an outlier."""
    if label < len(_DISTINCT):
        return _DISTINCT[label] if label >= 0 else "#b8bec4"
    return colors.to_hex(colorsys.hsv_to_rgb(label * 0.618 % 1, 0.7, 0.65 + label % 3 * 0.12))


def scatter(points: Array, names: Sequence[str], labels: Array) -> str:
    axes = _axes((6.4, 5), xlabel=_literal(names[0]), ylabel=_literal(names[1]))
    present, owners = np.unique(labels, return_inverse=True)
    palette = np.array([cluster_color(label) for label in present])
    size = np.clip(8000 / len(points), 2, 30)
    axes.scatter(
        points[:, 0], points[:, 1], size, palette[owners].tolist(), alpha=0.8, linewidths=0
    )
    box = {"boxstyle": "round,pad=0.15", "color": "white", "alpha": 0.75}
    for label in present[present >= 0][:_NUMBERED]:
        if len(own := points[(labels == label) & np.isfinite(points).all(axis=1)]):
            nearest = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
            axes.text(
                nearest[0], nearest[1], str(label), ha="center", va="center", size=8, bbox=box
            )
    return _drawn(axes)


def dendrogram(tree: Dendrogram, labels: Array) -> str:
    """The last merges. A branch that lies within one cluster has that cluster's colour."""
    n_leaves = len(tree.linkage) + 1
    owners = np.empty(2 * n_leaves - 1, int)
    sizes = np.bincount(tree.leaves, None, 2 * n_leaves - 1)
    owners[tree.leaves] = labels
    for node, (left, right) in enumerate(tree.linkage[:, :2].astype(int).tolist(), n_leaves):
        owners[node] = owners[left] if owners[left] == owners[right] else -1
        sizes[node] = sizes[left] + sizes[right]
    axes = _axes((6.4, 5), ylabel="Height")
    hierarchy.dendrogram(
        tree.linkage,
        _BRANCHES,
        truncate_mode="lastp",
        link_color_func=lambda node: (
            cluster_color(int(owners[node])) if owners[node] >= 0 else "#59636e"
        ),
        leaf_label_func=lambda node: f"{sizes[node]:,}",
        leaf_rotation=90,
        leaf_font_size=7,
        ax=axes,
    )
    axes.grid(visible=False, axis="x")
    return _drawn(axes)


def evidence(scores: dict[int, dict[str, float]], chosen: int) -> str:
    first = None
    for place, name in enumerate(scores[chosen], 1):
        layout = len(scores[chosen]), 1, place
        axes = _axes((6.4, 5), layout, first, title=name)
        values = np.array([each[name] for each in scores.values()])
        finite = values[np.abs(values) < 1e290]  # a perfect fit scores without bound
        axes.plot(
            list(scores), values.clip(max=2 * np.abs(finite).max(initial=1)), ".-", color=_BLUE
        )
        axes.axvline(chosen, linestyle=":", color="grey")
        axes.title.set_fontsize(10)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        first = first or axes
    axes.set_xlabel("Clusters")
    return _drawn(axes)


def _axes(
    size: tuple[float, float] = (4.4, 4),
    layout: tuple[int, int, int] = (1, 1, 1),
    beside: Axes | None = None,
    **properties: Any,
) -> Axes:
    figure = beside.figure if beside else Figure(size, 150, layout="constrained")
    axes = figure.add_subplot(*layout, **properties)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes


def _literal(text: str) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def _drawn(axes: Axes) -> str:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # such as a missing glyph
        axes.figure.canvas.print_figure(buffer, format="png")
    return embedded(Image.open(buffer), "png")
