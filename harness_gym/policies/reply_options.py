"""Honours what an agent asks of a reply, where we sample its tokens and no server does."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from harness_gym.policies.tokens import TokenTrail
from harness_space.dialogue import Observation
from harness_space.errors import UsageError


def for_sampling(observation: Observation) -> Observation:
    """Raises `UsageError` for a `response_format`, since nothing here holds tokens to a grammar."""
    if "response_format" in observation:
        raise UsageError(
            "the agent asks for a response_format, which a model in this process or in a trainer "
            "cannot be held to. Have the agent take its output through a tool or as text, or "
            "serve the model and pass --base-url"
        )
    tools = [] if observation.get("tool_choice") == "none" else observation.get("tools") or []
    return {**observation, "tools": list(map(_whole, tools))}


def call_opening(trail: TokenTrail, observation: Observation) -> list[int]:
    """The tokens that all the calls that `tool_choice` allows begin with, if it asks for a call."""
    choice = observation.get("tool_choice", "none")
    if choice == "none":
        return []
    tools = observation["tools"] if choice == "required" else [choice]
    names = [tool["function"]["name"] for tool in tools]
    calls = [
        {"id": "call00001", "type": "function", "function": {"name": name, "arguments": arguments}}
        for name in {min(names), max(names)}
        for arguments in ("{}", '{"a": "b"}')
    ]
    written = [trail.reply_ids({"role": "assistant", "tool_calls": [call]}) for call in calls]
    if written[0] == written[1]:
        raise UsageError(
            "the agent asks for a tool call, but the chat template does not show how one is "
            "written; pass --chat-template with one that does"
        )
    shared = takewhile(lambda ids: len(set(ids)) == 1, zip(*written, strict=False))
    return [ids[0] for ids in shared]


def before_stop(
    tokenizer: Any, ids: list[int], stops: Sequence[str]
) -> tuple[list[int], list[int]] | None:
    """The ids up to the end of the first stop sequence, and those of the text before it."""

    def text_before(length: int) -> str | None:
        text: str = tokenizer.decode(
            ids[:length], skip_special_tokens=False, clean_up_tokenization_spaces=False
        )
        starts = [text.index(stop) for stop in stops if stop in text]
        return text[: min(starts)] if starts else None

    if not stops or text_before(len(ids)) is None:
        return None
    length = bisect_left(range(len(ids)), True, key=lambda n: text_before(n) is not None)
    return ids[:length], list(tokenizer.encode(text_before(length), add_special_tokens=False))


def _whole(tool: dict[str, Any]) -> dict[str, Any]:
    """An agent may leave out what chat templates read."""
    function = tool["function"]
    if function.get("description") is not None and "parameters" in function:
        return tool
    schema = function.get("parameters", {"type": "object", "properties": {}})
    description = function.get("description") or ""
    return {**tool, "function": {**function, "description": description, "parameters": schema}}
