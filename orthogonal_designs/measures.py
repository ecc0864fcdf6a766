"""How balanced a design is.

Where `levels` is left out, each factor is taken to end at the highest level that it shows.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orthogonal_designs.checks import Design, DesignError, checked_design

Figures = NDArray[np.float64]

MOST_COMPARED_RUNS = 5000


@dataclass(frozen=True)
class Imbalance:
    """How far a design is from strength 2. All three are 0 for an orthogonal array.

    `level_gap` is the largest difference between how often two levels of one factor appear, and
    `pair_gap` the same for two combinations of two factors. `aliasing` is A1 + A2 of the
    word-length pattern, which weighs every factor and pair.
    """

    level_gap: int
    pair_gap: int
    aliasing: float


def strength_of(design: ArrayLike, levels: Iterable[int] | None = None) -> int:
    """How many factors at a time a design balances.

    Args:
        design: A row for each run and a column for each factor, with levels counted from 0.
        levels: The number of levels of each factor, if the design leaves some out.

    Returns:
        The largest t for which every t factors show all their combinations equally often.
    """
    rows, counts = checked_design(design, levels)
    varying = [factor for factor, count in enumerate(counts) if count > 1]
    columns, sizes = np.asfortranarray(rows[:, varying]), [counts[factor] for factor in varying]
    for strength in range(len(varying)):
        if not has_strength(columns, sizes, strength + 1):
            return strength
    return len(counts)


def has_strength(design: Design, levels: Sequence[int], strength: int) -> bool:
    """Counts every combination in every set of `strength` columns."""
    runs, columns = len(design), np.ascontiguousarray(design.T)
    if prod(sorted(levels, reverse=True)[:strength]) > runs:
        return False

    def is_even(cells: Design, size: int, start: int, left: int) -> bool:
        if left == 0:
            return bool(np.bincount(cells).max() * size == runs)
        scaled: dict[int, Design] = {}
        for factor in range(start, len(levels) - left + 1):
            count = levels[factor]
            if count not in scaled:
                scaled[count] = cells * count
            if not is_even(scaled[count] + columns[factor], size * count, factor + 1, left - 1):
                return False
        return True

    return is_even(np.zeros(runs, np.int64), 1, 0, strength)


def pair_counts(
    design: ArrayLike, levels: Iterable[int] | None = None
) -> dict[tuple[int, int], Design]:
    """How often each level of one factor meets each level of another.

    Args:
        design: A row for each run and a column for each factor, with levels counted from 0.
        levels: The number of levels of each factor, if the design leaves some out.

    Returns:
        For factors i < j, under the key `(i, j)`, a table with a row for each level of i.
    """
    rows, counts = checked_design(design, levels)
    return {
        (i, j): np.bincount(
            rows[:, i] * counts[j] + rows[:, j], minlength=counts[i] * counts[j]
        ).reshape(counts[i], counts[j])
        for i, j in combinations(range(len(counts)), 2)
    }


def imbalance(design: ArrayLike, levels: Iterable[int] | None = None) -> Imbalance:
    """How far the counts of levels and of pairs of levels are from equal.

    Args:
        design: A row for each run and a column for each factor, with levels counted from 0.
        levels: The number of levels of each factor, if the design leaves some out.

    Returns:
        The gaps, which are all 0 at strength 2.
    """
    rows, counts = checked_design(design, levels)
    singles = [np.bincount(rows[:, i], minlength=count) for i, count in enumerate(counts)]
    pairs = pair_counts(rows, counts)

    def excess(table: Design) -> int:
        return table.size * int((table**2).sum()) - len(rows) ** 2

    own = [excess(table) for table in singles]
    shared = [excess(table) - own[i] - own[j] for (i, j), table in pairs.items()]
    return Imbalance(
        max(int(np.ptp(table)) for table in singles),
        max((int(np.ptp(table)) for table in pairs.values()), default=0),
        (sum(own) + sum(shared)) / len(rows) ** 2,
    )


def hamming_distances(design: ArrayLike) -> Design:
    """The distance between every two runs.

    Args:
        design: A row for each run and a column for each factor, with levels counted from 0.

    Returns:
        A square matrix of the numbers of factors in which they differ.
    """
    rows, _ = checked_design(design)
    if len(rows) > MOST_COMPARED_RUNS:
        raise DesignError(
            f"comparing every two runs is limited to {MOST_COMPARED_RUNS:,} runs, not {len(rows):,}"
        )
    distances = np.zeros((len(rows), len(rows)), np.int64)
    for column in rows.T:
        distances += column[:, None] != column
    return distances


def distance_distribution(design: ArrayLike) -> Figures:
    """How far apart a design's runs lie.

    Args:
        design: A row for each run and a column for each factor, with levels counted from 0.

    Returns:
        For each distance from 0 up, the mean number of runs that far from a run, itself included.
    """
    rows, counts = checked_design(design)
    return np.bincount(hamming_distances(rows).ravel(), minlength=len(counts) + 1) / len(rows)


def word_length_pattern(design: ArrayLike, levels: Iterable[int] | None = None) -> Figures:
    """The generalized word-length pattern of Xu and Wu (2001).

    Args:
        design: A row for each run and a column for each factor, with levels counted from 0.
        levels: The number of levels of each factor, if the design leaves some out.

    Returns:
        A0, A1, ..., where Aj measures how far sets of j factors are from balance. Strength t means
        that A1 to At are 0.
    """
    rows, counts = checked_design(design, levels)
    groups = {count: rows[:, np.array(counts) == count] for count in sorted(set(counts))}
    # A pair of runs counts only through its distance within each group of like factors.
    kinds = np.zeros(1, np.int64)
    polynomials = [np.ones(1, object)]
    for count, group in groups.items():
        width = group.shape[1]
        codes = kinds * (width + 1) + hamming_distances(group).ravel()
        seen = np.bincount(codes) > 0
        kinds = (np.cumsum(seen) - 1)[codes]
        polynomials = [
            _times(polynomials[code // (width + 1)], count, width, code % (width + 1))
            for code in np.flatnonzero(seen).tolist()
        ]
    total = np.dot(np.bincount(kinds).astype(object), np.array(polynomials))
    return np.array([term / len(rows) ** 2 for term in total])


def _times(
    polynomial: NDArray[np.object_], levels: int, width: int, distance: int
) -> NDArray[np.object_]:
    """Multiplies by (1 - z) where two runs differ, and by (1 + (s - 1) z) where they agree."""
    for weight in [-1] * distance + [levels - 1] * (width - distance):
        polynomial = np.convolve(polynomial, np.array([1, weight], object))
    return polynomial
