"""Fits any mix of levels into a given number of runs, at strength 2.

Adding each group element to each row of a difference scheme gives orthogonal columns, and one more
column that numbers the scheme's rows. Any column of s levels can then be expanded into an array of
s runs, so the same search repeats inside it. Collapsing a column is the case of one factor.
"""

from functools import lru_cache
from math import prod

import numpy as np

from orthogonal_designs.bounds import obstacle
from orthogonal_designs.checks import Design, Levels
from orthogonal_designs.fields import divisors, field, has_field
from orthogonal_designs.plans import Plan, full_factorial
from orthogonal_designs.schemes import widest_scheme
from orthogonal_designs.sporadic import ARRAYS, parsed


@lru_cache(maxsize=16384)
def fitted(levels: Levels, runs: int) -> Plan | None:
    """`levels` are in the order that `varying` gives."""
    if runs % prod(levels) == 0:
        return full_factorial(levels, runs)
    if len(levels) < 3 or obstacle(levels, 2, runs):
        return None
    if runs == 18 and set(levels) == {3}:
        # Taguchi's L18 starts with the column that numbers the scheme's rows.
        return _developed(full_factorial((3,), 6), [full_factorial((3,))] * (len(levels) - 1), 3)
    if levels[0] == 2 and (hadamard := widest_scheme(runs, 2)).columns > len(levels):
        return Plan(runs, levels, lambda: _without_first(hadamard.build(len(levels) + 1)))
    for order in filter(has_field, divisors(runs)[:-1]):
        columns, rest = _packed(levels, order, widest_scheme(runs // order, order).columns)
        if columns and (block := fitted(rest, runs // order)):
            return _developed(block, columns, order)
    return _sporadic(levels, runs)


def _packed(levels: Levels, order: int, room: int) -> tuple[list[Plan], Levels]:
    """Fills up to `room` columns of `order` levels, largest factors first; and what is left."""
    columns: list[Plan] = []
    held: list[Levels] = []
    rest = []
    for count in levels:
        if order % count:
            rest.append(count)
        elif len(columns) < room:
            columns.append(full_factorial((count,), order))
            held.append((count,))
        else:
            for index, factors in enumerate(held):
                if expanded := fitted((*factors, count), order):
                    columns[index], held[index] = expanded, (*factors, count)
                    break
            else:
                rest.append(count)
    return columns, tuple(rest)


def _developed(block: Plan, columns: list[Plan], order: int) -> Plan:
    def build() -> Design:
        scheme = widest_scheme(block.runs, order).build(len(columns))
        parts = [np.repeat(block.build(), order, axis=0)]
        for column, expansion in zip(scheme.T, columns, strict=True):
            parts.append(expansion.build()[field(order).add[column].ravel()])
        return np.hstack(parts)

    levels = block.levels + tuple(count for column in columns for count in column.levels)
    return Plan(block.runs * order, levels, build)


def _without_first(hadamard: Design) -> Design:
    return hadamard[:, 1:] ^ hadamard[:, :1]


def _sporadic(levels: Levels, runs: int) -> Plan | None:
    for known, text in ARRAYS.items():
        if len(text.split()) == runs and known[: len(levels)] == levels:
            return Plan(runs, levels, parsed(text)[:, : len(levels)].copy)
    return None
