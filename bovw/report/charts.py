"""Plots, as pictures for a page."""

import io
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image
from sklearn import metrics

from bovw.report.page import embedded
from bovw.schema import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLUE = "#0b62c4"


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


def _axes(size: tuple[float, float] = (4.4, 4), **properties: Any) -> "Axes":
    from matplotlib.figure import Figure

    axes = Figure(size, 150, layout="constrained").add_subplot(**properties)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes


def _literal(text: str) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def _drawn(axes: "Axes") -> str:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # such as a missing glyph
        axes.figure.canvas.print_figure(buffer, format="png")
    return embedded(Image.open(buffer), "png")
