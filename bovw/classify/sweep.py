"""The scores of several choices of settings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bovw.classify.scores import Scores, spread_of


@dataclass(frozen=True)
class Sweep:
    """Each choice, as values by the setting's name, with its scores on the same held-out images."""

    choices: list[dict[str, Any]]
    folds: list[list[Scores]]

    @cached_property
    def scores(self) -> list[tuple[float, float]]:
        """Each choice's mean class accuracy, and its spread over the folds."""
        return [(Scores.pooled(each).mean_class_accuracy, spread_of(each)) for each in self.folds]

    @property
    def best(self) -> int:
        """The number of the choice with the highest score; of equals, the first."""
        return max(range(len(self.scores)), key=lambda number: self.scores[number][0])

    @property
    def header(self) -> list[str]:
        return [*self.choices[0], "mean class accuracy"]

    def rows(self) -> list[list[str]]:
        text = "{:.1%} ± {:.1%}" if len(self.folds[0]) > 1 else "{:.1%}"
        pairs = zip(self.choices, self.scores, strict=True)
        return [[*map(str, choice.values()), text.format(*score)] for choice, score in pairs]

    def summary(self) -> list[dict[str, Any]]:
        return [
            {"settings": choice, "mean_class_accuracy": score, "spread": spread}
            for choice, (score, spread) in zip(self.choices, self.scores, strict=True)
        ]

    def lines(self) -> tuple[str, list[str], dict[str, list[tuple[float, float]]]]:
        """The first setting, its values, and the scores along it for each choice of the others."""
        first, *others = self.choices[0]
        lines: dict[str, list[tuple[float, float]]] = {}
        for choice, score in zip(self.choices, self.scores, strict=True):
            lines.setdefault(", ".join(f"{name}={choice[name]}" for name in others), []).append(
                score
            )
        return first, list(dict.fromkeys(str(choice[first]) for choice in self.choices)), lines
