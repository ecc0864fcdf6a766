"""What each of the three stages found, in words, tables and plots."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import Field

from harness_gym.controllers.mdp.comparison import FEWEST_TASKS, MAIN, SMALLEST_GAIN
from harness_gym.controllers.mdp.controller import MDPController
from harness_gym.controllers.mdp.maturity import EARLY_SUBMIT, THRESHOLDS, WEIGHTS
from harness_gym.controllers.mdp.rollout import BASE
from harness_gym.controllers.mdp.training import ADVANTAGE_WEIGHTED, METHODS
from harness_gym.report import LinePlot, Result, Section, Series, Table
from harness_gym.report.sections import Cell
from harness_gym.stats import Estimate

Summary = Mapping[str, Any]

NOTHING_TO_LEARN = (
    "No task's episodes differ in reward, so every weight is 1 and advantage weighting is the same "
    "as behaviour cloning. Try more rollouts, partial credit, or another model."
)
_THRESHOLDS = [f"{threshold:.2f}" for threshold in THRESHOLDS]
_VERDICTS = {
    "gain": "a gain",
    "loss": "a loss",
    "no gain": "no gain is shown",
    "too few tasks": "there are too few tasks to claim a gain",
}


class Collected(Result):
    episodes: int
    unscored: int
    tasks: int
    reward: float | None
    error: str

    def to_dict(self) -> dict[str, Any]:
        """It is never stored, so it has no format."""
        return self.model_dump(exclude={*Result.model_fields})

    def sections(self) -> list[Section]:
        text = f"Episodes: {self.episodes:,}, of which {self.unscored:,} unscored. "
        text += f"Tasks: {self.tasks:,}."
        if self.reward is not None:
            text += f" Mean reward: {self.reward:.3f}. Next, run `harness-gym mdp train` on it."
        reason = self.error and f"One reason for no score: {self.error}"
        return [Section("", text), Section("", reason)]

    @property
    def has_failed(self) -> bool:
        return self.reward is None


class Trained(Result, arbitrary_types_allowed=True):
    controllers: dict[str, MDPController] = Field(exclude=True)

    def sections(self) -> list[Section]:
        return [_learning_section(list(self.controllers.values()), None)]

    def brief(self) -> list[Section]:
        return [Section("", section.text) for section in self.sections()]


def evaluation_sections(summary: Summary, finished: Sequence[MDPController]) -> list[Section]:
    learning = _learning_section(finished, summary)
    return [_reward_section(summary), learning, _maturity_section(summary)]


def verdicts(summary: Summary) -> list[str]:
    return [
        f"{each['controller']} against {each['against']}: {_VERDICTS[each['verdict']]}. "
        f"Change in reward: {_estimate(each['reward'])}. Tasks: {each['tasks']:,}."
        for each in summary["comparisons"]
    ]


def _reward_section(summary: Summary) -> Section:
    levels = [
        [name, _estimate(each["reward"]), *(each[key] for key in ("episodes", "unscored", "steps"))]
        for name, each in summary["controllers"].items()
    ]
    changes = [
        [_pair(each), _estimate(each["reward"]), each["tasks"], each["adjusted_p"], each["verdict"]]
        for each in summary["comparisons"]
    ]
    return Section(
        "Controllers",
        f"A change is paired by task, and its 95% interval resamples tasks. A gain needs a change "
        f"of at least {SMALLEST_GAIN}, at least {FEWEST_TASKS} tasks, and p below 0.05 after "
        "Holm's correction, by both the bootstrap and Student's t.",
        [
            Table("Reward", ["controller", "reward", "episodes", "unscored", "steps"], levels),
            Table("Change in reward", ["comparison", "change", "tasks", "p", "verdict"], changes),
        ],
        replaces_findings=True,
    )


def _maturity_section(summary: Summary) -> Section:
    played = {name: each for name, each in summary["controllers"].items() if name in MAIN}
    named = [*played.items(), *((_pair(each), each) for each in summary["comparisons"])]
    scores: list[list[Cell]] = [
        [name, *(_estimate(each["maturity"][at]) for at in _THRESHOLDS)] for name, each in named
    ]
    events = [(event, event, _THRESHOLDS[0]) for event in WEIGHTS if event != EARLY_SUBMIT]
    events += [(f"{EARLY_SUBMIT} at {at}", EARLY_SUBMIT, at) for at in _THRESHOLDS]
    rates = [
        [label, *(_rate(each["events"][at][event]) for each in played.values())]
        for label, event, at in events
    ]
    sides = {"repeats": "repeated steps", "cost": "cost", "overspent": "over 1.5 times the budget"}
    counts = [[label, *(each[key] for each in played.values())] for key, label in sides.items()]
    return Section(
        "Harness Maturity Score",
        "A diagnosis of habits, which is no part of the reward. The threshold is the share of the "
        "step limit within which a poor submission counts as early.",
        [
            Table("Score at each threshold", ["controller", *_THRESHOLDS], scores),
            Table("Events, among the episodes where each applies", ["event", *played], rates),
            Table("Means for an episode", ["count", *played], counts),
        ],
    )


def _learning_section(controllers: Sequence[MDPController], summary: Summary | None) -> Section:
    """`controllers` are the finished ones, of every method and seed."""
    series = []
    for method in METHODS:
        losses = [c.training["losses"] for c in controllers if c.training["method"] == method]
        if losses:
            table = np.array(losses)
            mean, low, high = (of(table, axis=0).tolist() for of in (np.mean, np.min, np.max))
            series.append(Series(method, range(1, len(mean) + 1), mean, low, high))
    plots = [LinePlot("Training loss", series, "epoch", "loss")]
    if summary is not None:
        plots += _held_out_curve(summary["controllers"], controllers[0].training["epochs"])
    buffer = controllers[0].training["buffer"]
    return Section(
        "Learning curves",
        f"Trained on {buffer['episodes']:,} episodes of {len(buffer['tasks']):,} tasks; "
        f"{buffer['unscored']:,} unscored ones were left out. The loss's band spans the seeds. "
        "The methods weigh steps differently, so compare the shapes of their losses only.",
        plots,
    )


def _held_out_curve(played: Summary, epochs: int) -> list[LinePlot]:
    points = {
        int(name.partition("@")[2] or epochs): each["reward"]
        for name, each in played.items()
        if name.startswith(ADVANTAGE_WEIGHTED) and each["reward"]
    }
    if len(points) < 2:
        return []
    x = sorted(points)
    y, low, high = ([points[epoch][key] for epoch in x] for key in ("estimate", "low", "high"))
    series = [Series(ADVANTAGE_WEIGHTED, x, y, low, high)]
    if base := played[BASE]["reward"]:
        series.append(Series(BASE, x, [base["estimate"]] * len(x)))
    return [LinePlot("Reward on held-out tasks", series, "epoch", "reward")]


def _pair(comparison: Summary) -> str:
    return f"{comparison['controller']} minus {comparison['against']}"


def _estimate(data: Summary | None) -> Estimate | None:
    return None if data is None else Estimate(**data)


def _rate(event: Summary) -> str | None:
    return f"{event['rate']:.1%} of {event['applies']:,}" if event["applies"] else None
