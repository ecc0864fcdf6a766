"""The rows of the named sets that follow from a space's numbers of levels alone."""

from collections.abc import Set
from contextlib import suppress
from itertools import count

import numpy as np

from orthogonal_designs import DesignError, imbalance, nearly_orthogonal_array, orthogonal_array
from orthogonal_designs.avoiding import Run, even_runs, relabelled
from orthogonal_designs.bounds import run_multiple
from orthogonal_designs.checks import Design, Levels
from orthogonal_designs.sporadic import parsed

VARIED_LEVELS = (3,) * 5
# Of the ten OA(18, 5, 3, 2), the one whose nearest pairs vary every factor most at a mean distance
# under 3. Its levels are named so that it holds the base harness and none of the paper's held out.
_VARIED = """
    00000 00011 01122 01220 02101 02212 10102 10221 11010
    11201 12022 12110 20120 20212 21002 21111 22021 22200
"""


def runs_of(design: Design) -> list[Run]:
    return list(map(tuple, design.tolist()))


def training_runs(levels: Levels) -> list[Run]:
    """The smallest strength-2 array in which no run repeats."""
    runs = runs_of(orthogonal_array(levels))
    step = run_multiple(levels, 2)
    sizes = count(len(runs) + step, step)
    # This ends at the full factorial, or with the refusal of an array past the size limit.
    while len(set(runs)) < len(runs):
        size = next(sizes)
        try:
            runs = runs_of(orthogonal_array(levels, 2, size))
        except DesignError as error:
            if max(error.nearest, default=0) < size:
                raise
    return runs


def varied_runs() -> list[Run]:
    return runs_of(parsed(_VARIED))


def covering_runs(levels: Levels, held_out: Set[Run]) -> list[Run]:
    """The fewest runs that show every level."""
    design = np.arange(max(levels))[:, None] % levels
    fresh = relabelled(design, levels, held_out)
    return runs_of(design if fresh is None else fresh)


def balanced_runs(levels: Levels, size: int, held_out: Set[Run], seed: int) -> list[Run]:
    """A nearly orthogonal design of different runs, none of them held out."""
    design, _ = nearly_orthogonal_array(levels, size, seed)
    fresh = relabelled(design, levels, held_out) if len(set(runs_of(design))) == size else None
    return runs_of(even_runs(levels, size, held_out) if fresh is None else fresh)


def held_out_runs(levels: Levels, trained: Set[Run], most: int) -> list[Run]:
    """An array of up to `most` runs outside `trained`, or failing that the most even runs left.

    Where there is room, it also avoids the other named training sets.
    """
    others = [*covering_runs(levels, set()), *(varied_runs() if levels == VARIED_LEVELS else ())]
    with suppress(DesignError):
        array = np.array(training_runs(levels))
        for taken in ({*trained, *others}, trained) if len(array) <= most else ():
            if (design := relabelled(array, levels, taken)) is not None:
                return runs_of(design)
    return runs_of(even_runs(levels, len(trained), trained))


def is_orthogonal(runs: list[Run], levels: Levels) -> bool:
    return imbalance(runs, levels).aliasing == 0
