"""Means and other statistics over tasks."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from math import sqrt
from statistics import fmean
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from harness_gym.stats.estimate import ALPHA, Estimate, Scale, t_estimate, unseen_share
from harness_gym.stats.pass_fail import is_pass_or_fail, share_passed

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def means_by(pairs: Iterable[tuple[Key, float]]) -> dict[Key, float]:
    """The mean of the values given for each key."""
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return {key: fmean(values) for key, values in groups.items()}


def clustered_mean(
    values: Iterable[float], tasks: Iterable[Hashable] | None = None, scale: Scale | None = None
) -> Estimate:
    """A mean in which each task counts once, however many episodes it has.

    Args:
        values: The episodes' scores.
        tasks: The task of each value. Without it, each value is a task.
        scale: The ends of the scores. The interval stops there, and allows for unseen tasks there.

    Returns:
        The mean of the tasks' means, with a 95% interval over tasks: a binomial one if each is 0 or
        1, and else Student's.
    """
    if tasks is not None:
        values = means_by(zip(tasks, values, strict=True)).values()
    means = np.fromiter(values, float)
    if not len(means) or not np.isfinite(means).all():
        raise ValueError("a mean needs at least one value, and finite ones; leave out the unscored")
    scale, count = scale or Scale(), len(means)
    if count > 1 and scale in (Scale(), Scale(0, 1)) and is_pass_or_fail(means):
        return share_passed(int(means.sum()), count)
    found = t_mean(means)
    if not scale.is_known or found.low is None or found.high is None:
        return found
    mean, share = found.estimate, unseen_share(count)
    low, high = (mean + share * (end - mean) for end in (scale.low, scale.high))
    if not np.allclose(means, mean):
        low, high = min(low, found.low), max(high, found.high)
    return scale.bounded(Estimate(mean, low, high, found.p))


def t_mean(values: ArrayLike) -> Estimate:
    sample = np.asarray(values, float)
    error = sample.std(ddof=1) / sqrt(len(sample)) if len(sample) > 1 else 0.0
    return t_estimate(sample.mean(), error, len(sample) - 1)


def bootstrap(
    statistic: Callable[[list[Item]], float],
    items: Sequence[Item],
    *,
    draws: int = 2000,
    seed: int = 0,
) -> Estimate:
    """A percentile interval for a statistic that is no mean.

    The interval is too narrow with few tasks, so prefer `clustered_mean` for a mean.

    Args:
        statistic: A function from a list of items to a number.
        items: One for each task, holding all that the statistic needs of it.
        draws: How many times to resample the items.
        seed: Sets the resampling.

    Returns:
        The statistic of all the items, with a 95% interval.
    """
    if not len(items):
        raise ValueError("a bootstrap needs at least one item")
    value = float(statistic(list(items)))
    if len(items) < 2:
        return Estimate(value)
    generator = np.random.default_rng(seed)
    picks = (generator.integers(len(items), size=len(items)).tolist() for _ in range(draws))
    resampled = np.array([statistic([items[index] for index in pick]) for pick in picks])
    if not np.isfinite(resampled).all():
        return Estimate(value)
    low, high = np.quantile(resampled, [ALPHA / 2, 1 - ALPHA / 2]).tolist()
    if high - low < 1e-10:
        return t_estimate(value, 0, len(items) - 1)
    tail = min(int((resampled <= 0).sum()), int((resampled >= 0).sum()))
    return Estimate(value, low, high, min(1.0, 2 * (tail + 1) / (draws + 1)))
