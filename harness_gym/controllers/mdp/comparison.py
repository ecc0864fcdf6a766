"""Compares controllers task by task, and decides which gains may be claimed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

from harness_gym.controllers.mdp.maturity import (
    THRESHOLDS,
    WEIGHTS,
    Events,
    maturity_events,
    maturity_score,
)
from harness_gym.controllers.mdp.rollout import BASE, FORCED_CHECK
from harness_gym.controllers.mdp.trace import Trace
from harness_gym.controllers.mdp.training import ADVANTAGE_WEIGHTED, BEHAVIOUR_CLONING
from harness_gym.rollouts import EpisodeRecord
from harness_gym.stats import Estimate, bootstrap, clustered_mean, holm
from harness_gym.stats.estimate import ALPHA
from harness_gym.stats.means import means_by

MAIN = (BASE, FORCED_CHECK, BEHAVIOUR_CLONING, ADVANTAGE_WEIGHTED)
SMALLEST_GAIN = 0.05
# With five, even a win on every task happens by chance one time in sixteen.
FEWEST_TASKS = 6
_PAIRS = (*((name, BASE) for name in MAIN[:0:-1]), (ADVANTAGE_WEIGHTED, BEHAVIOUR_CLONING))
_DRAWS = 5000


@dataclass(frozen=True)
class Figures:
    """What the comparison needs of a scored episode. `events` are by threshold."""

    task: str
    reward: float
    events: dict[float, Events]
    steps: int
    cost: float
    repeats: int
    overspent: bool


class Comparison:
    def __init__(self) -> None:
        self._scored: dict[str, list[Figures]] = defaultdict(list)
        self._unscored: dict[str, int] = defaultdict(int)

    def add(self, record: EpisodeRecord) -> EpisodeRecord:
        self._unscored[record.harness] += record.reward is None
        if record.reward is not None:
            trace = Trace.of(record)
            events = {at: maturity_events(trace, record.reward, at) for at in THRESHOLDS}
            repeats = sum(move.repeated for move in trace.moves)
            overspent = trace.cost > 1.5 * trace.cost_budget
            steps = len(trace.moves)
            episode = Figures(
                record.task, record.reward, events, steps, trace.cost, repeats, overspent
            )
            self._scored[record.harness].append(episode)
        return record

    def summary(self) -> dict[str, Any]:
        """JSON data. A figure that no scored episode supports is None."""
        names = [name for name in MAIN if name in self._unscored]
        names += sorted(self._unscored.keys() - set(MAIN))
        return {
            "controllers": {name: self._controller(name) for name in names},
            "comparisons": self._comparisons(),
        }

    def _controller(self, name: str) -> dict[str, Any]:
        episodes = self._scored[name]
        return {
            "episodes": len(episodes) + self._unscored[name],
            "unscored": self._unscored[name],
            "reward": _mean(episodes, _reward),
            "maturity": {f"{at:.2f}": _mean(episodes, partial(_maturity, at)) for at in THRESHOLDS},
            "events": {f"{at:.2f}": _event_rates(episodes, at) for at in THRESHOLDS},
            **{
                figure: fmean(getattr(each, figure) for each in episodes) if episodes else None
                for figure in ("steps", "cost", "repeats", "overspent")
            },
        }

    def _comparisons(self) -> list[dict[str, Any]]:
        found, p_values = [], []
        for name, other in _PAIRS:
            gaps = partial(self._gaps, name, other)
            if not (by_task := gaps(_reward)):
                continue
            reward = _resampled(by_task)
            # A bootstrap is too sure of itself with few tasks, so Student's t must agree.
            tests = (reward.p, clustered_mean(by_task).p)
            p_values.append(max(1.0 if p is None else p for p in tests))
            maturity = {f"{at:.2f}": gaps(partial(_maturity, at)) for at in THRESHOLDS}
            found.append(
                {
                    "controller": name,
                    "against": other,
                    "tasks": len(by_task),
                    "reward": reward.to_dict(),
                    "maturity": {at: _resampled(each).to_dict() for at, each in maturity.items()},
                }
            )
        return [
            {**each, "adjusted_p": p, "verdict": _verdict(each, p)}
            for each, p in zip(found, holm(p_values), strict=True)
        ]

    def _gaps(self, name: str, other: str, figure: Callable[[Figures], float]) -> list[float]:
        ours, theirs = (_by_task(self._scored[each], figure) for each in (name, other))
        return [round(ours[task] - theirs[task], 10) for task in sorted(ours.keys() & theirs)]


def _verdict(comparison: dict[str, Any], p: float) -> str:
    change = round(comparison["reward"]["estimate"], 10)
    if comparison["tasks"] < FEWEST_TASKS:
        return "too few tasks"
    if p >= ALPHA or abs(change) < SMALLEST_GAIN:
        return "no gain"
    return "gain" if change > 0 else "loss"


def _resampled(by_task: Sequence[float]) -> Estimate:
    return bootstrap(fmean, by_task, draws=_DRAWS)


def _reward(episode: Figures) -> float:
    return episode.reward


def _maturity(threshold: float, episode: Figures) -> float:
    return maturity_score(episode.events[threshold])


def _by_task(episodes: Sequence[Figures], figure: Callable[[Figures], float]) -> dict[str, float]:
    return means_by((each.task, figure(each)) for each in episodes)


def _mean(episodes: Sequence[Figures], figure: Callable[[Figures], float]) -> Any:
    means = _by_task(episodes, figure)
    return clustered_mean(sorted(means.values())).to_dict() if means else None


def _event_rates(episodes: Sequence[Figures], threshold: float) -> dict[str, dict[str, Any]]:
    rates = {}
    for name in WEIGHTS:
        fired = [
            each.events[threshold][name] for each in episodes if name in each.events[threshold]
        ]
        rates[name] = {"applies": len(fired), "rate": fmean(fired) if fired else None}
    return rates
