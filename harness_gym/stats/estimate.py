"""A number with its uncertainty, and the scale that bounds it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from math import erfc, inf, sqrt
from statistics import NormalDist
from sys import float_info

ALPHA = 0.05
Z = NormalDist().inv_cdf(1 - ALPHA / 2)
# Rounding error must not pass for an effect when a deterministic policy leaves no other noise.
_DIGITS = 10


@dataclass(frozen=True, slots=True)
class Estimate:
    """`low` and `high` bound a 95% interval, and `p` tests for zero, two-sided.

    All three are None where there is too little to tell, as with a single task.
    """

    estimate: float
    low: float | None = None
    high: float | None = None
    p: float | None = None

    def to_dict(self) -> dict[str, float | None]:
        return asdict(self)

    def __str__(self) -> str:
        interval = "" if self.low is None else f" [{self.low:z.2f}, {self.high:z.2f}]"
        return f"{self.estimate:z.2f}{interval}"


@dataclass(frozen=True)
class Scale:
    """On few tasks a t interval runs past the scale. Cutting it there loses no coverage."""

    low: float = -inf
    high: float = inf

    @classmethod
    def of(cls, scores: Iterable[float | None]) -> "Scale":
        """From 0 to 1, unless a score is outside that, in which case the ends are unknown."""
        return cls(0.0, 1.0) if all(0 <= s <= 1 for s in scores if s is not None) else cls()

    @property
    def is_known(self) -> bool:
        return self.high < inf

    @property
    def of_differences(self) -> "Scale":
        return Scale(self.low - self.high, self.high - self.low)

    def bounded(self, found: Estimate) -> Estimate:
        if found.low is None or found.high is None:
            return found
        # A regression on a lopsided design can put the estimate itself off the scale.
        low = max(found.low, min(self.low, found.estimate))
        return replace(found, low=low, high=min(found.high, max(self.high, found.estimate)))


def t_estimate(value: float, error: float, freedom: float) -> Estimate:
    """From a standard error and its degrees of freedom, by Student's t."""
    from scipy.special import stdtr, stdtrit

    value, error = _tidy(value), _tidy(error)
    if freedom <= 0:
        return Estimate(value)
    if error == 0:
        return allow_for_unseen(Estimate(value, value, value, 0), freedom + 1, abs(value) or 1)
    margin = error * stdtrit(freedom, 1 - ALPHA / 2)
    p = float(2 * stdtr(freedom, -abs(value) / error))
    return Estimate(value, _tidy(value - margin), _tidy(value + margin), max(p, float_info.min))


def unseen_share(count: float) -> float:
    """Wilson's upper bound on the share of a kind that did not turn up in `count` draws."""
    # Under five draws it covers too seldom, and the exact one-sided bound takes its place.
    return Z**2 / (count + Z**2) if count >= 5 else 1 - float(ALPHA ** (1 / count))


def allow_for_unseen(change: Estimate, count: float, reach: float) -> Estimate:
    """Makes a change no surer than `count` pairs can be, of which each may move by `reach`.

    A few pairs often agree by chance, and then show no noise. So the interval allows for an unseen
    share that goes the other way, and `p` is never below what a sign test could give.
    """
    if change.low is None or change.high is None or change.p is None:
        return change
    value = change.estimate
    margin = unseen_share(count) * (reach + abs(value))
    # The level at which that margin just reaches zero.
    at_zero = erfc(sqrt(count * abs(value) / reach / 2))
    p = min(1.0, max(change.p, at_zero, 2 ** (1 - count), float_info.min))
    low, high = min(change.low, value - margin), max(change.high, value + margin)
    return Estimate(value, _tidy(low), _tidy(high), p)


def _tidy(number: float) -> float:
    # Adding zero turns -0.0 into 0.0.
    return round(float(number), _DIGITS) + 0.0
