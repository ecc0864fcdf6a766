"""OpenAI's Responses, read into our chat form."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Literal

from pydantic import BaseModel, TypeAdapter

from harness_gym.envs.agents.dialects.dialect import (
    Answer,
    Json,
    NotServed,
    OpenAIErrors,
    content_of,
    function_call,
    observation_of,
)
from harness_gym.envs.agents.dialects.response_output import response_events, response_of
from harness_gym.envs.agents.dialects.response_tools import Tool, flat_name, flat_tools
from harness_space.calls import Message
from harness_space.dialogue import Observation
from harness_space.roles import with_plain_roles

_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
# Each names something that only OpenAI's servers hold or do.
_NOT_SERVED = ("conversation", "prompt", "background")


class _Part(BaseModel):
    type: str
    text: str | None = None
    image_url: str | None = None


class _Item(BaseModel):
    type: str | None = None
    id: str | None = None
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: str | list[_Part] | None = None
    summary: list[_Part] | None = None
    call_id: str | None = None
    namespace: str | None = None
    name: str | None = None
    arguments: str | Json = "{}"
    input: str = ""
    output: str | list[_Part] | None = None


class _Choice(BaseModel):
    type: Literal["function", "custom"]
    name: str
    namespace: str | None = None


class _Text(BaseModel):
    format: Json | None = None


class _Request(BaseModel):
    instructions: str | None = None
    input: str | list[_Item] = []
    previous_response_id: str | None = None
    tools: list[Tool] | None = None
    tool_choice: Literal["auto", "none", "required"] | _Choice | None = None
    parallel_tool_calls: bool | None = None
    text: _Text | None = None
    store: bool | None = None


_ITEMS = TypeAdapter(list[_Item])


class Responses(OpenAIErrors):
    def __init__(self) -> None:
        self._histories: dict[str, list[_Item]] = {}
        self._items: dict[str | None, _Item] = {}

    def read(self, body: Json) -> Observation:
        request = _Request.model_validate(body)
        for field in filter(body.get, _NOT_SERVED):
            raise NotServed(f"`{field}` is not served; send the input, or previous_response_id")
        messages = _messages(self._history(request))
        if request.instructions:
            messages.insert(0, {"role": "system", "content": request.instructions})
        if not messages:
            raise ValueError("the request has no input")
        choice = request.tool_choice
        forced = flat_name(choice.namespace, choice.name) if isinstance(choice, _Choice) else None
        return observation_of(
            with_plain_roles(messages),
            [tool.function for tool in flat_tools(request.tools).values()],
            choice=choice if isinstance(choice, str) else None,
            forced_tool=forced,
            is_parallel=request.parallel_tool_calls,
            response_format=_chat_format(request.text.format if request.text else None),
        )

    def whole(self, answer: Answer, body: Json) -> Json:
        request = _Request.model_validate(body)
        response = response_of(answer, flat_tools(request.tools), body)
        if request.store is not False:
            output = _ITEMS.validate_python(response["output"])
            self._items |= {item.id: item for item in output}
            self._histories[response["id"]] = self._history(request) + output
        return response

    def stream(self, answer: Answer, body: Json) -> Iterator[str]:
        return response_events(self.whole(answer, body))

    def _history(self, request: _Request) -> list[_Item]:
        """As with OpenAI, an earlier response's instructions are not carried over."""
        previous, given = request.previous_response_id, request.input
        items = [_Item(role="user", content=given)] if isinstance(given, str) else given
        try:
            before = self._histories[previous] if previous else []
            return before + [self._items[i.id] if _is_reference(i) else i for i in items]
        except KeyError as error:
            raise ValueError(f"no stored response or item of this episode is {error}") from None


def _is_reference(item: _Item) -> bool:
    return item.type == "item_reference" or not (item.type or item.role)


def _chat_format(given: Json | None) -> Json | None:
    if not given or given.get("type") != "json_schema":
        return given
    schema = {key: value for key, value in given.items() if key != "type"}
    return {"type": "json_schema", "json_schema": schema}


def _messages(items: list[_Item]) -> list[Message]:
    messages: list[Message] = []
    for role, group in groupby(items, _role):
        if role == "assistant":
            messages += _replies(group)
        elif role == "tool":
            messages += _results(group)
        else:
            contents = (content_of(_parts(item.content or item.output)) for item in group)
            messages += [{"role": role, "content": content} for content in contents]
    return messages


def _role(item: _Item) -> str:
    if item.type in (*_CALLS, "reasoning"):
        return "assistant"
    if item.type in _RESULTS:
        # Codex sends notices as results of no call, which a chat server would refuse.
        return "tool" if item.call_id else "user"
    if item.type in (None, "message") and item.role:
        return item.role
    raise NotServed(f"an input item of type {item.type!r} is not served")


def _replies(items: Iterator[_Item]) -> list[Message]:
    """One reply comes as several items: its reasoning, its text, and each call."""
    replies: list[Message] = []
    for item in items:
        is_after_answer = replies and replies[-1]["content"] and "tool_calls" not in replies[-1]
        if not replies or (is_after_answer and item.type not in _CALLS):
            replies.append({"role": "assistant", "content": ""})
        reply = replies[-1]
        if item.type in _CALLS:
            given = item.arguments if item.type == "function_call" else {"input": item.input}
            text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
            call = function_call(
                item.call_id or "", flat_name(item.namespace, item.name or ""), text
            )
            reply.setdefault("tool_calls", []).append(call)
        elif item.type != "reasoning":
            reply["content"] += _text(_parts(item.content))
        elif reasoning := _text(_parts(item.content or item.summary)):
            reply["reasoning_content"] = reasoning
    return replies


def _results(items: Iterator[_Item]) -> Iterator[Message]:
    """A tool message holds text only, so its pictures follow in the user's."""
    pictures = []
    for item in items:
        parts = _parts(item.output)
        pictures += [part for part in parts if part["type"] != "text"]
        yield {"role": "tool", "content": _text(parts), "tool_call_id": item.call_id}
    if pictures:
        yield {"role": "user", "content": pictures}


def _text(parts: list[Json]) -> str:
    return "\n".join(part["text"] for part in parts if part["type"] == "text")


def _parts(content: str | list[_Part] | None) -> list[Json]:
    if not isinstance(content, list):
        return [{"type": "text", "text": content or ""}]
    return [
        {"type": "image_url", "image_url": {"url": part.image_url}}
        if part.image_url
        else {"type": "text", "text": f"[{part.type}]" if part.text is None else part.text}
        for part in content
    ]
