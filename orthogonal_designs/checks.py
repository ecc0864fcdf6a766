"""Checks arguments. A design has a row for each run and a column for each factor."""

from collections.abc import Iterable
from itertools import islice
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

Design = NDArray[np.int64]
Levels = tuple[int, ...]

MOST_FACTORS = 256
MOST_LEVELS = 256


class DesignError(ValueError):
    """A request that cannot be met. `nearest` lists the nearest numbers of runs that can."""

    def __init__(self, message: str, nearest: Iterable[int] = ()) -> None:
        super().__init__(message)
        self.nearest = tuple(nearest)


def checked_count(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise DesignError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def checked_levels(levels: Iterable[int]) -> Levels:
    if isinstance(levels, str | bytes) or not isinstance(levels, Iterable):
        raise DesignError(
            f"levels must list each factor's number of levels, as in [3, 3, 2], not {levels!r}"
        )
    counts = tuple(checked_count("a number of levels", n) for n in islice(levels, MOST_FACTORS + 1))
    if not 1 <= len(counts) <= MOST_FACTORS:
        raise DesignError(f"levels must list from 1 to {MOST_FACTORS} factors")
    if max(counts) > MOST_LEVELS:
        raise DesignError(f"a factor may have at most {MOST_LEVELS} levels, not {max(counts)}")
    return counts


def checked_design(design: ArrayLike, levels: Iterable[int] | None = None) -> tuple[Design, Levels]:
    """Without `levels`, each factor is taken to end at the highest level that it shows."""
    try:
        rows = np.asarray(design)
    except ValueError:
        raise DesignError("a design's rows must all have the same length") from None
    if rows.ndim != 2 or not rows.size or rows.dtype.kind not in "iu" or rows.min() < 0:
        raise DesignError("a design must be a table of whole numbers from 0, with a row per run")
    shown = [highest + 1 for highest in rows.max(axis=0).tolist()]
    counts = checked_levels(shown if levels is None else levels)
    if len(counts) != len(shown):
        raise DesignError(f"the design has {len(shown)} factors, but levels lists {len(counts)}")
    for factor, (seen, count) in enumerate(zip(shown, counts, strict=True)):
        if seen > count:
            raise DesignError(f"factor {factor} has levels 0 to {count - 1}, but shows {seen - 1}")
    return rows.astype(np.int64, copy=False), counts
