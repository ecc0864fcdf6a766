"""The seven actions, and what a controller knows when it picks one."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, Field, StrictFloat, StrictStr, field_validator

from harness_gym.runs.options import Count, Options, Whole
from harness_space.errors import UsageError, suggestion

ACTIONS = ("observe", "retrieve", "call-tool", "draft", "check", "revise", "submit")
"""The kinds of step, in the order of the env's action numbers."""
OBSERVE, RETRIEVE, CALL_TOOL, DRAFT, CHECK, REVISE, SUBMIT = ACTIONS
FEATURES = 10 + len(ACTIONS)
HAS_DRAFT, PASS_RATE = 1, 8
"""Places in the features."""

MAX_STEPS = 10
COST_BUDGET = 1.0
_NEEDS_A_DRAFT = np.array([action in (CHECK, REVISE, SUBMIT) for action in ACTIONS])
_MOST_CLAIMS = 8
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_LONG_WORD = re.compile(r"\w{4,}")

Share = Annotated[StrictFloat, Field(ge=0, le=1)]
Positive = Annotated[StrictFloat, Field(gt=0)]
Dollars = Annotated[StrictFloat, Field(ge=0)]


class State(Options):
    """An episode before its next action.

    `coverage` and the test counts are those of the last check, even if the draft has changed since,
    and `coverage` is None until there has been one.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    steps: Whole = 0
    last_action: str | None = None
    draft: StrictStr | None = None
    coverage: Share | None = None
    errors: Whole = 0
    cost: Dollars = 0.0
    facts: Whole = 0
    supported_share: Share = 0.0
    tests_passed: Whole = 0
    tests_failed: Whole = 0
    max_steps: Count = MAX_STEPS
    cost_budget: Positive = COST_BUDGET
    is_code: bool = False

    @field_validator("last_action")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        return None if name is None else known_action(name)

    def features(self) -> NDArray[np.float32]:
        horizon, tests = self.max_steps, self.tests_passed + self.tests_failed
        if self.is_code:
            own = [self.tests_passed / tests if tests else -1, min(self.tests_failed / 5, 1)]
        else:
            own = [min(self.facts / 10, 1), self.supported_share]
        numbers = [
            min(self.steps / horizon, 1),
            self.draft is not None,
            min(len(self.draft or "") / 500, 1),
            self.coverage or 0,
            0 if self.coverage is None else 1 - self.coverage,
            min(self.errors / horizon, 1),
            min(self.cost / self.cost_budget, 1),
            max(0, (horizon - self.steps) / horizon),
            *own,
        ]
        return np.array([*numbers, *(each == self.last_action for each in ACTIONS)], np.float32)

    def legal_actions(self) -> list[str]:
        mask = legal_mask(self.draft is not None)
        return [action for action, is_legal in zip(ACTIONS, mask, strict=True) if is_legal]


Chooser = Callable[[State, np.random.Generator], str]
"""Any controller: it names the next action."""


def legal_mask(has_draft: bool) -> NDArray[np.bool_]:
    return np.ones_like(_NEEDS_A_DRAFT) if has_draft else ~_NEEDS_A_DRAFT


def known_action(name: object) -> str:
    if name not in ACTIONS:
        raise UsageError(f"there is no action {name!r}. {suggestion(name, ACTIONS)}")
    return str(name)


def claims_in(text: str) -> list[str]:
    """Sentences of 20 to 250 characters that are no question, heading or fenced code."""
    prose = "\n".join(text.split("```")[::2])
    sentences = (sentence.strip() for sentence in _SENTENCE_END.split(prose))
    claims = [
        sentence
        for sentence in sentences
        if 20 <= len(sentence) <= 250
        and not sentence.startswith("#")
        and not sentence.endswith("?")
        and _LONG_WORD.search(sentence)
    ]
    return claims[:_MOST_CLAIMS]


def supported_share(claims: Sequence[str], facts: Iterable[str]) -> float:
    """A claim is supported when over a fifth of its long words occur in the facts."""
    if not claims:
        return 0.0
    known = _long_words("\n".join(facts))
    return sum(5 * len(own & known) > len(own) for own in map(_long_words, claims)) / len(claims)


def _long_words(text: str) -> set[str]:
    return set(_LONG_WORD.findall(text.casefold()))
