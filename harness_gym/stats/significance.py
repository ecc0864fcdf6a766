"""Corrects for having asked many questions, and says how small an effect a run can show."""

from collections.abc import Iterable, Sequence
from math import sqrt
from typing import Any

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


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrects p-values for multiple comparisons (Holm, 1979).

    Rejecting those at or below a level keeps the chance of any false rejection within that level,
    however the tests depend on each other.

    Args:
        p_values: One for each test.

    Returns:
        The adjusted p-values, in the order given.
    """
    if not all(0 <= p <= 1 for p in p_values):
        raise ValueError("each p-value must be from 0 to 1; leave out tests that gave none")
    adjusted, largest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = max(largest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, float(largest))
    return adjusted


def mark_significant(terms: Iterable[dict[str, Any]]) -> None:
    """Gives each term `p_holm` and `significant`, by Holm's correction over them all."""
    terms = list(terms)
    for term in terms:
        term.update(p_holm=None, significant=False)
    tested = [term for term in terms if term["p"] is not None]
    for term, adjusted in zip(tested, holm([term["p"] for term in tested]), strict=True):
        term.update(p_holm=adjusted, significant=adjusted <= ALPHA)
