"""The controllers that learn nothing: Base, Forced CHECK, and Base with exploration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness_gym.controllers.mdp.state import (
    CHECK,
    DRAFT,
    OBSERVE,
    RETRIEVE,
    REVISE,
    SUBMIT,
    Chooser,
    State,
    known_action,
)
from harness_space import UsageError

EPSILON = 0.25
_KNOWLEDGE_WORK = {None: OBSERVE, OBSERVE: DRAFT, DRAFT: CHECK, CHECK: SUBMIT}


@dataclass(frozen=True)
class Steps:
    """A script that goes by the number of the step."""

    actions: tuple[str, ...]

    def __call__(self, state: State, generator: np.random.Generator) -> str:
        return _or_wrap_up(dict(enumerate(self.actions)).get(state.steps), state)


def knowledge_work(state: State, generator: np.random.Generator) -> str:
    return _or_wrap_up(_KNOWLEDGE_WORK.get(state.last_action), state)


def coding(state: State, generator: np.random.Generator) -> str:
    if state.last_action == REVISE:
        return _or_wrap_up(CHECK, state)
    if state.last_action == CHECK and state.tests_failed:
        return REVISE
    return knowledge_work(state, generator)


_BY_DOMAIN: dict[str, Chooser] = {
    "crm": Steps((OBSERVE, RETRIEVE, DRAFT, CHECK, SUBMIT)),
    "hotpotqa": Steps((RETRIEVE, RETRIEVE, DRAFT, CHECK, SUBMIT)),
}


def base_script(domain: str, is_code: bool, own: Sequence[str] | None = None) -> Chooser:
    if own is not None:
        return Steps(tuple(own))
    return coding if is_code else _BY_DOMAIN.get(domain, knowledge_work)


def read_script(given: str | Sequence[str]) -> list[str]:
    """A user's own Base: a list of actions, or their names joined by commas."""
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
    actions = [known_action(name) for name in names]
    before = actions[: actions.index(DRAFT)] if DRAFT in actions else [SUBMIT]
    if {CHECK, REVISE, SUBMIT} & set(before):
        raise UsageError("a base script must draft, and do so before any check, revise or submit")
    if SUBMIT in actions[:-1]:
        raise UsageError("submit ends the episode, so it must come last in a base script")
    return actions


class ForcedCheck:
    """Base, with a check before it submits an unchecked draft, if a step remains.

    It remembers what it has checked, so each episode needs its own.
    """

    def __init__(self, base: Chooser) -> None:
        self._base = base
        self._is_checked = False

    def __call__(self, state: State, generator: np.random.Generator) -> str:
        if state.last_action in (DRAFT, REVISE, CHECK):
            self._is_checked = state.last_action == CHECK
        action = self._base(state, generator)
        has_room = state.steps < state.max_steps - 1
        return CHECK if action == SUBMIT and not self._is_checked and has_room else action


@dataclass(frozen=True)
class Exploring:
    base: Chooser
    epsilon: float = EPSILON

    def __call__(self, state: State, generator: np.random.Generator) -> str:
        if generator.random() < self.epsilon:
            return str(generator.choice(state.legal_actions()))
        return self.base(state, generator)


def _or_wrap_up(action: str | None, state: State) -> str:
    legal = state.legal_actions()
    return next(each for each in (action, SUBMIT, *legal) if each is not None and each in legal)
