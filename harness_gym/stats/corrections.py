"""Corrects for having asked many questions."""

from collections.abc import Sequence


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
