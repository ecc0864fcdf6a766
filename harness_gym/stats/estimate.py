"""A number with its uncertainty."""

from dataclasses import asdict, dataclass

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
