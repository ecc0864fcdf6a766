"""The six terms of the reward, and their weights."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from harness_gym.controllers.arguments import within
from harness_space.errors import UsageError, suggestion

_HEAVIEST = 1_000_000


@dataclass(frozen=True, slots=True)
class Weights:
    """The last three are subtracted. `tokens` and `latency_ms` are weighed by the thousand."""

    success: float = 1.0
    verifier_score: float = 0.5
    compliance: float = 0.2
    unsupported_claims: float = 0.3
    tokens: float = 0.05
    latency_ms: float = 0.01

    def __post_init__(self) -> None:
        for term in TERMS:
            weight = within(f"the weight of {term}", getattr(self, term), 0, _HEAVIEST)
            object.__setattr__(self, term, weight)

    @classmethod
    def of(cls, given: "Weights | Mapping[str, float] | None") -> "Weights":
        if isinstance(given, Weights):
            return given
        if not isinstance(given, Mapping | None):
            raise UsageError(f"weights must map terms to numbers, not be {given!r}")
        for term in given or {}:
            if term not in TERMS:
                raise UsageError(f"the reward has no term {term!r}. {suggestion(term, TERMS)}")
        return cls(**(given or {}))

    @property
    def best(self) -> float:
        return self.success + self.verifier_score + self.compliance

    def reward(self, terms: Mapping[str, float]) -> float:
        return (
            self.success * terms["success"]
            + self.verifier_score * terms["verifier_score"]
            + self.compliance * terms["compliance"]
            - self.unsupported_claims * terms["unsupported_claims"]
            - self.tokens * terms["tokens"] / 1000
            - self.latency_ms * terms["latency_ms"] / 1000
        )


TERMS = tuple(each.name for each in fields(Weights))
