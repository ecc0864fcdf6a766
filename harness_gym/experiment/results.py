"""What the finished runs say, with the seed as the unit of evidence."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from harness_gym.experiment.definition import Experiment
from harness_gym.experiment.run_state import RunState
from harness_gym.report.curves import Curves
from harness_gym.stats import Estimate, clustered_mean, holm, paired_difference
from harness_gym.stats.estimate import ALPHA
from harness_gym.storage import formats
from harness_gym.storage.json_input import validated

Lead = tuple[str, str]
"""An arm, and a test."""


@dataclass(frozen=True)
class RunResult:
    """`curve` has the training score of each step, or of each span of steps."""

    arm: str
    seed: int
    scores: dict[str, float]
    episodes: int
    unscored: int
    curve: list[tuple[float, float]]


@dataclass(frozen=True)
class Results:
    """`seeds` is how many were asked for, and `runs` has those that have taken every test."""

    title: str
    arms: list[str]
    reference: str
    tests: list[str]
    drop: list[str] | None
    seeds: int
    runs: list[RunResult]

    @classmethod
    def gather(cls, experiment: Experiment) -> Self:
        finished = []
        for run in experiment.runs():
            if (state := RunState.of(run)).is_finished(run):
                outcomes = state.outcomes(run)
                scores = {name: each.score for name, each in outcomes.items()}
                episodes = sum(each.episodes for each in outcomes.values())
                unscored = sum(each.unscored for each in outcomes.values())
                curve = _curve(Path(run.recipe.out))
                finished.append(RunResult(run.arm, run.seed, scores, episodes, unscored, curve))
        names = experiment.arm_names, experiment.reference, list(experiment.tests)
        return cls(experiment.title, *names, experiment.evaluation.drop, experiment.seeds, finished)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        formats.EXPERIMENT.check(data)
        return validated(data, cls)

    def to_dict(self) -> dict[str, Any]:
        leads = self.leads()
        figures = {
            arm: {
                test: {
                    "score": self.score(arm, test).to_dict(),
                    "reference_lead": leads[arm, test].to_dict() if (arm, test) in leads else None,
                }
                for test in self.tests
            }
            for arm in self.finished_arms
        }
        return formats.EXPERIMENT.stamped({**asdict(self), "figures": figures})

    @property
    def finished_arms(self) -> list[str]:
        return [arm for arm in self.arms if self.of(arm)]

    def of(self, arm: str) -> list[RunResult]:
        return [run for run in self.runs if run.arm == arm]

    def by_seed(self, arm: str, test: str) -> dict[int, float]:
        return {run.seed: run.scores[test] for run in self.of(arm)}

    def score(self, arm: str, test: str) -> Estimate:
        return clustered_mean(self.by_seed(arm, test).values())

    def dropped(self, arm: str) -> Estimate | None:
        if self.drop is None:
            return None
        higher, lower = (self.by_seed(arm, test) for test in self.drop)
        return paired_difference(lower, higher)

    def leads(self) -> dict[Lead, Estimate]:
        """The reference's score minus each other arm's, paired by seed. `p` is after Holm's."""
        leads = {}
        for arm in self.finished_arms:
            for test in self.tests:
                own, ahead = self.by_seed(arm, test), self.by_seed(self.reference, test)
                if arm != self.reference and own.keys() & ahead.keys():
                    leads[arm, test] = _doubting_ties(paired_difference(own, ahead))
        tested = {key: lead.p for key, lead in leads.items() if lead.p is not None}
        for key, p in zip(tested, holm(list(tested.values())), strict=True):
            leads[key] = replace(leads[key], p=p)
        return leads

    def clear_leads(self) -> list[Lead]:
        return [key for key, lead in self.leads().items() if lead.p is not None and lead.p <= ALPHA]


def _doubting_ties(lead: Estimate) -> Estimate:
    """Scores are coarse, so a few seeds can agree exactly by chance. That proves nothing."""
    return Estimate(lead.estimate) if lead.low == lead.high else lead


def _curve(folder: Path) -> list[tuple[float, float]]:
    if (curves := Curves.read(folder)) is None:
        return []
    series = curves.series("", "score")
    return [(x, y) for x, y in zip(series.x, series.y, strict=True) if y is not None]
