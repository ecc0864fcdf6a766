"""Ways to choose among configurations. They know a space only by its factors' levels.

All but `ScreenThenSample` are Paul's (arXiv 2607.25415), and treat configurations as unrelated.
"""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness_gym.controllers.effects import EffectsModel, Vector
from harness_space.errors import UsageError, suggestion
from orthogonal_designs import orthogonal_array

MOST_CANDIDATES = 20_000
_DRAWS = 16
_MOST_ARMS = 1_000_000


@dataclass(frozen=True, slots=True)
class Trial:
    """One scored episode. `action` is its levels read as one number, the last factor fastest."""

    task: str
    features: tuple[float, ...]
    action: int
    reward: float


class Optimiser(ABC):
    """A task's features start with a constant 1. With `warm`, it begins by favouring `start`."""

    def __init__(
        self, levels: Sequence[int], start: int, warm: bool, best_reward: float, seed: int
    ) -> None:
        self.levels, self.size = tuple(levels), math.prod(levels)
        self.start, self.warm, self.best_reward = start, warm, best_reward
        self.seed, self.random = seed, np.random.default_rng(seed)
        self._prepare()

    def skip_to(self, episode: int) -> None:
        """Draws afresh from here, so that a resumed run does not repeat its first choices."""
        self.random = np.random.default_rng([self.seed, 2, episode])

    @abstractmethod
    def choose(self, features: Sequence[float]) -> tuple[int, float]:
        """The action to try next, and the probability that it had."""

    @abstractmethod
    def learn(self, trial: Trial) -> None: ...

    @abstractmethod
    def recommend(self, features: Sequence[float]) -> int:
        """The action to use if exploring stopped now."""

    def _prepare(self) -> None:  # noqa: B027
        pass


class ScreenThenSample(Optimiser):
    """An orthogonal array that begins with `start`, then Thompson sampling of effects.

    It finds one configuration for all tasks. A choice is one of a few posterior draws' winners, and
    its probability is its share of them.
    """

    def _prepare(self) -> None:
        self.model = EffectsModel(self.levels)
        self.screen = self._array()
        if self.size <= MOST_CANDIDATES:
            self._candidates = np.arange(self.size)
        else:
            sample = self.random.integers(self.size, size=MOST_CANDIDATES)
            self._candidates = np.union1d(sample, self.screen)
        self._rows = self.model.rows(self._candidates)
        self._position = 0
        self._best: int | None = self.start

    def skip_to(self, episode: int) -> None:
        """Episode n plays row n, so a resumed run fills the array's gaps."""
        super().skip_to(episode)
        self._position = episode

    def choose(self, features: Sequence[float]) -> tuple[int, float]:
        position, self._position = self._position, self._position + 1
        if position < len(self.screen) or self.model.count < 2:
            return self.screen[position % len(self.screen)], 1.0
        winners = (self.model.posterior().draws(self.random, _DRAWS).T @ self._rows.T).argmax(1)
        return int(self._candidates[winners[0]]), float((winners == winners[0]).mean())

    def learn(self, trial: Trial) -> None:
        is_whole = len(self._rows) == self.size
        row = self._rows[trial.action] if is_whole else self.model.rows([trial.action])[0]
        self.model.add(trial.task, row, trial.reward)
        self._position, self._best = max(self._position, self.model.count), None

    def recommend(self, features: Sequence[float]) -> int:
        if self._best is None:
            values = self._rows @ self.model.settled().mean
            best = self._candidates[values >= values.max() - 1e-9]
            self._best = self.start if self.start in best else int(best[0])
        return self._best

    def _array(self) -> list[int]:
        design = orthogonal_array(self.levels)
        design = design[[0, *(1 + self.random.permutation(len(design) - 1))]]
        columns = []
        firsts = np.unravel_index(self.start, self.levels)
        for column, count, first in zip(design.T, self.levels, firsts, strict=True):
            others = self.random.permutation([n for n in range(count) if n != first])
            columns.append(np.array([first, *others], np.int64)[column])
        return [int(action) for action in np.ravel_multi_index(columns, self.levels)]


class Static(Optimiser):
    def choose(self, features: Sequence[float]) -> tuple[int, float]:
        return self.start, 1.0

    def learn(self, trial: Trial) -> None:
        pass

    def recommend(self, features: Sequence[float]) -> int:
        return self.start


