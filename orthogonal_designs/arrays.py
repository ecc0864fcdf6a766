"""`orthogonal_array`: a verified array, or a refusal that says what would work."""

from collections.abc import Iterable
from itertools import groupby

import numpy as np

from orthogonal_designs.bounds import obstacle, rao_bound, run_multiple
from orthogonal_designs.checks import Design, DesignError, Levels, checked_count, checked_levels
from orthogonal_designs.measures import has_strength
from orthogonal_designs.planner import most_runs, plan_with_runs, smallest_plan
from orthogonal_designs.plans import varying

_WAY_OUT = "For a fixed budget of runs, nearly_orthogonal_array gives a design and its imbalance."


def orthogonal_array(levels: Iterable[int], strength: int = 2, runs: int | None = None) -> Design:
    """An array in which any `strength` factors show each combination of levels equally often.

    Args:
        levels: The number of levels of each factor.
        strength: How many factors at a time are balanced. A strength above the number of factors
            gives the full factorial.
        runs: The number of rows; by default the fewest that we can construct.

    Returns:
        A row for each run, the first all zeros, and a column for each factor.

    Raises:
        DesignError: Names what is in the way, and the nearest sizes that work.
    """
    levels = checked_levels(levels)
    factors = varying(levels)
    strength = min(checked_count("strength", strength), len(factors))
    runs = None if runs is None else checked_count("runs", runs)
    limit = min(most_runs(len(factors), strength), most_runs(len(levels), 1))
    if runs is None:
        plan = smallest_plan(factors, strength, limit)
    else:
        exact = plan_with_runs(factors, strength, runs, limit) if runs <= limit else None
        if exact is None:
            raise _refusal(factors, strength, runs, limit)
        plan = exact
    if plan.runs > limit:
        raise _refusal(factors, strength, None, limit)
    design = plan.arranged(levels)
    for column, count in zip(design.T, levels, strict=True):
        if column[0]:
            column[:] = (column - column[0]) % count
    if not has_strength(design[:, np.array(levels) > 1], [n for n in levels if n > 1], strength):
        raise AssertionError(f"a construction for {levels} lacks strength {strength}: a bug")
    return np.ascontiguousarray(design)


def _refusal(levels: Levels, strength: int, runs: int | None, limit: int) -> DesignError:
    asked = f"no array of strength {strength} for levels {_written(levels)}"
    smallest = smallest_plan(levels, strength, limit).runs
    if smallest > limit:
        weaker, size = next(
            (
                (t, size)
                for t in range(min(strength - 1, 5), 0, -1)
                if (size := smallest_plan(levels, t, most := most_runs(len(levels), t)).runs)
                <= most
            ),
            (0, 0),
        )
        nearest = f" The nearest size that works is {size:,} runs, at strength {weaker}."
        return DesignError(
            f"{asked} is within the limit of {limit:,} runs: the divisibility rule asks for a "
            f"multiple of {run_multiple(levels, strength):,}, the Rao bound for at least "
            f"{rao_bound(levels, strength):,}, and the best construction found has {smallest:,}."
            f"{nearest if weaker else ''} {_WAY_OUT}"
        )
    assert runs is not None
    if runs > limit:
        cause = f"that is over the limit of {limit:,} runs"
    else:
        cause = obstacle(levels, strength, runs) or (
            "the Rao bound and the divisibility rule allow it, but no construction here fits"
        )
    sizes = _nearest_sizes(levels, strength, runs, limit)
    works = "sizes that work are" if len(sizes) > 1 else "size that works is"
    return DesignError(
        f"{asked} in {runs:,} runs: {cause}. "
        f"The nearest {works} {' and '.join(f'{size:,}' for size in sizes)} runs. {_WAY_OUT}",
        sizes,
    )


def _nearest_sizes(levels: Levels, strength: int, runs: int, limit: int) -> list[int]:
    """The one below and the one above, where they exist."""
    step, smallest = run_multiple(levels, strength), smallest_plan(levels, strength, limit).runs
    below = range(min(runs - 1, limit) // step * step, smallest - 1, -step)
    above = range(max(smallest, runs // step * step + step), limit + 1, step)
    nearest = (
        next((size for size in sizes if plan_with_runs(levels, strength, size, limit)), 0)
        for sizes in (below, above)
    )
    return [size for size in nearest if size]


def _written(levels: Levels) -> str:
    """As in `4 x 2^4`."""
    groups = [(count, len(list(same))) for count, same in groupby(levels)]
    return " x ".join(f"{count}^{n}" if n > 1 else str(count) for count, n in groups) or "1"
