"""What every protocol provides."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from harness_space.calls import Message
from harness_space.dialogue import Observation

Json = dict[str, Any]

MODEL = "policy"


class NotServed(ValueError):
    """A provider would take the request, so refusing it is our failing, and not the model's."""


@dataclass(frozen=True)
class Answer:
    """`message` has text for its content. `is_cut` says that it ran out of tokens."""

    id: str
    message: Message
    is_cut: bool
    prompt_tokens: int
    completion_tokens: int


class Dialect(Protocol):
    """`body` is always the request, as the agent sent it."""

    def read(self, body: Json) -> Observation:
        """Raises `ValueError` for a request that is not valid, or that we cannot honour."""

    def whole(self, answer: Answer, body: Json) -> Json: ...

    def stream(self, answer: Answer, body: Json) -> Iterator[str]:
        """Server-sent events, each without the blank line that ends it."""

    def refusal(self, message: str) -> Json: ...

    def overflow(self) -> Json:
        """The refusal on which programs compact their history."""


class OpenAIErrors:
    def refusal(self, message: str, code: str | None = None) -> Json:
        return {"error": {"message": message, "type": "invalid_request_error", "code": code}}

    def overflow(self) -> Json:
        message = "This model's maximum context length is exceeded."
        return self.refusal(message, "context_length_exceeded")


def observation_of(
    messages: list[Message],
    tools: list[Json],
    *,
    choice: str | None,
    forced_tool: str | None,
    is_parallel: bool | None,
    response_format: Json | None,
    stop: list[str] | None = None,
) -> Observation:
    """With only those options that differ from a server's defaults."""
    for function in (tool["function"] for tool in tools):
        schema = function.get("parameters", {})
        if not isinstance(schema, dict) or not isinstance(schema.get("properties") or {}, dict):
            raise ValueError(f"the parameters of {function['name']!r} are not an object's schema")
    observation: Observation = {"messages": messages, "tools": tools}
    if forced_tool is not None:
        if all(tool["function"]["name"] != forced_tool for tool in tools):
            raise ValueError(f"tool_choice names {forced_tool!r}, which is no tool of the agent's")
        observation["tool_choice"] = {"type": "function", "function": {"name": forced_tool}}
    elif choice == "required" and not tools:
        raise NotServed("tool_choice asks for a call, but the agent offers no tool of its own")
    elif tools and choice in ("none", "required"):
        observation["tool_choice"] = choice
    if tools and is_parallel is False:
        observation["parallel_tool_calls"] = False
    if response_format and response_format.get("type") != "text":
        observation["response_format"] = response_format
    if stop := [text for text in stop or () if text]:
        observation["stop"] = stop
    return observation


def function_call(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def function_tool(
    name: str, description: str | None, parameters: Json | None, is_strict: bool | None = None
) -> Json:
    schema = parameters or {"type": "object", "properties": {}}
    function: Json = {"name": name, "description": description or "", "parameters": schema}
    return {"type": "function", "function": {**function, "strict": True} if is_strict else function}


def arguments_of(call: Json) -> Json:
    """For protocols that hold them as an object, which a model's text need not be."""
    text = call["function"]["arguments"]
    try:
        arguments = json.loads(text)
        json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        arguments = None
    return arguments if isinstance(arguments, dict) else {"unparsed": text}


def content_of(parts: list[Json]) -> str | list[Json]:
    """Text alone becomes a string, since programs switch between the two forms within a run."""
    if all(part["type"] == "text" for part in parts):
        return "\n".join(part["text"] for part in parts)
    return parts


def event(kind: str, **fields: object) -> str:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}"
