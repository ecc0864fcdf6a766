"""Arrays that are known to exist but not yet built, and the ways to combine them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from orthogonal_designs.checks import Design, Levels


@dataclass(frozen=True)
class Plan:
    """Sizes are compared on plans, so only the smallest array is ever built."""

    runs: int
    levels: Levels
    build: Callable[[], Design]

    def arranged(self, levels: Levels) -> Design:
        """The array with its columns in this order. A factor of one level is all zeros."""
        built = self.build()
        design = np.zeros((self.runs, len(levels)), np.int64, order="F")
        unused = list(self.levels)
        for factor, count in enumerate(levels):
            if count > 1:
                column = unused.index(count)
                design[:, factor], unused[column] = built[:, column], 0
        return design


def varying(levels: Sequence[int]) -> Levels:
    """The form in which plans are asked for: largest first, and no factors of one level."""
    return tuple(sorted((count for count in levels if count > 1), reverse=True))


def full_factorial(levels: Levels, runs: int | None = None) -> Plan:
    """Every combination, over and over until there are `runs`."""
    size = runs or prod(levels)

    def build() -> Design:
        design = np.empty((size, len(levels)), np.int64, order="F")
        for factor, count in enumerate(levels):
            design[:, factor] = np.arange(size) // prod(levels[factor + 1 :]) % count
        return design

    return Plan(size, levels, build)


def stacked(levels: Levels, copies: Sequence[tuple[Plan, int]]) -> Plan:
    """Arrays one under another. Each copy has its levels shifted, so that fewer runs repeat."""

    def build() -> Design:
        blocks: list[Design] = []
        for plan, count in copies:
            shifts = np.empty((count, 1, len(levels)), np.int64)
            rest = np.arange(count) + len(blocks)
            for factor, size in enumerate(levels):
                rest, shifts[:, 0, factor] = np.divmod(rest, size)
            blocks.append(((plan.arranged(levels) + shifts) % levels).reshape(-1, len(levels)))
        return np.vstack(blocks)

    return Plan(sum(plan.runs * count for plan, count in copies), levels, build)


def crossed(levels: Levels, parts: Sequence[tuple[Plan, Levels]]) -> Plan:
    """MacNeish's product: each part gives one digit of every factor, and their runs are crossed."""

    def build() -> Design:
        columns = np.zeros((len(levels), 1), np.int64)
        for plan, digit_levels in parts:
            shifted = columns * np.array(digit_levels)[:, None]
            digits = plan.arranged(digit_levels).T
            columns = (shifted[:, :, None] + digits[:, None, :]).reshape(len(levels), -1)
        return columns.T

    return Plan(prod(plan.runs for plan, _ in parts), levels, build)


def folded(half: Plan) -> Plan:
    """A two-level array of even strength over its mirror image: one more factor and strength."""

    def build() -> Design:
        design = np.pad(half.build(), ((0, 0), (1, 0)))
        return np.vstack([design, 1 - design])

    return Plan(2 * half.runs, (2, *half.levels), build)
