"""Thresholds that a run must meet, for CI. What could not be measured fails."""

from pydantic import Field

from harness_gym.report.result import GateFigures
from harness_gym.runs.options import Options

# A score of 0.8 may have been summed to 0.7999999999999999.
_ROUNDING = 1e-9


class Gate(Options):
    min_score: float | None = None
    """Exit with 1 if the score is under this, such as 0.8."""
    max_drop: float | None = Field(default=None, ge=0)
    """Exit with 1 if the worst drop in the score is over this, such as 0.1."""
    max_unscored: float | None = Field(default=None, ge=0, le=1)
    """Exit with 1 if a larger share of episodes is unscored. Default, in a gate: 0."""

    @property
    def is_set(self) -> bool:
        return bool(self.model_dump(exclude_none=True))

    def failures(self, figures: GateFigures) -> list[str]:
        found = [f"the run is incomplete: {figures.incomplete}"] if figures.incomplete else []
        if self.min_score is not None:
            if figures.score is None:
                found.append("there is no score to hold to --min-score")
            elif 0 < self.min_score < 1 < figures.score - _ROUNDING:
                found.append(
                    f"the score is {figures.score:.4g}, so it is no share of 1; "
                    "give --min-score on the task's own scale"
                )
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
        if self.max_unscored is None and share:
            found.append(
                f"the run is incomplete: the share unscored is {share:.4g}; run it again, or "
                "allow that with --max-unscored"
            )
        elif self.max_unscored is not None and share > self.max_unscored + _ROUNDING:
            found.append(
                f"the share unscored is {share:.4g}, over --max-unscored {self.max_unscored}"
            )
        return found
