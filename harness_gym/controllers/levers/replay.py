"""What a log says without any new episode: a controller's worth, and whether tasks have drifted."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness_gym.controllers.effects import EffectsModel, Posterior
from harness_gym.controllers.levers.configuration import LEVELS
from harness_gym.controllers.levers.controller import LeverController
from harness_gym.controllers.levers.log import Row
from harness_gym.controllers.levers.reward import TERMS
from harness_gym.stats import Estimate, bootstrap, holm
from harness_gym.stats.estimate import ALPHA
from harness_space.errors import UsageError, whole_number

_FEWEST_MATCHED_TASKS = 5
_FEWEST_EPISODES = 10


@dataclass(frozen=True)
class LogScore:
    """Two estimates of a controller's mean reward.

    `modelled` uses every episode, through the model of effects. `weighted` uses only the `matched`
    ones, in which the log chose as the controller would, and is None with too few of those.
    """

    episodes: int
    matched: int
    modelled: Estimate
    weighted: Estimate | None

    def __str__(self) -> str:
        return (
            f"Modelled reward, from {self.episodes} episodes: {self.modelled}\n"
            f"Weighted reward, from {self.matched} that match: {self.weighted or 'too few'}"
        )


@dataclass(frozen=True)
class Drift:
    """The recent change in the reward and in each term, with levers and tasks held equal."""

    changes: dict[str, Estimate]
    drifted: tuple[str, ...]

    def __str__(self) -> str:
        lines = [f"{name:<20}{change}" for name, change in self.changes.items()]
        verdict = f"Drift in: {', '.join(self.drifted)}" if self.drifted else "No drift found."
        return "\n".join([*lines, verdict])


def score_on_log(controller: LeverController, rows: Sequence[Row]) -> LogScore:
    """Estimates a controller's mean reward from logged episodes, with no model.

    Args:
        controller: The controller to score.
        rows: The episodes, from `read_log`.

    Returns:
        Two estimates. `modelled` uses every episode, through a model of the levers' effects.
        `weighted` uses the `matched` episodes, in which the log chose as the controller would, and
        is None if there are too few.
    """
    rows = [row for row in rows if row["domain"] == controller.domain]
    _check(rows, _FEWEST_EPISODES, f"of {controller.domain}")
    actions = [controller.recommend(row["features"]) for row in rows]
    model = EffectsModel(LEVELS)
    modelled = _fitted(model, rows, "reward").estimate(model.rows(actions).mean(0))
    matched = [row for row, action in zip(rows, actions, strict=True) if row["action"] == action]
    by_task = defaultdict(list)
    for row in matched:
        by_task[row["task_id"]].append((row["reward"] / row["probability"], 1 / row["probability"]))
    weighted = None
    if len(by_task) >= _FEWEST_MATCHED_TASKS:
        sums = [np.sum(pairs, axis=0) for pairs in by_task.values()]
        weighted = bootstrap(lambda picked: float(np.divide(*np.sum(picked, axis=0))), sums)
    return LogScore(len(rows), len(matched), modelled, weighted)


def detect_drift(rows: Sequence[Row], recent: int | None = None) -> Drift:
    """Tests whether the latest episodes of a log earn other rewards than the earlier ones.

    Args:
        rows: The episodes, from `read_log`.
        recent: How many of them count as the latest; a quarter by default.

    Returns:
        `changes`, an `Estimate` for the reward and for each of its terms, and `drifted`, the names
        of those that changed significantly.
    """
    recent = max(_FEWEST_EPISODES, len(rows) // 4) if recent is None else recent
    _check(rows, whole_number("recent", recent, 2) + _FEWEST_EPISODES, "to look for drift")
    changes = {}
    for name in ("reward", *TERMS):
        model = EffectsModel(LEVELS)
        changes[name] = _fitted(model, rows, name, recent).estimate(np.eye(model.width)[1])
    corrected = holm([1.0 if each.p is None else each.p for each in changes.values()])
    drifted = (name for name, p in zip(changes, corrected, strict=True) if p < ALPHA)
    return Drift(changes, tuple(drifted))


def _fitted(model: EffectsModel, rows: Sequence[Row], name: str, recent: int = 0) -> Posterior:
    coded = model.rows([row["action"] for row in rows])
    for position, row in enumerate(rows):
        model.add(row["task_id"], coded[position], row[name], position >= len(rows) - recent)
    return model.settled()


def _check(rows: Sequence[Row], fewest: int, purpose: str) -> None:
    if len(rows) < fewest:
        raise UsageError(f"the log needs {fewest} scored episodes {purpose}, and has {len(rows)}")
    if any(
        (row["domain"], row["weights"]) != (rows[0]["domain"], rows[0]["weights"]) for row in rows
    ):
        raise UsageError("the log mixes domains or reward weights; pass the rows of one")
