"""How small an effect a number of episodes can show."""

from math import sqrt

from harness_gym.stats.estimate import ALPHA

POWER = 0.8
# No score between 0 and 1 is noisier than a coin.
_DEVIATION = 0.5


def smallest_effect(first: float, second: float, tasks: int, tests: int = 1) -> float | None:
    """The difference that so many episodes on each side find four times in five.

    It has to survive the correction for `tests` comparisons, and is taken to be the same on every
    task. None if no difference between scores from 0 to 1 would.
    """
    from scipy.special import stdtrit

    if tasks < 2 or not first or not second:
        return None
    multiple = stdtrit(tasks - 1, 1 - ALPHA / 2 / tests) + stdtrit(tasks - 1, POWER)
    effect = float(multiple * _DEVIATION * sqrt(1 / first + 1 / second))
    return effect if effect <= 1 else None
