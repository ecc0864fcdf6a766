"""The demo's policies. They are scripts, not models: each is handed every task's solution.

Like a model, each sees only the observation and keeps nothing between turns.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from harness_space import ToolCall, ToolSpec, harness_set
from harness_space.calls import Message
from harness_space.dialogue import Observation
from harness_space.tools.interface import ToolInterface

Solutions = Mapping[str, Sequence[ToolCall]]
"""Each task's canonical calls, by its prompt."""
Named = tuple[str, dict[str, Any]]
"""A call's tool and arguments, under the names shown."""

_ANSWER = "The task is finished."
_PROGRESS = re.compile(r"I have made (\d+) of the")
_ASKS_FOR_A_SUMMARY = re.compile("summar|recap", re.IGNORECASE)
_STEM_CHARS = 5
_FILLER = frozenset(["the", "and", "for"])


class Script:
    """Makes the solution's calls in turn, and does what the harness's last message asks."""

    def __init__(self, solutions: Solutions, tools: Iterable[ToolSpec]) -> None:
        self._solutions = solutions
        self._specs = {spec.name: spec for spec in tools}

    def __call__(self, observation: Observation) -> Message | str:
        messages = observation["messages"]
        solution, done = self._solution(messages), _calls_made(messages)
        progress = f"I have made {done} of the {len(solution)} calls that this task needs."
        request = messages[-1]["content"] if messages[2:] and messages[-1]["role"] == "user" else ""
        if _ASKS_FOR_A_SUMMARY.search(request) and not _PROGRESS.search(request):
            return progress
        if done == len(solution):
            return _ANSWER
        return _message(progress, *self.named(solution[done], observation["tools"]), done)

    def _solution(self, messages: list[Message]) -> Sequence[ToolCall]:
        return next(
            calls for task, calls in self._solutions.items() if task in messages[1]["content"]
        )

    def named(self, call: ToolCall, tools: list[dict[str, Any]]) -> Named:
        raise NotImplementedError


class Reader(Script):
    """Takes the tool and the arguments whose descriptions best say what it wants."""

    def named(self, call: ToolCall, tools: list[dict[str, Any]]) -> Named:
        spec, shown = self._specs[call.tool], {t["function"]["name"]: t["function"] for t in tools}
        fitting = {
            name: tool
            for name, tool in shown.items()
            if len(tool["parameters"]["properties"]) == len(spec.arguments)
        }
        name = _best_described(spec.description, fitting)
        properties = shown[name]["parameters"]["properties"]
        return name, {
            _best_described(spec.arguments[argument]["description"], properties): value
            for argument, value in call.arguments.items()
        }


class NameMemoriser(Script):
    """Knows the three names that each tool has in the paper's training set, and no description."""

    def __init__(self, solutions: Solutions, tools: Iterable[ToolSpec]) -> None:
        super().__init__(solutions, tools)
        specs = tuple(self._specs.values())
        self._learnt = [ToolInterface(harness, specs, "") for harness in harness_set("train")]

    def named(self, call: ToolCall, tools: list[dict[str, Any]]) -> Named:
        offered = {tool["function"]["name"] for tool in tools}
        known = [each.encode(call.tool, call.arguments) for each in self._learnt]
        return next((each for each in known if each[0] in offered), known[0])


class Memoriser(Script):
    """Knows the base harness by heart: its tools' names, a whole history, and no interruptions."""

    def __call__(self, observation: Observation) -> Message | str:
        messages = observation["messages"]
        solution = self._solution(messages)
        done = sum(message["role"] == "tool" for message in messages)
        if done >= len(solution):
            return _ANSWER
        return _message("", solution[done].tool, solution[done].arguments, done)


def _calls_made(messages: list[Message]) -> int:
    """It numbers its calls, so the last one in view tells; failing that, its own summary does."""
    if ids := [message["tool_call_id"] for message in messages if message["role"] == "tool"]:
        return int(ids[-1].removeprefix("call_")) + 1
    said = _PROGRESS.findall("\n".join(message["content"] for message in messages[2:]))
    return int(said[-1]) if said else 0


def _best_described(wanted: str, candidates: Mapping[str, Mapping[str, Any]]) -> str:
    def likeness(name: str) -> tuple[int, int]:
        stems = _stems(candidates[name]["description"])
        return len(stems & _stems(wanted)), -len(stems)

    return max(candidates, key=likeness)


@lru_cache(maxsize=4096)
def _stems(text: str) -> frozenset[str]:
    words = re.findall("[a-z0-9_]{3,}", text.lower())
    return frozenset(word.removesuffix("s")[:_STEM_CHARS] for word in words) - _FILLER


def _message(text: str, name: str, arguments: Mapping[str, Any], number: int) -> Message:
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    return {"role": "assistant", "content": text, "tool_calls": [call]}
