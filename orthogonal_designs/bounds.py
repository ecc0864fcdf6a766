"""What the number of runs of an orthogonal array must obey."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from math import isqrt, lcm, prod

from orthogonal_designs.checks import Levels
from orthogonal_designs.fields import prime_factors


def prime_parts(levels: Levels) -> dict[int, Levels]:
    """For each prime, its highest power in each factor's number of levels."""
    return {
        prime: tuple(prime ** prime_factors(count).get(prime, 0) for count in levels)
        for prime in sorted({prime for count in levels for prime in prime_factors(count)})
    }


@lru_cache(maxsize=4096)
def run_multiple(levels: Levels, strength: int) -> int:
    """The least number divisible by the product of any `strength` factors' levels."""
    return lcm(*(prod(sorted(part)[-strength:]) for part in prime_parts(levels).values()))


@lru_cache(maxsize=4096)
def rao_bound(levels: Levels, strength: int) -> int:
    """No array has fewer runs."""
    half, is_odd = divmod(strength, 2)
    freedoms = sorted(count - 1 for count in levels)
    bound = sum(_symmetric_sums(freedoms, half))
    return bound + is_odd * freedoms[-1] * _symmetric_sums(freedoms[:-1], half)[half]


def obstacle(levels: Levels, strength: int, runs: int) -> str:
    """The rules that forbid this number of runs, as a clause; empty if none does."""
    broken = []
    if runs < (least := rao_bound(levels, strength)):
        broken.append(f"the Rao bound asks for at least {least:,} runs")
    if runs % (multiple := run_multiple(levels, strength)):
        broken.append(
            f"by the divisibility rule the runs must be a multiple of {multiple:,}, so that any "
            f"{strength} factors can show each combination equally often"
        )
    if not broken and strength >= 2:
        for count, factors in Counter(levels).items():
            if factors >= 2 and factors > (most := _bose_bush_bound(count, runs)):
                return f"the Bose-Bush bound allows at most {most} factors of {count} levels"
    return ", and ".join(broken)


def _bose_bush_bound(levels: int, runs: int) -> int:
    """The most factors of this many levels at strength 2 (Bose and Bush, 1952)."""
    rao = (runs - 1) // (levels - 1)
    rest = (runs // levels**2 - 1) % (levels - 1)
    if rest == 0:
        return rao
    root = isqrt(1 + 4 * levels * (levels - 1 - rest))
    return rao - (root - (2 * levels - 2 * rest - 1)) // 2 - 1


def _symmetric_sums(values: Iterable[int], most: int) -> list[int]:
    """For j up to `most`, the sum of all products of j of the values."""
    sums = [1] + [0] * most
    for value in values:
        for size in range(most, 0, -1):
            sums[size] += sums[size - 1] * value
    return sums
