"""Designs that share no run with given ones."""

from collections.abc import Iterator, Set
from itertools import combinations, product
from math import prod
from random import Random

import numpy as np

from orthogonal_designs.chance import draw
from orthogonal_designs.checks import Design, Levels

Run = tuple[int, ...]

_RELABELLED_RUNS = 10_000
_POOL = 5000


def relabelled(design: Design, levels: Levels, taken: Set[Run]) -> Design | None:
    """The design with its levels renamed, which keeps its strength, so that no run is taken."""
    fresh = (d for d in _relabellings(design, levels) if taken.isdisjoint(map(tuple, d.tolist())))
    return next(fresh, None)


def random_runs(levels: Levels, count: int, taken: Set[Run], seed: int = 0) -> list[Run]:
    """`count` different runs, or as many as are not taken."""
    random = Random(seed)
    if prod(levels) <= 2 * (count + len(taken)):
        free = [run for run in product(*map(range, levels)) if run not in taken]
        return draw(free, min(count, len(free)), random)
    runs: dict[Run, None] = {}
    while len(runs) < count:
        if (run := tuple(int(random.random() * size) for size in levels)) not in taken:
            runs[run] = None
    return list(runs)


def even_runs(levels: Levels, count: int, taken: Set[Run]) -> Design:
    """Up to `count` runs that are not taken, each the one that least repeats those before it."""
    pool = np.array(random_runs(levels, max(count, _POOL), taken), np.int64)
    if len(pool) <= count:
        return pool.reshape(-1, len(levels))
    repeats, chosen = np.zeros(len(pool)), []
    for _ in range(count):
        chosen.append(int(repeats.argmin()))
        repeats += ((pool == pool[chosen[-1]]) @ levels) ** 2
        repeats[chosen[-1]] = np.inf
    return pool[chosen]


def _relabellings(design: Design, levels: Levels) -> Iterator[Design]:
    yield design
    random = Random(0)
    for _ in range(1 + _RELABELLED_RUNS // len(design)):
        names = [np.array(draw(range(size), size, random)) for size in levels]
        yield np.array([new[column] for new, column in zip(names, design.T, strict=True)]).T
    # Chance rarely misses a large part of the space. Shifting one factor does, unless two runs
    # differ in that factor alone.
    for size in (1, 2):
        for factors in combinations(range(len(levels)), size):
            yield (design + np.isin(range(len(levels)), factors)) % levels
