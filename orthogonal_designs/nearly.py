"""Designs for a number of runs that no orthogonal array has."""

from collections.abc import Iterable
from contextlib import suppress
from math import prod
from random import Random

import numpy as np

from orthogonal_designs.arrays import orthogonal_array
from orthogonal_designs.chance import draw
from orthogonal_designs.checks import Design, DesignError, Levels, checked_count, checked_levels
from orthogonal_designs.measures import Imbalance, imbalance

MOST_RUNS = 512
# Restarts are bounded by work and not by the clock, so that every machine finds the same design.
_WORK = 600_000
_MOST_STARTS = 40


def nearly_orthogonal_array(
    levels: Iterable[int], runs: int, seed: int = 0
) -> tuple[Design, Imbalance]:
    """A design of exactly the size that you ask for, as near to strength 2 as a search gets.

    It is an orthogonal array where we can construct one. Otherwise each factor's levels appear as
    evenly as they can, and entries are swapped within columns to lower Xu's J2 (2002), which evens
    out the pairs. The first run is all zeros, and runs repeat only if the search cannot avoid it.

    Args:
        levels: The number of levels of each factor.
        runs: The number of rows.
        seed: Sets the search.

    Returns:
        The design, and how far it is from strength 2.
    """
    levels, runs = checked_levels(levels), checked_count("runs", runs)
    random = Random(checked_count("seed", seed, 0))
    with suppress(DesignError):
        exact = orthogonal_array(levels, 2, runs)
        if runs > MOST_RUNS or _distinct(exact) == min(runs, prod(levels)):
            return exact, imbalance(exact, levels)
    if runs > MOST_RUNS:
        raise DesignError(f"the search is limited to {MOST_RUNS} runs, not {runs:,}", [MOST_RUNS])
    starts = min(_MOST_STARTS, 1 + _WORK // (runs**2 * len(levels)))
    designs = (_descended(levels, runs, random) for _ in range(starts))
    best = min(designs, key=lambda each: (-_distinct(each), imbalance(each, levels).aliasing))
    return (best - best[0]) % levels, imbalance(best, levels)


def _distinct(design: Design) -> int:
    return len(np.unique(design, axis=0))


def _descended(levels: Levels, runs: int, random: Random) -> Design:
    """From a random start, until no swap in any column helps."""
    columns = np.array([draw(range(runs), runs, random) for _ in levels]) % np.array([levels]).T
    # For two runs, the levels of the factors in which they agree, added up.
    agreement = np.zeros((runs, runs), np.int64)
    for column, count in zip(columns, levels, strict=True):
        agreement += count * (column[:, None] == column)
    repeat_cost = 4 * sum(levels) if runs <= prod(levels) else 0
    improved = True
    while improved:
        improved = False
        for column, count in zip(columns, levels, strict=True):
            agreement -= count * (column[:, None] == column)
            costs = agreement + repeat_cost * (agreement == sum(levels) - count)
            np.fill_diagonal(costs, 0)
            improved |= _swap_within(column, count, costs)
            agreement += count * (column[:, None] == column)
    return np.ascontiguousarray(columns.T)


def _swap_within(column: Design, count: int, costs: Design) -> bool:
    """Lowers the total of `costs` over runs that share a level. Says whether anything moved."""
    # What each run (column) would pay at each level (row).
    paying = np.array([costs[column == level].sum(axis=0) for level in range(count)])
    doubled, moved = 2 * costs, False
    while True:
        moving = (paying - paying[column, np.arange(len(column))])[column]
        change = (moving + moving.T - doubled) * (column[:, None] != column)
        a, b = divmod(int(change.argmin()), len(column))
        if change[a, b] >= 0:
            return moved
        paying[column[a]] += costs[b] - costs[a]
        paying[column[b]] += costs[a] - costs[b]
        column[a], column[b], moved = column[b], column[a], True
