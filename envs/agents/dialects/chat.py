"""OpenAI's Chat Completions."""

import json
from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, Field

from harness_gym.envs.agents.dialects.dialect import (
    Answer,
    Json,
    content_of,
    function_call,
    function_tool,
    with_plain_roles,
)
from harness_space.calls import Message
from harness_space.dialogue import Observation
from harness_space.parsing.reasoning import reasoning_field


class _Part(BaseModel):
    type: str
    text: str = ""
    image_url: Json | None = None


class _Function(BaseModel):
    name: str
    arguments: str = "{}"
    description: str | None = None
    parameters: Json | None = None


class _Call(BaseModel):
    id: str
    function: _Function


class _Tool(BaseModel):
    function: _Function | None = None


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_Part] | None = None
    reasoning_content: str | None = None
    reasoning: object = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None


class _Request(BaseModel):
    messages: list[_Message] = Field(min_length=1)
    tools: list[_Tool] | None = None


class ChatCompletions:
    def read(self, body: Json) -> Observation:
        request = _Request.model_validate(body)
        functions = [tool.function for tool in request.tools or [] if tool.function]
        return {
            "messages": with_plain_roles([_plain(message) for message in request.messages]),
            "tools": [function_tool(f.name, f.description, f.parameters) for f in functions],
        }

    def whole(self, answer: Answer) -> Json:
        choice = {"index": 0, "message": answer.message, "finish_reason": _finish(answer)}
        return {**_envelope(answer, "chat.completion", choice), "usage": _usage(answer)}

    def stream(self, answer: Answer) -> Iterator[str]:
        delta = dict(answer.message)
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [{"index": n, **call} for n, call in enumerate(calls)]
        for choice, more in (
            ({"delta": delta, "finish_reason": None}, {}),
            ({"delta": {}, "finish_reason": _finish(answer)}, {"usage": _usage(answer)}),
        ):
            chunk = _envelope(answer, "chat.completion.chunk", {"index": 0, **choice})
            yield f"data: {json.dumps(chunk | more)}"
        yield "data: [DONE]"

    def refusal(self, message: str, code: str | None = None) -> Json:
        return {"error": {"message": message, "type": "invalid_request_error", "code": code}}

    def overflow(self) -> Json:
        message = "This model's maximum context length is exceeded."
        return self.refusal(message, "context_length_exceeded")


def _plain(message: _Message) -> Message:
    content: str | list[Json] | None = None
    if isinstance(message.content, list):
        content = content_of(
            [
                {"type": "image_url", "image_url": part.image_url}
                if part.image_url
                else {"type": "text", "text": part.text or f"[{part.type}]" * (part.type != "text")}
                for part in message.content
            ]
        )
    else:
        content = message.content
    plain: Message = {"role": message.role, "content": content or ""}
    if reasoning := reasoning_field(vars(message)):
        plain["reasoning_content"] = reasoning
    if message.tool_calls:
        plain["tool_calls"] = [
            function_call(call.id, call.function.name, call.function.arguments)
            for call in message.tool_calls
        ]
    if message.role == "tool":
        plain["tool_call_id"] = message.tool_call_id or ""
    return plain


def _envelope(answer: Answer, kind: str, choice: Json) -> Json:
    return {"id": answer.id, "object": kind, "created": 0, "model": "policy", "choices": [choice]}


def _finish(answer: Answer) -> str:
    return "length" if answer.is_cut else "tool_calls" if "tool_calls" in answer.message else "stop"


def _usage(answer: Answer) -> Json:
    return {
        "prompt_tokens": answer.prompt_tokens,
        "completion_tokens": answer.completion_tokens,
        "total_tokens": answer.prompt_tokens + answer.completion_tokens,
    }
