"""Checks of the numbers that both kinds of controller take."""

import math
from contextlib import suppress
from numbers import Real

from harness_space import UsageError


def within(name: str, value: object, low: float, high: float) -> float:
    number = math.nan
    if isinstance(value, Real) and not isinstance(value, bool):
        with suppress(OverflowError):
            number = float(value)
    if not (math.isfinite(number) and low <= number <= high):
        bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise UsageError(f"{name} must be a number {bounds}, not {value!r}")
    return number


def positive(name: str, value: object) -> float:
    if (number := within(name, value, 0, math.inf)) == 0:
        raise UsageError(f"{name} must be above 0")
    return number
