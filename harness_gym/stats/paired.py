"""A change against a baseline, from few episodes that are mostly passes and failures."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from math import sqrt
from statistics import fmean, stdev

from harness_gym.stats.estimate import Estimate, t_estimate
from harness_gym.stats.means import means_by

Block = tuple[Hashable, Sequence[float], float]
"""A task, the baseline's scores on it under one seed, and the variant's score under the same."""


@dataclass(frozen=True)
class Change:
    """`error` is the standard error of `value`."""

    value: Estimate
    error: float

    def is_below_zero(self, by_errors: float) -> bool:
        # One task that differs among any number is exactly one error from zero.
        return self.value.estimate < 0 and self.is_off_zero(by_errors)

    def is_off_zero(self, by_errors: float) -> bool:
        return (
            self.value.estimate != 0 and abs(self.value.estimate) >= by_errors * self.error - 1e-9
        )


def paired_change(blocks: Sequence[Block]) -> Change:
    """The mean over tasks of the variant minus the baseline, with a t interval.

    A variant that happens to pass every time shows no noise of its own, and a plain t test would
    call it better. So the error is at least what the baseline's own repeats imply, and with
    pass-or-fail scores at least the change that one episode could make.
    """
    by_task = list(
        means_by((task, after - fmean(before)) for task, before, after in blocks).values()
    )
    tasks = len(by_task)
    error = stdev(by_task) / sqrt(tasks) if tasks > 1 else 0.0
    repeats = Counter(task for task, _, _ in blocks)
    weight = sum((1 + 1 / len(before)) / repeats[task] ** 2 for task, before, _ in blocks)
    error = max(error, sqrt(_noise([before for _, before, _ in blocks]) * weight) / tasks)
    scores = {score for _, before, after in blocks for score in (*before, after)}
    if scores <= {0, 1}:
        error = max(error, 1 / len(blocks))
    value = t_estimate(fmean(by_task), error, tasks - 1)
    if value.low is not None and value.high is not None and 0 <= min(scores) <= max(scores) <= 1:
        value = replace(value, low=max(value.low, -1.0), high=min(value.high, 1.0))
    return Change(value, error)


def _noise(groups: Sequence[Sequence[float]]) -> float:
    """The variance within groups."""
    squares = sum((score - fmean(group)) ** 2 for group in groups for score in group)
    freedom = sum(len(group) - 1 for group in groups)
    return squares / freedom if freedom else 0.0
