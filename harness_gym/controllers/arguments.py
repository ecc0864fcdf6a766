"""Checks of the arguments that both kinds of controller take."""

import math
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

from harness_gym.envs.arguments import check_task
from harness_gym.envs.family import Family
from harness_space import UsageError


def pinned_task(options: Mapping[str, Any] | None, family: Family) -> str | None:
    """The task that `reset`'s options name, if they name one."""
    others = dict(options or {})
    task = others.pop("task", None)
    if others:
        raise UsageError(f"reset has no option {next(iter(others))!r}; it takes 'task'")
    if task is None:
        return None
    check_task(task, family.task_ids, family.source)
    return str(task)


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
