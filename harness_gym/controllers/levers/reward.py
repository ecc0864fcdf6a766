"""The six terms of the reward, and their weights."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import ConfigDict, Field, StrictFloat

from harness_gym.runs import Options
from harness_space.errors import UsageError, suggestion

_Weight = Annotated[StrictFloat, Field(ge=0, le=1_000_000)]


class Weights(Options):
    """The last three are subtracted. `tokens` and `latency_ms` are weighed by the thousand."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    success: _Weight = 1.0
    verifier_score: _Weight = 0.5
    compliance: _Weight = 0.2
    unsupported_claims: _Weight = 0.3
    tokens: _Weight = 0.05
    latency_ms: _Weight = 0.01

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


TERMS = tuple(Weights.model_fields)
