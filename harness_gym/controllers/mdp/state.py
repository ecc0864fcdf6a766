"""The seven actions, and what a controller knows when it picks one."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from harness_gym.controllers.arguments import positive, within
from harness_space.errors import UsageError, suggestion, whole_number

ACTIONS = ("observe", "retrieve", "call-tool", "draft", "check", "revise", "submit")
"""The kinds of step, in the order of the env's action numbers."""
OBSERVE, RETRIEVE, CALL_TOOL, DRAFT, CHECK, REVISE, SUBMIT = ACTIONS
FEATURES = 10 + len(ACTIONS)
HAS_DRAFT, PASS_RATE = 1, 8
"""Places in the features."""

MAX_STEPS = 10
COST_BUDGET = 1.0
_NEEDS_A_DRAFT = np.array([action in (CHECK, REVISE, SUBMIT) for action in ACTIONS])


@dataclass(frozen=True, kw_only=True)
class State:
    """An episode before its next action.

    `coverage` and the test counts are those of the last check, even if the draft has changed since,
    and `coverage` is None until there has been one.
    """

    steps: int = 0
    last_action: str | None = None
    draft: str | None = None
    coverage: float | None = None
    errors: int = 0
    cost: float = 0.0
    facts: int = 0
    supported_share: float = 0.0
    tests_passed: int = 0
    tests_failed: int = 0
    max_steps: int = MAX_STEPS
    cost_budget: float = COST_BUDGET
    is_code: bool = False

    def __post_init__(self) -> None:
        for name in ("steps", "errors", "facts", "tests_passed", "tests_failed"):
            whole_number(name, getattr(self, name), 0)
        whole_number("max_steps", self.max_steps, 1)
        positive("cost_budget", self.cost_budget)
        within("cost", self.cost, 0, math.inf)
        within("supported_share", self.supported_share, 0, 1)
        if self.coverage is not None:
            within("coverage", self.coverage, 0, 1)
        if self.last_action is not None:
            known_action(self.last_action)
        if not isinstance(self.draft, str | None):
            raise UsageError(f"draft must be text, or None if there is none, not {self.draft!r}")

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
