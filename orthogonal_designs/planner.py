"""Chooses among the constructions. `levels` are always in the order that `varying` gives."""

from functools import lru_cache
from math import comb, lcm, prod

import numpy as np

from orthogonal_designs.bounds import obstacle, prime_parts, rao_bound, run_multiple
from orthogonal_designs.checks import Levels
from orthogonal_designs.linear import linear_plans
from orthogonal_designs.mixed import fitted
from orthogonal_designs.plans import Plan, crossed, folded, full_factorial, stacked, varying

# These keep building and verifying an array to a fraction of a second.
_MOST_CELLS = 4_800_000
_MOST_COUNTS = 50_000_000
# Verifying costs as much for each set of columns as this many more runs would.
_RUNS_PER_CALL = 1000
_MOST_SIZES_TRIED = 200


def most_runs(factors: int, strength: int) -> int:
    """The largest array that we build."""
    verifiable = _MOST_COUNTS // comb(factors, min(strength, factors)) - _RUNS_PER_CALL
    return max(0, min(_MOST_CELLS // max(factors, 1), verifiable))


def smallest_plan(levels: Levels, strength: int, limit: int) -> Plan:
    """It may be larger than `limit`, which only bounds the search."""
    return _plans(levels, min(strength, len(levels)), limit)[0]


def plan_with_runs(levels: Levels, strength: int, runs: int, limit: int) -> Plan | None:
    """Where the runs allow more strength than was asked for, the plan has it."""
    if runs % prod(levels) == 0:
        return full_factorial(levels, runs)
    if obstacle(levels, strength, runs):
        return None
    higher = next(
        t for t in range(strength, len(levels) + 1) if obstacle(levels, t + 1, runs) or t > 4
    )
    for each in range(higher, strength - 1, -1):
        if plan := _direct(levels, each, runs, limit):
            return plan
    plans = _plans(levels, strength, limit)
    for plan in reversed(plans):
        if runs % plan.runs == 0:
            return stacked(levels, [(plan, runs // plan.runs)])
    for plan in reversed(plans):
        for extra in plans:
            if runs > extra.runs and (runs - extra.runs) % plan.runs == 0:
                return stacked(levels, [(plan, (runs - extra.runs) // plan.runs), (extra, 1)])
    return None


def _direct(levels: Levels, strength: int, runs: int, limit: int) -> Plan | None:
    if strength == 2 and (plan := fitted(levels, runs)):
        return plan
    return next((plan for plan in _plans(levels, strength, limit) if plan.runs == runs), None)


@lru_cache(maxsize=1024)
def _plans(levels: Levels, strength: int, limit: int) -> tuple[Plan, ...]:
    """One plan for each size from the smallest to about twice that, and a few larger."""
    if strength >= len(levels):
        return (full_factorial(levels),)
    if strength == 1:
        runs = lcm(*levels)
        return (Plan(runs, levels, lambda: np.arange(runs)[:, None] % levels),)
    parts = prime_parts(levels).values()
    if len(parts) == 1:
        found = [*linear_plans(levels, strength, limit), full_factorial(levels)]
    else:
        digits = [(smallest_plan(varying(part), strength, limit), part) for part in parts]
        found = [crossed(levels, digits)]
    if levels[0] == 2 and strength % 2:
        found += map(folded, _plans(levels[1:], strength - 1, limit))
    if strength == 2:
        step = run_multiple(levels, 2)
        first = -(-rao_bound(levels, 2) // step) * step
        last = min(2 * min(plan.runs for plan in found), limit, first + _MOST_SIZES_TRIED * step)
        found += filter(None, (fitted(levels, runs) for runs in range(first, last + 1, step)))
    by_size = {plan.runs: plan for plan in reversed(found)}
    return tuple(by_size[runs] for runs in sorted(by_size))
