"""What every protocol provides."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from harness_space.calls import Message
from harness_space.dialogue import Observation

Json = dict[str, Any]


@dataclass(frozen=True)
class Answer:
    """`message` has text for its content. `is_cut` says that it ran out of tokens."""

    id: str
    message: Message
    is_cut: bool
    prompt_tokens: int
    completion_tokens: int


class Dialect(Protocol):
    def read(self, body: Json) -> Observation:
        """Raises `ValueError` for a request that is not valid."""

    def whole(self, answer: Answer) -> Json: ...

    def stream(self, answer: Answer) -> Iterator[str]:
        """Server-sent events, each without the blank line that ends it."""

    def refusal(self, message: str) -> Json: ...

    def overflow(self) -> Json:
        """The refusal on which programs compact their history."""


def function_call(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def function_tool(name: str, description: str | None, parameters: Json | None) -> Json:
    schema = parameters or {"type": "object", "properties": {}}
    function = {"name": name, "description": description or "", "parameters": schema}
    return {"type": "function", "function": function}


def content_of(parts: list[Json]) -> str | list[Json]:
    """Text alone becomes a string, since programs switch between the two forms within a run."""
    if all(part["type"] == "text" for part in parts):
        return "\n".join(part["text"] for part in parts)
    return parts


def with_plain_roles(messages: list[Message]) -> list[Message]:
    """Many chat templates take one system message, at the start, and refuse any other."""
    plain: list[Message] = []
    for message in messages:
        if message["role"] not in ("system", "developer"):
            plain.append(message)
        elif not plain:
            plain.append({**message, "role": "system"})
        else:
            plain.append({**message, "role": "user"})
    return plain
