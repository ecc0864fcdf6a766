"""One episode of one question."""

from collections.abc import Sequence
from html import unescape

from harness_gym.envs.core.family import Ending, Score
from harness_gym.envs.criteria import Check, Criterion
from harness_gym.envs.hotpotqa.metrics import CLOSED_ANSWERS, exact_match, f1, tokens
from harness_gym.envs.hotpotqa.tasks import SEARCH, Question
from harness_gym.envs.small.answers import stated_answer
from harness_gym.envs.small.words import best_matches
from harness_gym.envs.small.world import Refusal, SmallWorld, outcome
from harness_space import ToolCall, ToolResult

_SHORT = 20


class HotpotWorld(SmallWorld):
    def __init__(self, task: Question) -> None:
        super().__init__(task.briefing)
        self._task = task

    def score(self, ending: Ending) -> Score:
        answer, truth = stated_answer(ending.final_message), self._task.answer
        if not answer:
            return outcome(False, "no answer was given")
        overlap = f1(answer, truth)
        return outcome(exact_match(answer, truth), f"F1 {overlap:.2f}", overlap)

    def observe(self) -> list[str]:
        return [f"The passages are titled: {'; '.join(self._task.passages)}."]

    def _run(self, call: ToolCall) -> ToolResult:
        passages = self._task.passages
        if call.tool == SEARCH.name:
            found = best_matches(call.arguments["query"], list(passages.values()))[:3]
            return ToolResult("\n\n".join(found) or "No passage matches.")
        wanted = call.arguments["title"]
        # An exact match comes first, as two titles may differ only in case.
        for title in (wanted, *passages):
            if title in passages and _plain(title) == _plain(wanted):
                return ToolResult(passages[title])
        raise Refusal(f"No passage has that heading. They are: {'; '.join(passages)}.")

    def _documents(self, query: str) -> list[str]:
        return list(self._task.passages.values())

    def _check(self, answer: str, rehearsed: Sequence[tuple[ToolCall, ToolResult]]) -> Check:
        length = len(tokens(stated_answer(answer)))
        grounded = length > 0 and not self._is_unsupported(answer)
        return Check(
            (
                Criterion("short", f"The answer has 1 to {_SHORT} words.", 0 < length <= _SHORT),
                Criterion("read", "At least two passages have been read.", len(self._read()) > 1),
                Criterion("grounded", "The answer is yes, no, or from a passage read.", grounded),
            )
        )

    def _is_unsupported(self, answer: str) -> bool:
        span = tokens(stated_answer(answer))
        if not span or span in CLOSED_ANSWERS:
            return False
        # Punctuation is dropped without a gap, so a span may start or end inside a token.
        return not any(" ".join(span) in " ".join(tokens(passage)) for passage in self._read())

    def _read(self) -> list[str]:
        shown = "\n".join([*self.retrieved, *(result.output for _, result in self.log)])
        return [passage for passage in self._task.passages.values() if passage in shown]


def _plain(title: str) -> str:
    return unescape(title).strip().casefold()
