"""A Bayesian model of how factors move the reward.

    reward = constant + main effects + two-factor interactions + the task's own effect + noise

Each group has a normal prior around zero. The data choose the priors' widths, so interactions
count only as far as the episodes show them. The tasks' effects are integrated out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import cho_solve, solve_triangular

from harness_gym.stats.estimate import Estimate, t_estimate

Vector = NDArray[np.float64]

# Variances, as multiples of the noise's: a factor's, an interaction's beside that, and a task's.
_WIDTHS = tuple(product((0.03, 0.1, 0.3, 1.5, 10.0), (0.02, 0.15, 0.6), (0.05, 0.4, 2.0, 12.0)))
_USUAL = (0.1, 0.15, 0.4)
_FLAT = 1e6
_GROWTH_BETWEEN_REFITS = 1.25


@dataclass(frozen=True)
class Posterior:
    """The weights have this `mean`, and the covariance `noise * inverse(root @ root.T)`."""

    mean: Vector
    root: Vector
    noise: float
    freedom: int
    evidence: float

    def draws(self, random: np.random.Generator, count: int) -> Vector:
        normal = random.standard_normal((len(self.mean), count))
        spread = solve_triangular(self.root, normal, lower=True, trans="T", check_finite=False)
        drawn: Vector = self.mean[:, None] + math.sqrt(self.noise) * spread
        return drawn

    def estimate(self, row: Vector) -> Estimate:
        """A sum of weights, with its credible interval."""
        spread = solve_triangular(self.root, row, lower=True)
        error = math.sqrt(self.noise * float(spread @ spread))
        return t_estimate(float(row @ self.mean), error, self.freedom)


class EffectsModel:
    """Column 0 is the constant, and column 1 a shift that applies to episodes marked `shifted`."""

    def __init__(self, levels: Sequence[int]) -> None:
        self.levels = tuple(levels)
        self._codes = [_contrasts(count) for count in levels]
        self._mains = sum(count - 1 for count in levels)
        self.width = self.rows([0]).shape[1]
        self.count = 0
        # The reward is the last column of both, so that one matrix holds every sum of products.
        self._products = np.zeros((self.width + 1, self.width + 1))
        self._task_sums: dict[str, Vector] = {}
        self._origin = 0.0
        self._widths, self._widths_chosen_at = _USUAL, 0
        self._posterior: Posterior | None = None

    def rows(self, actions: ArrayLike) -> Vector:
        chosen = np.unravel_index(np.asarray(actions, np.int64), self.levels)
        mains = [code[level] for code, level in zip(self._codes, chosen, strict=True)]
        count = len(mains[0])
        pairs = [
            (first[:, :, None] * second[:, None, :]).reshape(count, -1)
            for first, second in combinations(mains, 2)
        ]
        return np.hstack([np.ones((count, 1)), np.zeros((count, 1)), *mains, *pairs])

    def add(self, task: str, row: Vector, reward: float, shifted: bool = False) -> None:
        if not self.count:
            self._origin = reward
        whole = np.append(row, reward - self._origin)
        whole[1] = shifted
        self._products += np.outer(whole, whole)
        self._task_sums[task] = self._task_sums.get(task, 0.0) + whole
        self.count += 1
        self._posterior = None

    def posterior(self) -> Posterior:
        """Choosing the widths is the costly part, so it is redone only as the data grow."""
        if self._posterior is None:
            due = self._widths_chosen_at * _GROWTH_BETWEEN_REFITS
            if self.count > max(due, self._mains):
                self._widths_chosen_at = self.count
                self._widths = max(_WIDTHS, key=self._support)
            self._posterior = self._fit(self._widths)
        return self._posterior

    def settled(self) -> Posterior:
        """With widths chosen from all the data, so that it depends on nothing else."""
        return self._fit(max(_WIDTHS, key=self._support) if self.count > self._mains else _USUAL)

    def _support(self, widths: tuple[float, float, float]) -> float:
        distance = sum(math.log(w / usual) ** 2 for w, usual in zip(widths, _USUAL, strict=True))
        return self._fit(widths).evidence - distance / 4

    def _fit(self, widths: tuple[float, float, float]) -> Posterior:
        main, relative, task = widths
        prior = np.full(self.width, main * relative)
        prior[:2], prior[2 : 2 + self._mains] = _FLAT, main
        sums = np.array(list(self._task_sums.values())).reshape(-1, self.width + 1)
        inflation = 1 + task * sums[:, 0]
        products = self._products - (sums.T * (task / inflation)) @ sums
        root = np.linalg.cholesky(products[:-1, :-1] + np.diag(1 / prior))
        mean = cho_solve((root, True), products[:-1, -1], check_finite=False)
        freedom = max(self.count - 1, 0)
        residual = max(float(products[-1, -1] - mean @ products[:-1, -1]), 1e-12)
        size = 2 * np.log(root.diagonal()).sum() + np.log(prior).sum() + np.log(inflation).sum()
        mean[0] += self._origin
        evidence = -(size + freedom * math.log(residual)) / 2
        return Posterior(mean, root, residual / max(freedom, 1), freedom, float(evidence))


def _contrasts(count: int) -> Vector:
    """A row for each level. Columns are orthonormal and sum to zero, so no level is favoured."""
    basis, _ = np.linalg.qr(np.eye(count) - 1 / count)
    return np.asarray(basis[:, : count - 1], np.float64)
