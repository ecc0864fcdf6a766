"""Our own optimiser: an orthogonal array, then Thompson sampling from a model of effects."""

from collections.abc import Sequence

import numpy as np

from harness_gym.controllers.optimisers.base import Optimiser, Trial
from harness_gym.controllers.optimisers.effects import EffectsModel
from orthogonal_designs import orthogonal_array

MOST_CANDIDATES = 20_000
_DRAWS = 16


class ScreenThenSample(Optimiser):
    """The array's first row is `start`. It finds one configuration for all tasks.

    A choice is one of a few posterior draws' winners, and its probability is its share of them.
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
