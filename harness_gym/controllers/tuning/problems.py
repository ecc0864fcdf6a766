"""The two things that can be tuned, behind one face: the levers, and a harness space."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from harness_gym.controllers.levers.configuration import LEVELS, VALUES, Levers
from harness_gym.controllers.levers.controller import LeverController
from harness_gym.controllers.levers.env import LeversEnv, levers_env
from harness_gym.controllers.optimisers import Trial, make_optimiser
from harness_gym.envs import HarnessEnv
from harness_gym.envs.core.family import Family
from harness_gym.envs.criteria import CheckedFamily
from harness_gym.rollouts import EpisodeRecord, Policy, run_episode
from harness_gym.rollouts.settings import differences
from harness_gym.rollouts.worker import Play
from harness_gym.runs.plan import sample_tasks
from harness_space import Space, UsageError, load_space
from harness_space.hashing import stable_hash

_HELD_OUT_SHARE = 0.3


class TuningProblem(ABC):
    """Configurations go by name. `settings` are what a resumed run must have in common."""

    levels: tuple[int, ...]
    labels: list[list[str]]
    start: str
    space: Space
    play: Play
    settings: dict[str, Any]
    controller: LeverController | None = None
    legend = ""

    def __init__(self, family: Family, task_ids: Sequence[str]) -> None:
        self.source = family.source
        self.training, self.held_out = _split(family, task_ids)

    def sample(self, seed: int, limit: int | None) -> None:
        """Keeps `limit` tasks on each side of the split."""
        if limit is not None:
            self.settings["limit"] = limit
            self.training = sample_tasks(self.training, seed, limit)
            self.held_out = sample_tasks(self.held_out, seed, limit)

    @abstractmethod
    def choose(self, task: str, episode: int) -> tuple[str, float]: ...

    @abstractmethod
    def learn(self, record: EpisodeRecord) -> None: ...

    @abstractmethod
    def recommend(self, task: str) -> str: ...

    @abstractmethod
    def action(self, name: str) -> int: ...

    def changes_since(self, record: EpisodeRecord) -> list[str]:
        """Weights that came as an object, or inside an env's maker, are in no run's settings."""
        if self.controller is None:
            return []
        changes = differences(record.evidence.get("weights", {}), dict(self.controller.weights))
        return [f"the weight of {change}" for change in changes]

    @property
    def is_capped(self) -> bool:
        return self.controller is not None and self.controller.is_capped


class LeverProblem(TuningProblem):
    legend = f"Levers are named {'/'.join(VALUES)}."

    def __init__(self, env: LeversEnv, controller: LeverController) -> None:
        super().__init__(env.family, env.task_ids)
        if (domain := controller.domain) != env.domain:
            raise UsageError(f"the controller is for {domain}, and the env for {env.domain}")
        self.controller = self._controller = controller
        self.levels, self.start, self.space = LEVELS, controller.start.name, load_space()
        self.labels = [[f"{lever} = {each}" for each in values] for lever, values in VALUES.items()]
        self._features = {task: env.features(task) for task in env.task_ids}
        self.play = self._play
        self.settings = {
            "optimiser": controller.name,
            "warm": controller.warm,
            "start": self.start,
            "demonstrations": f"{stable_hash(*controller.demonstrations):032x}"[:12],
        }

    def choose(self, task: str, episode: int) -> tuple[str, float]:
        self._controller.optimiser.skip_to(episode)
        decision = self._controller.decide(self._features[task], explore=True)
        return decision.levers.name, decision.probability

    def learn(self, record: EpisodeRecord) -> None:
        self._controller.learn(record)

    def recommend(self, task: str) -> str:
        return Levers.of(self._controller.recommend(self._features[task])).name

    def action(self, name: str) -> int:
        return Levers.of(name).index

    def _play(
        self, env: gym.Env[Any, Any], policy: Policy, *, task: str, harness: str, seed: int
    ) -> EpisodeRecord:
        core, controller = levers_env(env), self._controller
        core.memory, core.demonstrations = controller.memory, controller.demonstrations
        core.weights = controller.weights
        return core.play(policy, task, Levers.of(harness), seed)


class HarnessProblem(TuningProblem):
    def __init__(
        self, env: HarnessEnv, optimiser: str, start: str | None, warm: bool, seed: int
    ) -> None:
        super().__init__(env.family, env.task_ids)
        self.space, self.levels, self.play = env.space, env.space.levels, run_episode
        self.start = env.space.base.name if start is None else env.space.harness(start).name
        self.labels = [
            [f"{each.label}: {each.title}" for each in component.realizations]
            for component in env.space.components
        ]
        self._optimiser = make_optimiser(
            optimiser, self.levels, start=self.action(self.start), warm=warm, seed=seed
        )
        self.settings = {"optimiser": optimiser, "warm": warm, "start": self.start}

    def choose(self, task: str, episode: int) -> tuple[str, float]:
        self._optimiser.skip_to(episode)
        action, probability = self._optimiser.choose((1.0,))
        return self._name(action), probability

    def learn(self, record: EpisodeRecord) -> None:
        if record.reward is not None:
            action = self.action(record.harness)
            self._optimiser.learn(Trial(record.task, (1.0,), action, record.reward))

    def recommend(self, task: str) -> str:
        return self._name(self._optimiser.recommend((1.0,)))

    def action(self, name: str) -> int:
        return int(np.ravel_multi_index(self.space.harness(name).levels, self.levels))

    def _name(self, action: int) -> str:
        return self.space.at([int(n) for n in np.unravel_index(action, self.levels)]).name


def _split(family: Family, task_ids: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """A family's own split if it has one. No seed moves a task across it."""
    tasks = sorted(task_ids, key=lambda task: stable_hash("tuning split", task))
    if isinstance(family, CheckedFamily):
        held_out = {task for task in tasks if family.profile(task).split == "test"}
    else:
        held_out = set(tasks[: round(len(tasks) * _HELD_OUT_SHARE)])
    return [t for t in tasks if t not in held_out], [t for t in tasks if t in held_out]
