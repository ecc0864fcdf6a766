"""What the finished runs say, with the seed as the unit of evidence."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from harness_gym.experiment.definition import Experiment
from harness_gym.experiment.run_state import RunState
from harness_gym.report import Finding, IntervalPlot, LinePlot, Result, Section, Series, Table
from harness_gym.report.curves import Curves
from harness_gym.report.phrases import points
from harness_gym.rollouts.run_store import mixed_in_words
from harness_gym.stats import (
    Estimate,
    Scale,
    clustered_mean,
    holm,
    paired_comparison,
    paired_difference,
)
from harness_gym.stats.estimate import ALPHA
from harness_gym.storage import formats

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


class ExperimentResult(Result):
    """`seeds` is how many were asked for, and `runs` has those that have taken every test."""

    format: str = formats.EXPERIMENT.name
    title: str
    arms: list[str]
    reference: str
    tests: list[str]
    drop: list[str] | None
    seeds: int
    runs: list[RunResult]

    @classmethod
    def gather(cls, experiment: Experiment) -> Self:
        finished, mixed, notes = [], set[str](), list[str]()
        for run in experiment.runs():
            if (state := RunState.of(run)).is_finished(run):
                tests = state.scored_tests(run)
                scores = {name: each.score for name, each in tests.items()}
                episodes = sum(each.episodes for each in tests.values())
                unscored = sum(each.unscored for each in tests.values())
                mixed.update(*(each.mixed for each in tests.values()))
                for name, each in tests.items():
                    notes += limits_in_words(name, each.idle, each.left_out)
                curve = _curve(Path(run.recipe.out))
                finished.append(RunResult(run.arm, run.seed, scores, episodes, unscored, curve))
        return cls(
            title=experiment.title,
            arms=experiment.arm_names,
            reference=experiment.reference,
            tests=list(experiment.tests),
            drop=experiment.evaluation.drop,
            seeds=experiment.seeds,
            runs=finished,
            mixed=sorted(mixed),
            notes=[*dict.fromkeys(notes), *mixed_in_words(sorted(mixed))],
        )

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
        return {**super().to_dict(), "figures": figures}

    def brief(self) -> list[Section]:
        return [Section("Scores", items=[self.table(), *(Finding("", n) for n in self._notes())])]

    def sections(self) -> list[Section]:
        leads, clear, curves = self.leads(), self.clear_leads(), self.curves()
        plots = [
            IntervalPlot(
                test,
                {arm: lead for (arm, on), lead in leads.items() if on == test},
                [arm for arm, on in clear if on == test],
            )
            for test in self.tests
        ]
        runs: list[list[str | int]] = [
            [run.arm, run.seed, *(points(run.scores[test]) for test in self.tests)]
            for run in self.runs
        ]
        text = f"The score of {self.reference}, minus each arm's. Coloured ones survive Holm's."
        training = LinePlot("Under each arm's own harnesses", curves, "step", "score, out of 100")
        return [
            *self.brief(),
            *[Section("Leads", text, plots)] * bool(leads),
            *[Section("Training", items=[training])] * bool(curves),
            Section("Runs", items=[Table("", ["Arm", "Seed", *self.tests], runs)]),
        ]

    @property
    def finished_arms(self) -> list[str]:
        return [arm for arm in self.arms if self.of(arm)]

    def of(self, arm: str) -> list[RunResult]:
        return [run for run in self.runs if run.arm == arm]

    def by_seed(self, arm: str, test: str) -> dict[int, float]:
        return {run.seed: run.scores[test] for run in self.of(arm)}

    def score(self, arm: str, test: str) -> Estimate:
        return clustered_mean(self.by_seed(arm, test).values())

    def shown_score(self, arm: str, test: str) -> Estimate:
        return Scale.of(self.by_seed(arm, test).values()).bounded(self.score(arm, test))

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
                if arm != self.reference and (paired := paired_comparison(own, ahead)):
                    leads[arm, test] = paired.change
        tested = {key: lead.p for key, lead in leads.items() if lead.p is not None}
        for key, p in zip(tested, holm(list(tested.values())), strict=True):
            leads[key] = replace(leads[key], p=p)
        return leads

    def clear_leads(self) -> list[Lead]:
        return [key for key, lead in self.leads().items() if lead.p is not None and lead.p <= ALPHA]

    def table(self) -> Table:
        """Scores are out of 100. The lead is on the first test, which is the main one."""
        main, leads, clear = self.tests[0], self.leads(), self.clear_leads()
        columns = ["Arm", "Seeds", *self.tests, f"Lead of {self.reference}, {main}"]
        if self.drop:
            columns.append("Drop from {} to {}".format(*self.drop))
        rows = []
        for arm in self.finished_arms:
            cells = [_cell(self.shown_score(arm, test)) for test in self.tests]
            cells.append(_cell(leads.get((arm, main)), "+") + " *" * ((arm, main) in clear))
            cells += [_cell(self.dropped(arm), "+")] * bool(self.drop)
            rows.append([arm, str(len(self.of(arm))), *cells])
        return Table("", columns, rows)

    def curves(self) -> list[Series]:
        series = []
        for arm in self.finished_arms:
            at_step = defaultdict(list)
            for run in self.of(arm):
                for step, score in run.curve:
                    at_step[step].append(score)
            if steps := sorted(at_step):
                series.append(Series(arm, steps, [100 * fmean(at_step[step]) for step in steps]))
        return series

    def _notes(self) -> list[str]:
        notes = ["Scores are out of 100, with 95% intervals over seeds. Leads are paired by seed."]
        leads, clear = self.leads(), self.clear_leads()
        for arm, test in clear:
            lead = leads[arm, test].estimate
            ahead, behind = (self.reference, arm) if lead > 0 else (arm, self.reference)
            notes.append(f"* On {test}, {ahead} is {points(abs(lead))} points ahead of {behind}.")
        if any(lead.p is not None for lead in leads.values()):
            which = "No other lead" if clear else "No lead"
            notes.append(f"{which} survives Holm's correction over all arms and tests.")
        if (asked := self.seeds * len(self.arms)) > len(self.runs):
            notes.append(
                f"The experiment is unfinished: {len(self.runs)} of its {asked} runs are in."
            )
        if unscored := sum(run.unscored for run in self.runs):
            episodes = sum(run.episodes for run in self.runs)
            notes.append(
                f"Unscored, and left out: {unscored:,} of {episodes:,} test episodes. "
                "Run again to play them."
            )
        return notes


def limits_in_words(test: str, idle: str, left_out: list[str]) -> list[str]:
    alike = f"The test {test!r} leaves out {', '.join(left_out)}, which then act as trained ones."
    return [idle] * bool(idle) + [alike] * bool(left_out)


def _cell(value: Estimate | None, sign: str = "") -> str:
    if value is None:
        return ""
    if value.low is None or value.high is None or value.low == value.high:
        return points(value.estimate, sign)
    return f"{points(value.estimate, sign)} [{points(value.low)}, {points(value.high)}]"


def _curve(folder: Path) -> list[tuple[float, float]]:
    if (curves := Curves.read(folder)) is None:
        return []
    series = curves.series("", "score")
    return [(x, y) for x, y in zip(series.x, series.y, strict=True) if y is not None]
