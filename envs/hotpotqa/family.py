"""The HotpotQA family, its world, and HotpotQA's exact match and F1."""

import string
from collections import Counter
from collections.abc import Sequence
from html import unescape
from re import sub

from harness_gym.envs.core.family import Ending, Runtime, Score
from harness_gym.envs.criteria import Check, Criterion
from harness_gym.envs.hotpotqa.dataset import DATASET, FILE, SEARCH, Question
from harness_gym.envs.small.answers import stated_answer
from harness_gym.envs.small.family import Selection, SmallFamily, Tasks, locate
from harness_gym.envs.small.words import best_matches
from harness_gym.envs.small.world import Refusal, SmallWorld, outcome
from harness_gym.storage.json_files import read_rows
from harness_space import ToolCall, ToolResult

CLOSED_ANSWERS = (["yes"], ["no"], ["noanswer"])
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def tokens(text: str) -> list[str]:
    return sub(r"\b(?:a|an|the)\b", " ", text.lower().translate(_NO_PUNCTUATION)).split()


def exact_match(answer: str, truth: str) -> bool:
    if not tokens(truth):
        # "The The" would otherwise equal every answer that is only articles and punctuation.
        return answer.lower().split() == truth.lower().split()
    return tokens(answer) == tokens(truth)


def f1(answer: str, truth: str) -> float:
    given, wanted = tokens(answer), tokens(truth)
    if not wanted:
        return float(exact_match(answer, truth))
    if given != wanted and (given in CLOSED_ANSWERS or wanted in CLOSED_ANSWERS):
        return 0.0
    shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted)) if shared else 0.0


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


class HotpotQA(SmallFamily[Question]):
    """`tasks` is `hotpotqa` or a file in its format, with `:train` or `:test` for a split."""

    domain = DATASET.name
    subtypes = ("bridge", "comparison")

    def __init__(self, tasks: Tasks = None, runtime: Runtime | None = None) -> None:
        selection = Selection.of(tasks, self.domain)
        super().__init__(selection, read_rows(locate(selection.path, DATASET, FILE), Question))

    def open(self, task_id: str, seed: int) -> HotpotWorld:
        return HotpotWorld(self.task(task_id))

    def _resources(self, task: Question) -> int:
        return len(task.context)
