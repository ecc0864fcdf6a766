"""Finite fields. An element of GF(p^n) is the number whose base-p digits are its coefficients."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from orthogonal_designs.checks import Design

LARGEST_FIELD = 512


@lru_cache(maxsize=4096)
def prime_factors(number: int) -> dict[int, int]:
    """Each prime's exponent."""
    factors: dict[int, int] = {}
    prime = 2
    while prime * prime <= number:
        while number % prime == 0:
            factors[prime] = factors.get(prime, 0) + 1
            number //= prime
        prime += 1
    return factors | ({number: 1} if number > 1 else {})


@lru_cache(maxsize=4096)
def divisors(number: int) -> tuple[int, ...]:
    found = [1]
    for prime, exponent in prime_factors(number).items():
        found = [each * prime**power for each in found for power in range(exponent + 1)]
    return tuple(sorted(found))


def has_field(order: int) -> bool:
    return order <= LARGEST_FIELD and len(prime_factors(order)) == 1


@dataclass(frozen=True)
class Field:
    """Arithmetic by table: `add[x, y]` and `multiply[x, y]` take numbers or arrays."""

    add: Design
    multiply: Design

    @property
    def negative(self) -> Design:
        return np.asarray(self.add.argmin(axis=1), np.int64)

    @property
    def is_square(self) -> NDArray[np.bool_]:
        return np.isin(np.arange(len(self.add)), self.multiply.diagonal())

    def inverse(self, element: int) -> int:
        return int((self.multiply[element] == 1).argmax())


@lru_cache(maxsize=64)
def field(order: int) -> Field:
    [(prime, degree)] = prime_factors(order).items()
    places = prime ** np.arange(degree)
    digits = np.arange(order)[:, None] // places % prime
    add = (digits[:, None] + digits[None]) % prime @ places
    powers = _powers_of_a_generator(digits, prime, places)
    logarithm = np.zeros(order, np.int64)
    logarithm[powers] = np.arange(order - 1)
    multiply = powers[np.add.outer(logarithm, logarithm) % (order - 1)]
    multiply[0] = multiply[:, 0] = 0
    return Field(add, multiply)


def _powers_of_a_generator(digits: Design, prime: int, places: Design) -> Design:
    """Tries each rule x^n = r(x), until the powers of x reach every element but 0."""
    shifted = np.pad(digits[:, :-1], ((0, 0), (1, 0)))
    for remainder in digits[digits[:, 0] > 0]:
        times_x = ((shifted + digits[:, -1:] * remainder) % prime @ places).tolist()
        powers = [1]
        while times_x[powers[-1]] != 1:
            powers.append(times_x[powers[-1]])
        if len(powers) == len(digits) - 1:
            return np.array(powers)
    raise AssertionError("every finite field has a primitive polynomial")
