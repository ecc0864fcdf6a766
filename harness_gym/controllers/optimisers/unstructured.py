"""The optimisers of Paul (arXiv 2607.25415), which treat configurations as unrelated."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from harness_gym.controllers.optimisers.base import Optimiser, Trial, Vector
from harness_space import UsageError

_MOST_ARMS = 1_000_000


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
