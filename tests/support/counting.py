"""Checks designs by plain counting, and makes spaces with any numbers of realizations."""

from collections import Counter
from functools import reduce
from itertools import combinations
from math import prod

from harness_space import Space, load_space
from harness_space.space import Component, Realization, merged


def is_balanced(rows, levels, strength):
    columns = list(zip(*(map(int, row) for row in rows), strict=True))
    if any(set(column) != set(range(n)) for column, n in zip(columns, levels, strict=True)):
        return False
    for factors in combinations(range(len(levels)), min(strength, len(levels))):
        counts = Counter(zip(*(columns[factor] for factor in factors), strict=True))
        if len(counts) != prod(levels[f] for f in factors) or len(set(counts.values())) != 1:
            return False
    return True


def distance(a, b):
    return sum(x != y for x, y in zip(a, b, strict=True))


def space_with(levels, **sets):
    components = tuple(
        Component(key, key, tuple(Realization(f"{key}{n}", key, {}) for n in range(size)))
        for key, size in zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", levels, strict=False)
    )
    paper = load_space("paper")
    base = (realization.settings for realization in paper.base.realizations)
    return Space("mine", components, reduce(merged, base, paper.defaults), sets)
