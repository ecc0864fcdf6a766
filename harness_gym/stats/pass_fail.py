"""Intervals for tasks that either pass or fail, on which Student's t covers far too seldom."""

from collections.abc import Iterable
from math import sqrt
from sys import float_info

from harness_gym.stats.estimate import ALPHA, Estimate, unseen_share


def is_pass_or_fail(scores: Iterable[float]) -> bool:
    return set(scores) <= {0, 1}


def share_passed(passed: int, tasks: int) -> Estimate:
    """Clopper and Pearson's interval, or Wilson's if all agree. `p` is a sign test's."""
    low, high = _lower_end(passed, tasks), 1 - _lower_end(tasks - passed, tasks)
    return Estimate(round(passed / tasks, 10), low, high, _sign_test(passed, 0))


def change_in_share(gained: int, lost: int, tasks: int) -> Estimate:
    """Bonett and Price's adjusted Wald interval, with McNemar's exact `p`.

    Student's quantile stands for their normal one, which covers 87.5% at worst on seven tasks.
    """
    from scipy.special import stdtrit

    up, down = (gained + 1) / (tasks + 2), (lost + 1) / (tasks + 2)
    error = sqrt((up + down - (up - down) ** 2) / (tasks + 2))
    margin = float(stdtrit(tasks + 1, 1 - ALPHA / 2)) * error
    value, p = round((gained - lost) / tasks, 10), _sign_test(gained, lost)
    return Estimate(value, up - down - margin, up - down + margin, p)


def _lower_end(count: int, tasks: int) -> float:
    from scipy.special import betaincinv

    if count == tasks:
        return 1 - unseen_share(tasks)
    return float(betaincinv(count, tasks - count + 1, ALPHA / 2)) if count else 0.0


def _sign_test(up: int, down: int) -> float:
    from scipy.special import bdtr

    return min(1.0, max(2 * float(bdtr(min(up, down), up + down, 0.5)), float_info.min))
