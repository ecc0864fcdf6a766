"""Thresholds that a run must meet, for CI. What could not be measured fails."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

# A score of 0.8 may have been summed to 0.7999999999999999.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Figures:
    """`worst_drop` is a loss of score, with where it is: "under T2"."""

    score: float | None
    worst_drop: tuple[float, str] | None
    unscored_share: float

    @classmethod
    def of_evaluation(cls, summary: Mapping[str, Any]) -> "Figures":
        share = summary["unscored"] / summary["episodes"]
        return cls(summary["score"], _worst_drop(summary), share)

    @classmethod
    def of_ladder(cls, result: Mapping[str, Any]) -> "Figures":
        """The score is that of the unseen draws."""
        rungs, drop = result["rungs"], result["memorised"]
        score = rungs[2]["score"]
        return cls(
            score and score["estimate"],
            drop and (drop["estimate"], "from the held-out set to unseen draws"),
            sum(rung["unscored"] for rung in rungs) / sum(rung["episodes"] for rung in rungs),
        )

    @classmethod
    def of_ablation(cls, result: Mapping[str, Any]) -> "Figures":
        drops = [(part["estimate"], f"without {part['name']}") for part in result["parts"]]
        worst = None
        if all(change is not None for change, _ in drops):
            worst = max((-change, where) for change, where in drops)
        return cls(result["score"], worst, result["unscored"] / result["episodes"])


@dataclass(frozen=True)
class Gate:
    min_score: float | None = None
    max_drop: float | None = None
    max_unscored: float | None = None

    def failures(self, figures: Figures) -> list[str]:
        found = []
        if self.min_score is not None:
            if figures.score is None:
                found.append("there is no score to hold to --min-score")
            elif figures.score < self.min_score - _ROUNDING:
                found.append(
                    f"the score is {figures.score:.4g}, under --min-score {self.min_score}"
                )
        if self.max_drop is not None:
            if figures.worst_drop is None:
                found.append("the run cannot measure every drop, as --max-drop needs")
            elif figures.worst_drop[0] > self.max_drop + _ROUNDING:
                drop, where = figures.worst_drop
                found.append(
                    f"the score drops by {drop:.4g} {where}, over --max-drop {self.max_drop}"
                )
        share = figures.unscored_share
        if self.max_unscored is not None and share > self.max_unscored + _ROUNDING:
            found.append(
                f"the share unscored is {share:.4g}, over --max-unscored {self.max_unscored}"
            )
        return found


def _worst_drop(summary: Mapping[str, Any]) -> tuple[float, str] | None:
    """By realization where the design separates them all, and else by whole harnesses."""
    effects, played = summary["effects"], summary["realizations"]
    components = {label.rstrip("0123456789") for label in played}
    if effects and len(effects) == len(played) - len(components):
        return max((-term["estimate"], f"under {label}") for label, term in effects.items())
    scores = {name: own["score"] for name, own in summary["harnesses"].items()}
    if None in scores.values():
        return None
    worst = min(scores, key=scores.__getitem__)
    if gap := summary["base_gap"]:
        return gap["base"] - scores[worst], f"under {worst}"
    return (max(scores.values()) - scores[worst], f"under {worst}") if len(scores) > 1 else None
