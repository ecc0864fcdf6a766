"""OpenAI's Chat Completions. It is our own form, so a request is checked and left as it is."""

import json
from collections.abc import Iterator
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from harness_gym.envs.agents.dialects.dialect import (
    MODEL,
    Answer,
    Json,
    NotServed,
    OpenAIErrors,
    observation_of,
)
from harness_space.dialogue import Observation


class _Part(BaseModel):
    type: str
    text: str = ""


class _Function(BaseModel):
    name: str
    description: str | None = None
    parameters: Json | None = None


class _Tool(BaseModel):
    type: str = "function"
    function: _Function | None = None

    @model_validator(mode="after")
    def _is_not_freeform(self) -> Self:
        if self.type == "custom":
            raise ValueError("a custom tool is served only over the Responses protocol")
        return self


class _Choice(BaseModel):
    function: _Function


class _Called(BaseModel):
    name: str
    arguments: str


class _Call(BaseModel):
    id: str
    function: _Called


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_Part] | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.role != "assistant" and self.content is None:
            raise ValueError(f"a {self.role} message needs content")
        if self.role == "tool" and self.tool_call_id is None:
            raise ValueError("a tool message needs a tool_call_id")
        return self


class _Request(BaseModel):
    messages: list[_Message] = Field(min_length=1)
    tools: list[_Tool] | None = None
    tool_choice: Literal["auto", "none", "required"] | _Choice | None = None
    parallel_tool_calls: bool | None = None
    response_format: Json | None = None
    stop: str | list[str] | None = None
    n: Literal[1] | None = None
    functions: object = None


class ChatCompletions(OpenAIErrors):
    def read(self, body: Json) -> Observation:
        request = _Request.model_validate(body)
        if request.functions:
            raise NotServed("`functions` is not served; send `tools`")
        choice, stop = request.tool_choice, request.stop
        return observation_of(
            body["messages"],
            # Any other tool is one that the provider's own servers would run.
            [tool for tool in body.get("tools") or () if tool.get("function")],
            choice=choice if isinstance(choice, str) else None,
            forced_tool=choice.function.name if isinstance(choice, _Choice) else None,
            is_parallel=request.parallel_tool_calls,
            response_format=request.response_format,
            stop=[stop] if isinstance(stop, str) else stop,
        )

    def whole(self, answer: Answer, body: Json) -> Json:
        choice = {"index": 0, "message": answer.message, "finish_reason": _finish(answer)}
        return {**_envelope(answer, "chat.completion", choice), "usage": _usage(answer)}

    def stream(self, answer: Answer, body: Json) -> Iterator[str]:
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


def _envelope(answer: Answer, kind: str, choice: Json) -> Json:
    return {"id": answer.id, "object": kind, "created": 0, "model": MODEL, "choices": [choice]}


def _finish(answer: Answer) -> str:
    return "length" if answer.is_cut else "tool_calls" if "tool_calls" in answer.message else "stop"


def _usage(answer: Answer) -> Json:
    return {
        "prompt_tokens": answer.prompt_tokens,
        "completion_tokens": answer.completion_tokens,
        "total_tokens": answer.prompt_tokens + answer.completion_tokens,
    }
