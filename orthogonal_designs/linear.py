"""Linear arrays, for factors whose levels are all powers of one prime.

The runs are the vectors of a space over a finite field, and each factor reads a linear function of
them. The strength is t when any t of those functions are independent.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, product

import numpy as np

from orthogonal_designs.checks import Design, Levels
from orthogonal_designs.fields import field, prime_factors
from orthogonal_designs.plans import Plan


def linear_plans(levels: Levels, strength: int, most_runs: int) -> Iterator[Plan]:
    """A factor with fewer levels than the field has elements is collapsed onto them."""
    order, factors = max(levels), len(levels)
    if factors <= order + 1 + (strength == 3 and order % 2 == 0):
        yield _over_field(levels, _bush_points(order, strength))
    elif strength == 2:
        dimension = next(n for n in range(3, 64) if (order**n - 1) // (order - 1) >= factors)
        yield _over_field(levels, _projective_points(order, dimension))
    elif strength == 3 and factors <= order**2 + 1:
        yield _over_field(levels, _ovoid_points(order))
    if greedy := _greedy(levels, strength, most_runs):
        yield greedy


def _over_field(levels: Levels, points: Iterator[list[int]]) -> Plan:
    order, chosen = max(levels), list(islice(points, len(levels)))

    def build() -> Design:
        columns = [_evaluated(point, order) for point in chosen]
        return np.array([column % count for column, count in zip(columns, levels, strict=True)]).T

    return Plan(order ** len(chosen[0]), levels, build)


def _evaluated(point: list[int], order: int) -> Design:
    """The point's dot product with every vector."""
    gf, values = field(order), np.zeros(1, np.int64)
    for coordinate in point:
        values = gf.add[values[:, None], gf.multiply[coordinate]].ravel()
    return values


def _projective_points(order: int, dimension: int) -> Iterator[list[int]]:
    """Rao-Hamming: one point on each line through the origin. The axes lead, so no run repeats."""
    yield from np.eye(dimension, dtype=int).tolist()
    for zeros in range(dimension):
        for tail in product(range(order), repeat=dimension - zeros - 1):
            if any(tail):
                yield [0] * zeros + [1, *tail]


def _bush_points(order: int, strength: int) -> Iterator[list[int]]:
    """Bush: a polynomial of degree below t is fixed by any t of its values."""
    yield [0] * (strength - 1) + [1]
    for x in range(order):
        point = [1]
        while len(point) < strength:
            point.append(int(field(order).multiply[point[-1], x]))
        yield point
    # In characteristic 2 a conic's tangents meet in one more point.
    yield [0, 1, 0]


def _ovoid_points(order: int) -> Iterator[list[int]]:
    """Bose: no three of an elliptic quadric's q^2 + 1 points lie on a line."""
    add, times = field(order).add, field(order).multiply

    def form(x: int, y: int, c: int) -> int:
        return int(add[times[x, add[x, y]], times[c, times[y, y]]])

    c = next(c for c in range(1, order) if all(form(x, 1, c) for x in range(order)))
    yield [0, 0, 0, 1]
    for x, y in product(range(order), repeat=2):
        yield [1, x, y, form(x, y, c)]


@lru_cache(maxsize=256)
def _greedy(levels: Levels, strength: int, most_runs: int) -> Plan | None:
    """Gilbert-Varshamov: each factor takes the first vectors that keep any t factors independent.

    A factor of p^e levels takes e vectors over GF(p), and the space grows when none is left.
    """
    [prime] = prime_factors(levels[0])
    dimension, bases = 0, []
    # For each vector, the fewest factors so far that span it, capped at the strength.
    needed = np.zeros(1, np.int16)
    for count in levels:
        with_own, basis = needed, []
        for _ in range(prime_factors(count)[prime]):
            if with_own.max() < strength:
                if len(needed) * prime > most_runs:
                    return None
                growth = (0, len(needed) * (prime - 1))
                needed = np.pad(needed, growth, constant_values=strength)
                with_own = np.pad(with_own, growth, constant_values=strength)
                dimension += 1
            basis.append(int(with_own.argmax()))
            step = _translation(_digits(basis[-1], prime, dimension), prime)
            for _ in range(prime - 1):
                with_own = np.minimum(with_own, with_own[step])
        needed = np.minimum(needed, with_own + 1)
        bases.append(basis)

    def build() -> Design:
        columns = np.zeros((len(levels), prime**dimension), np.int64)
        for column, basis in zip(columns, bases, strict=True):
            for vector in basis:
                column[:] = column * prime + _evaluated(_digits(vector, prime, dimension), prime)
        return columns.T

    return Plan(prime**dimension, levels, build)


def _digits(vector: int, prime: int, dimension: int) -> list[int]:
    return [vector // prime**place % prime for place in reversed(range(dimension))]


def _translation(digits: list[int], prime: int) -> Design:
    """Where each vector lands when this one is added."""
    landing = np.zeros(1, np.int64)
    for digit in reversed(digits):
        landing = np.add.outer((np.arange(prime) + digit) % prime * len(landing), landing).ravel()
    return landing
