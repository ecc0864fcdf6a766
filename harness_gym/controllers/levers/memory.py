"""Past episodes, as examples for a prompt."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from harness_gym.envs.small.words import words
from harness_gym.rollouts import EpisodeRecord, StepRecord
from harness_space import UsageError
from harness_space.text import clip

_WON, _LOST = 2, 1
_TEXT_CHARS, _RESULT_CHARS, _WORK_CHARS = 1500, 400, 3000


@dataclass(frozen=True, slots=True)
class Example:
    task: str
    request: str
    work: str
    won: bool

    @classmethod
    def of(cls, record: EpisodeRecord) -> "Example":
        return cls(
            record.task, record.evidence["request"], record.evidence["work"], record.score == 1
        )

    def __str__(self) -> str:
        heading = "An earlier task, solved" if self.won else "An earlier task, failed; do better"
        return f"[{heading}]\n{clip(self.request, _TEXT_CHARS)}\n{self.work}"


def checked_examples(given: object) -> list[Example]:
    examples: list[Any] = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(each, Example) for each in examples):
        raise UsageError("demonstrations must be those of a controller: pass its `.demonstrations`")
    return examples


class Memory:
    """The latest win and the latest loss of each training task."""

    def __init__(self, examples: Iterable[Example] = ()) -> None:
        self._examples = {(each.task, each.won): each for each in examples}

    @property
    def examples(self) -> list[Example]:
        return list(self._examples.values())

    def add(self, record: EpisodeRecord) -> None:
        if record.score is not None and record.evidence.get("split") == "train":
            example = Example.of(record)
            self._examples[example.task, example.won] = example

    def recall(self, memory_policy: str, task: str, request: str) -> list[Example]:
        if memory_policy == "none":
            return []

        def overlap(example: Example) -> float:
            ours, theirs = _words(request), _words(example.request)
            return len(ours & theirs) / max(1, len(ours | theirs))

        others = (each for each in self.examples if each.task != task and each.request != request)
        ranked = sorted(others, key=lambda each: (-overlap(each), each.task))
        lost = _LOST if memory_policy == "successes_and_failures" else 0
        return [e for e in ranked if e.won][:_WON] + [e for e in ranked if not e.won][:lost]


def describe_work(steps: Iterable[StepRecord], answer: str) -> str:
    lines = [
        f"Called {call.tool} with {json.dumps(call.arguments, ensure_ascii=False)}\n"
        f"Result: {clip(call.output, _RESULT_CHARS)}"
        for step in steps
        for call in step.calls
        if call.tool
    ]
    ending = f"Final message: {clip(answer, _TEXT_CHARS)}" if answer else "No final message."
    return "\n".join(filter(None, [clip("\n".join(lines), _WORK_CHARS), ending]))


@lru_cache(maxsize=8192)
def _words(text: str) -> frozenset[str]:
    return frozenset(words(text))
