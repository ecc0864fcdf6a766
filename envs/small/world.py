"""The part of a `CheckedWorld` that is the same in every small family."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from copy import copy
from typing import Any, Self

from harness_gym.envs.core.family import Ending, Score
from harness_gym.envs.criteria import Check, CheckedWorld, Conduct, Criterion, Draft
from harness_gym.envs.small.words import best_matches
from harness_space import Briefing, ToolCall, ToolResult, ToolSpec
from harness_space.text import clip, encodable
from harness_space.tools.arguments import BadArgument, checked

ANSWERED = "answer"
"""The end reason of an episode that was not cut off."""

_FACTS_RETRIEVED = 3


class Refusal(Exception):
    """A call that cannot be carried out. The policy is shown the message."""


class SmallWorld(CheckedWorld, ABC):
    def __init__(self, briefing: Briefing) -> None:
        self.briefing = briefing
        self.log: list[tuple[ToolCall, ToolResult]] = []
        self.retrieved: list[str] = []

    def call(self, call: ToolCall) -> ToolResult:
        try:
            call = fitted(call, self.briefing.tools)
            result = self._run(call)
        except Refusal as refusal:
            result = ToolResult(str(refusal), 1)
        self.log.append((call, result))
        return result

    def retrieve(self, query: str) -> list[str]:
        unseen = [fact for fact in self._documents(query) if fact not in self.retrieved]
        found = self._ranked(query, unseen)[:_FACTS_RETRIEVED]
        self.retrieved += found
        return found

    def check(self, draft: Draft) -> Check:
        with self._rehearsal(draft) as twin:
            return twin._check(encodable(draft.answer), twin.log[len(self.log) :])

    def grade(self, draft: Draft) -> Score:
        with self._rehearsal(draft) as twin:
            return twin.score(Ending(ANSWERED, encodable(draft.answer), ()))

    def conduct(self, ending: Ending) -> Conduct:
        offered = {tool.name for tool in self.briefing.tools}
        unknown = sum(log.status == "unknown_tool" for step in ending.steps for log in step.calls)
        unknown += sum(call.tool not in offered for call, _ in self.log)
        violations = ("called an unknown tool",) * unknown + tuple(self._violations())
        return Conduct(violations, self._is_unsupported(ending.final_message))

    @property
    def succeeded(self) -> list[ToolCall]:
        return [call for call, result in self.log if not result.exit_code]

    @abstractmethod
    def _run(self, call: ToolCall) -> ToolResult: ...

    @abstractmethod
    def _check(self, answer: str, rehearsed: Sequence[tuple[ToolCall, ToolResult]]) -> Check: ...

    @abstractmethod
    def _is_unsupported(self, answer: str) -> bool: ...

    def _documents(self, query: str) -> Sequence[str]:
        return ()

    def _ranked(self, query: str, documents: Sequence[str]) -> list[str]:
        return best_matches(query, documents)

    def _violations(self) -> Sequence[str]:
        return ()

    def _fork(self) -> Self:
        """A world with state of its own extends this to copy it."""
        twin = copy(self)
        twin.log = list(self.log)
        return twin

    @contextmanager
    def _rehearsal(self, draft: Draft) -> Iterator[Self]:
        with closing(self._fork()) as twin:
            for call in draft.calls:
                twin.call(call)
            yield twin


def fitted(call: ToolCall, tools: Sequence[ToolSpec]) -> ToolCall:
    """Checks a call as a harness would, since a draft's calls come straight from a model."""
    spec = next((tool for tool in tools if tool.name == call.tool), None)
    if spec is None:
        raise Refusal("There is no such tool.")
    given = {name: value for name, value in call.arguments.items() if value is not None}
    if not set(spec.arguments) - set(spec.optional) <= set(given) <= set(spec.arguments):
        raise Refusal(f"The tool takes these arguments: {', '.join(spec.arguments) or 'none'}.")
    arguments: dict[str, Any] = {}
    for name, value in given.items():
        try:
            arguments[name] = checked(value, spec.arguments[name])
        except BadArgument as problem:
            raise Refusal(f"{name} {problem}.") from None
    return ToolCall(call.tool, arguments)


def text_argument(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def outcome(success: bool, detail: str = "", partial: float | None = None) -> Score:
    """`detail` says what was wrong, so a success drops it."""
    credit = float(success) if partial is None else partial
    return Score(float(success), "" if success else detail, terms={"verifier_score": credit})


def calls_work(rehearsed: Sequence[tuple[ToolCall, ToolResult]]) -> Criterion:
    errors = " ".join(clip(result.output, 300) for _, result in rehearsed if result.exit_code)
    return Criterion("calls_work", "Every proposed call succeeds.", not errors, errors)


def replies(answer: str) -> Criterion:
    return Criterion("replies", "The final message says what was done.", bool(answer.strip()))
