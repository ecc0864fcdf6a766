"""Changes between two sets of scores on the same tasks."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite, prod, sqrt
from statistics import fmean, stdev

from harness_gym.stats.estimate import Estimate, Scale, allow_for_unseen, t_estimate
from harness_gym.stats.means import Key, means_by, t_mean
from harness_gym.stats.pass_fail import change_in_share, is_pass_or_fail

Block = tuple[Hashable, Sequence[float], float]
"""A task, the baseline's scores on it under one seed, and the variant's score under the same."""


@dataclass(frozen=True)
class Paired:
    """`first` and `second` are the two sides' means over the `tasks` that both have."""

    change: Estimate
    first: float
    second: float
    tasks: int


def paired_comparison(
    first: Mapping[Key, float],
    second: Mapping[Key, float],
    scale: Scale | None = None,
    task_of: Callable[[Key], Hashable] = lambda key: key,
) -> Paired | None:
    """`second` minus `first` on the keys that both have, or None if there are none.

    A key is a task, or something finer that has a `task_of`, such as a task under one harness.
    Pairing by that keeps unscored episodes from tilting a side. `scale` is that of tasks' scores;
    without it, values that are not all 0 or 1 are taken to be about normal, as seeds' means are.
    """
    keys = [key for key in first if key in second]
    if not keys:
        return None
    before, after = (means_by((task_of(k), side[k]) for k in keys) for side in (first, second))
    changes = [round(after[task] - before[task], 10) for task in before]
    if not all(map(isfinite, changes)):
        raise ValueError("a change needs finite values; leave out the unscored")
    if len(changes) > 1 and is_pass_or_fail([*before.values(), *after.values()]):
        change = change_in_share(changes.count(1), changes.count(-1), len(changes))
        scale = scale if scale and scale.is_known else Scale(0, 1)
    elif scale:
        change = allow_for_unseen(t_mean(changes), len(changes), max(map(abs, changes)) or 1)
    else:
        change = t_mean(changes)
    change = (scale or Scale()).of_differences.bounded(change)
    return Paired(change, fmean(before.values()), fmean(after.values()), len(before))


def paired_difference(first: Mapping[Key, float], second: Mapping[Key, float]) -> Estimate:
    """The mean change between two sets of scores, over the tasks that both have.

    Args:
        first: A score for each task.
        second: The scores to compare with those.

    Returns:
        The mean of `second - first`, with a 95% interval over tasks.
    """
    if (paired := paired_comparison(first, second)) is None:
        raise ValueError("the two sides have no task in common")
    return paired.change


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


def change_from_repeats(blocks: Sequence[Block]) -> Change:
    """The mean over tasks of the variant minus the baseline, with a t interval.

    A variant that happens to pass every time shows no noise of its own, and a plain t test would
    call it better. So the error is at least what the baseline's own repeats imply, and at least
    the change that one episode could make. `p` is never below what a permutation test could give.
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
    error = max(error, (max(scores) - min(scores) or 1) / len(blocks))
    value = t_estimate(fmean(by_task), error, tasks - 1)
    if value.p is not None:
        least = 2 * prod(1 / (len(before) + 1) for _, before, _ in blocks)
        value = replace(value, p=max(value.p, least))
    return Change(Scale.of(scores).of_differences.bounded(value), error)


def _noise(groups: Sequence[Sequence[float]]) -> float:
    """The variance within groups."""
    squares = sum((score - fmean(group)) ** 2 for group in groups for score in group)
    freedom = sum(len(group) - 1 for group in groups)
    return squares / freedom if freedom else 0.0
