"""Difference schemes: any two columns differ by each element of a group equally often.

The group is always the additive group of a field. Over GF(2), a square one is a Hadamard matrix.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from orthogonal_designs.checks import Design
from orthogonal_designs.fields import LARGEST_FIELD, divisors, field, has_field
from orthogonal_designs.sporadic import SCHEMES, parsed

# Past this many rows, products of smaller schemes are already wide enough.
_MOST_STACKED_ROWS = 128


@dataclass(frozen=True)
class Scheme:
    """`build(n)` gives the first n of its columns."""

    columns: int
    build: Callable[[int], Design]


@lru_cache(maxsize=8192)
def widest_scheme(rows: int, order: int) -> Scheme:
    """The scheme with the most columns that we can construct. One column is always possible."""
    found = [Scheme(1, lambda _: np.zeros((rows, 1), np.int64))]
    if rows % order:
        return found[0]
    if square := _square(rows, order):
        return Scheme(rows, lambda columns: square()[:, :columns])
    for size in divisors(rows)[:-1]:
        if _square(size, order):
            outer = widest_scheme(rows // size, order)
            found.append(_kronecker_sum(widest_scheme(size, order), outer, order))
    if rows <= _MOST_STACKED_ROWS:
        for size in range(order, rows // 2 + 1, order):
            found.append(_stack(widest_scheme(size, order), widest_scheme(rows - size, order)))
    return max(found, key=lambda scheme: scheme.columns)


def _square(size: int, order: int) -> Callable[[], Design] | None:
    """How to build a scheme with as many columns as rows, where a direct way is known."""
    if size % order or size > 2 * LARGEST_FIELD:
        return None
    if (size, order) in SCHEMES:
        return lambda: parsed(SCHEMES[size, order])
    if has_field(size):
        return lambda: field(size).multiply % order
    if order % 2 and size % 2 == 0 and has_field(size // 2):
        return lambda: _addelman_kempthorne(size // 2) % order
    if order == 2 and size % 4 == 0 and has_field(size - 1):
        return lambda: _paley_one(size - 1)
    if order == 2 and size % 8 == 4 and has_field(size // 2 - 1):
        return lambda: _paley_two(size // 2 - 1)
    return None


def _kronecker_sum(inner: Scheme, outer: Scheme, order: int) -> Scheme:
    def build(columns: int) -> Design:
        left = outer.build(-(-columns // inner.columns))
        right = inner.build(min(columns, inner.columns))
        sums = field(order).add[left[:, None, :, None], right[None, :, None, :]]
        return sums.reshape(len(left) * len(right), -1)[:, :columns]

    return Scheme(inner.columns * outer.columns, build)


def _stack(top: Scheme, bottom: Scheme) -> Scheme:
    return Scheme(
        min(top.columns, bottom.columns),
        lambda columns: np.vstack([top.build(columns), bottom.build(columns)]),
    )


def _addelman_kempthorne(order: int) -> Design:
    """The 2q by 2q scheme, for odd q, behind Addelman and Kempthorne's arrays of 2q^n runs.

    Each quarter is a quadratic form in the row x and the column y. Columns from different halves
    differ by a constant plus a square in the top rows, and plus a non-square in the bottom rows.
    """
    gf = field(order)
    add, times, minus_one = gf.add, gf.multiply, gf.negative[1]
    x, y = np.indices((order, order))

    def form(xx: int, xy: int, yy: int) -> Design:
        terms = add[times[xx, times[x, x]], times[xy, times[x, y]]]
        return np.asarray(add[terms, times[yy, times[y, y]]])

    non_square = int(gf.is_square.argmin())
    quarter = gf.inverse(add[add[1, 1], add[1, 1]])
    right = times[quarter, add[non_square, minus_one]]
    left = times[right, gf.inverse(non_square)]
    return np.block(
        [[form(0, 1, 0), form(1, 1, 0)], [form(0, 1, left), form(non_square, non_square, right)]]
    )


def _conference_matrix(order: int) -> Design:
    """The quadratic character of each difference, with a border."""
    gf = field(order)
    character = np.where(gf.is_square, 1, -1)
    character[0] = 0
    matrix = np.pad(character[gf.add[:, gf.negative]], ((1, 0), (1, 0)), constant_values=1)
    matrix[1:, 0] = character[gf.negative[1]]
    matrix[0, 0] = 0
    return matrix


def _paley_one(order: int) -> Design:
    return (_conference_matrix(order) < 0).astype(np.int64)


def _paley_two(order: int) -> Design:
    signs = np.kron(_conference_matrix(order), [[1, 1], [1, -1]])
    signs += np.kron(np.eye(order + 1, dtype=np.int64), [[1, -1], [-1, -1]])
    return (signs < 0).astype(np.int64)
