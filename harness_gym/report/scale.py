"""Keeps intervals among the values that a figure can take."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import inf

from harness_gym.stats import Estimate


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
