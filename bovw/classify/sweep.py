"""The scores of several choices of settings."""

from dataclasses import dataclass
from typing import Any

from bovw.classify.assessment import Assessment


@dataclass(frozen=True)
class Sweep:
    """Each choice, as values by the setting's name, with its score on the same held-out images."""

    choices: list[dict[str, Any]]
    assessments: list[Assessment]

    @property
    def best(self) -> int:
        """The number of the choice with the highest mean class accuracy; of equals, the first."""
        scores = [each.scores.mean_class_accuracy for each in self.assessments]
        return scores.index(max(scores))

    @property
    def header(self) -> list[str]:
        return [*self.choices[0], "mean class accuracy"]

    def rows(self) -> list[list[str]]:
        def score(each: Assessment) -> str:
            spread = f" ± {each.spread:.1%}" if len(each.folds) > 1 else ""
            return f"{each.scores.mean_class_accuracy:.1%}{spread}"

        pairs = zip(self.choices, self.assessments, strict=True)
        return [[*map(str, choice.values()), score(each)] for choice, each in pairs]

    def summary(self) -> list[dict[str, Any]]:
        return [
            {
                "settings": choice,
                "mean_class_accuracy": each.scores.mean_class_accuracy,
                "spread": each.spread,
            }
            for choice, each in zip(self.choices, self.assessments, strict=True)
        ]

    def lines(self) -> tuple[str, list[str], dict[str, list[tuple[float, float]]]]:
        """The first setting, its values, and the scores along it for each choice of the others."""
        first, *others = self.choices[0]
        lines: dict[str, list[tuple[float, float]]] = {}
        for choice, each in zip(self.choices, self.assessments, strict=True):
            label = ", ".join(f"{name}={choice[name]}" for name in others)
            lines.setdefault(label, []).append((each.scores.mean_class_accuracy, each.spread))
        return first, list(dict.fromkeys(str(choice[first]) for choice in self.choices)), lines
