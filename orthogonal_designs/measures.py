"""How balanced a design is. A design has a row for each run and a column for each factor."""

from collections.abc import Sequence
from itertools import combinations
from math import prod

import numpy as np
from numpy.typing import ArrayLike, NDArray

Design = NDArray[np.int64]


def hamming_distances(design: ArrayLike) -> Design:
    """For every two runs, the number of factors in which they differ."""
    rows = np.asarray(design)
    distances: Design = (rows[:, None, :] != rows[None, :, :]).sum(axis=2)
    return distances


def strength_of(design: ArrayLike, levels: Sequence[int]) -> int:
    """The largest t for which every t columns show all their combinations equally often."""
    rows = np.asarray(design)
    for size in range(1, len(levels) + 1):
        for columns in combinations(range(len(levels)), size):
            shape = [levels[column] for column in columns]
            cells = np.ravel_multi_index(tuple(rows[:, columns].T), shape)
            counts = np.bincount(cells, minlength=prod(shape))
            if counts.min() != counts.max():
                return size - 1
    return len(levels)
