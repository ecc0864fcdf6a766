"""What every optimiser does."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]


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
