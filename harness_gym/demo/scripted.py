"""The demo's policies. They are scripts, not models: both are handed each task's solution.

Like a model, each sees only the observation and keeps nothing between turns.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from harness_gym.envs.clawgym.tools import TOOLS
from harness_space import ToolCall
from harness_space.calls import Message
from harness_space.dialogue import Observation

Solutions = Mapping[str, Sequence[ToolCall]]
"""Each task's canonical calls, by its prompt."""

_SPECS = {spec.name: spec for spec in TOOLS}
_ANSWER = "The task is finished."


class Reader:
    """Finds each tool by its description, and does what the harness's last message asks."""

    def __init__(self, solutions: Solutions) -> None:
        self._solutions = solutions

    def __call__(self, observation: Observation) -> Message | str:
        messages = observation["messages"]
        solution = self._solutions[messages[1]["content"]]
        # It numbers its calls, so the last one in view tells it where it is.
        ids = [message["tool_call_id"] for message in messages if message["role"] == "tool"]
        done = int(ids[-1].removeprefix("call_")) + 1 if ids else 0
        progress = f"I have made {done} of the {len(solution)} calls that this task needs."
        request = messages[-1]["content"] if messages[-1]["role"] == "user" else ""
        if "summary" in request:
            return progress
        if done == len(solution):
            return _ANSWER
        name, arguments = _by_description(solution[done], observation["tools"])
        return _message(progress if request else "", name, arguments, done)


class Memoriser:
    """Knows the base harness by heart: its tools' names, a whole history, and no interruptions."""

    def __init__(self, solutions: Solutions) -> None:
        self._solutions = solutions

    def __call__(self, observation: Observation) -> Message | str:
        messages = observation["messages"]
        solution = self._solutions[messages[1]["content"]]
        done = sum(message["role"] == "tool" for message in messages)
        if done >= len(solution):
            return _ANSWER
        return _message("", solution[done].tool, solution[done].arguments, done)


def _by_description(call: ToolCall, tools: list[dict[str, Any]]) -> tuple[str, dict[str, Any]]:
    spec = _SPECS[call.tool]
    shown = next(t["function"] for t in tools if t["function"]["description"] == spec.description)
    names = {
        schema["description"]: name for name, schema in shown["parameters"]["properties"].items()
    }
    return shown["name"], {
        names[spec.arguments[name]["description"]]: value for name, value in call.arguments.items()
    }


def _message(text: str, name: str, arguments: Mapping[str, Any], number: int) -> Message:
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    return {"role": "assistant", "content": text, "tool_calls": [call]}
