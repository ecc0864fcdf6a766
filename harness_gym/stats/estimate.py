"""A number with its uncertainty, and the scale that bounds it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from math import inf

ALPHA = 0.05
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
        return Estimate(value, value, value, float(value == 0))
    margin = error * stdtrit(freedom, 1 - ALPHA / 2)
    p = float(2 * stdtr(freedom, -abs(value) / error))
    return Estimate(value, _tidy(value - margin), _tidy(value + margin), p)


def _tidy(number: float) -> float:
    # Adding zero turns -0.0 into 0.0.
    return round(float(number), _DIGITS) + 0.0