class Random(Optimiser):
    """Recommends the best mean, each shrunk by one episode's worth of the overall mean."""

    def _prepare(self) -> None:
        self._rewards: dict[int, list[float]] = defaultdict(list)

    def choose(self, features: Sequence[float]) -> tuple[int, float]:
        return int(self.random.integers(self.size)), 1 / self.size

    def learn(self, trial: Trial) -> None:
        self._rewards[trial.action].append(trial.reward)

    def recommend(self, features: Sequence[float]) -> int:
        seen = self._rewards
        if not seen:
            return self.start
        overall = sum(map(sum, seen.values())) / sum(map(len, seen.values()))
        return max(seen, key=lambda a: (sum(seen[a]) + overall) / (len(seen[a]) + 1))


class _Linear(Optimiser):
    """A row of weights for each action. The first column goes with the constant feature."""

    def _prepare(self) -> None:
        if self.size > _MOST_ARMS:
            raise UsageError(f"{self.size:,} configurations are too many to treat as unrelated")
        self.weights: Vector = np.zeros((self.size, 1))
        self._tried = np.zeros(self.size, bool)

    def values(self, features: Sequence[float]) -> Vector:
        if missing := len(features) - self.weights.shape[1]:
            self.weights = np.pad(self.weights, ((0, 0), (0, missing)))
        values: Vector = self.weights @ np.asarray(features, float)
        return values

    def recommend(self, features: Sequence[float]) -> int:
        # An untried action's value is only its initial one, which is no reason to use it.
        if not self._tried.any():
            return self.start
        return int(np.where(self._tried, self.values(features), -np.inf).argmax())


class Bandit(_Linear):
    """Epsilon-greedy. Cold, every action starts at the best reward; warm, only `start` does."""

    epsilon, rate = 0.1, 0.5

    def _prepare(self) -> None:
        super()._prepare()
        self.weights[self.start if self.warm else slice(None), 0] = self.best_reward

    def choose(self, features: Sequence[float]) -> tuple[int, float]:
        values = self.values(features)
        best = np.flatnonzero(values >= values.max() - 1e-12)
        explores = self.random.random() < self.epsilon
        action = int(self.random.integers(self.size) if explores else self.random.choice(best))
        return action, self.epsilon / self.size + (1 - self.epsilon) * (action in best) / len(best)

    def learn(self, trial: Trial) -> None:
        x = np.asarray(trial.features)
        error = trial.reward - self.values(trial.features)[trial.action]
        self.weights[trial.action] += self.rate * error * x / (x @ x)
        self._tried[trial.action] = True


class Reinforce(_Linear):
    """A softmax with a running baseline. Cold, it is uniform; warm, `start` has half the mass."""

    rate = baseline_rate = 0.1

    def _prepare(self) -> None:
        super()._prepare()
        self.baseline: float | None = None
        if self.warm:
            self.weights[self.start, 0] = math.log(max(1, self.size - 1))

    def probabilities(self, features: Sequence[float]) -> Vector:
        logits = self.values(features)
        odds: Vector = np.exp(logits - logits.max())
        return odds / float(odds.sum())

    def choose(self, features: Sequence[float]) -> tuple[int, float]:
        chances = self.probabilities(features)
        action = int(self.random.choice(self.size, p=chances))
        return action, float(chances[action])

    def learn(self, trial: Trial) -> None:
        if self.baseline is None:
            self.baseline = trial.reward
        advantage = trial.reward - self.baseline
        direction = -self.probabilities(trial.features)
        direction[trial.action] += 1
        self.weights += np.outer(self.rate * advantage * direction, trial.features)
        self.baseline += self.baseline_rate * advantage
        self._tried[trial.action] = True


OPTIMISERS: dict[str, type[Optimiser]] = {
    "effects": ScreenThenSample,
    "random": Random,
    "bandit": Bandit,
    "reinforce": Reinforce,
    "static": Static,
}


def make_optimiser(
    name: str,
    levels: Sequence[int],
    *,
    start: int = 0,
    warm: bool = False,
    best_reward: float = 1.0,
    seed: int = 0,
) -> Optimiser:
    if name not in OPTIMISERS:
        raise UsageError(f"there is no optimiser {name!r}. {suggestion(name, OPTIMISERS)}")
    return OPTIMISERS[name](levels, start, warm, best_reward, seed)
