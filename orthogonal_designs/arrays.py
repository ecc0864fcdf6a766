"""Constructs orthogonal arrays."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from orthogonal_designs.measures import Design, strength_of

# The difference scheme D(6, 6, 3), in the row order that gives Taguchi's L18.
_SCHEME = ["000000", "001122", "010212", "022110", "012021", "021201"]


def orthogonal_array(levels: Sequence[int], strength: int = 2, runs: int | None = None) -> Design:
    """The smallest array we can construct with these levels: a row for each run."""
    candidates = [np.array(list(product(*map(range, levels))))]
    if set(levels) == {3} and len(levels) <= 7:
        candidates.append(_developed_scheme()[:, : len(levels)])
    for design in sorted(candidates, key=len):
        if runs in (None, len(design)) and strength_of(design, levels) >= min(
            strength, len(levels)
        ):
            return design
    raise ValueError(f"no array of strength {strength} with {runs} runs for levels {levels}")


def _developed_scheme() -> Design:
    return np.array(
        [
            [block % 3, *((int(digit) + shift) % 3 for digit in row)]
            for block, row in enumerate(_SCHEME)
            for shift in range(3)
        ]
    )
