"""Anthropic's Messages."""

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
from harness_gym.policies.messages import for_template
from harness_space.calls import Message
from harness_space.dialogue import Observation

_NOT_CONTENT = ("tool_use", "tool_result", "thinking", "redacted_thinking")


class _Source(BaseModel):
    media_type: str = ""
    data: str = ""


class _Block(BaseModel):
    type: str
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: Json = {}
    tool_use_id: str = ""
    content: "str | list[_Block] | None" = None
    source: _Source | None = None


class _Message(BaseModel):
    role: Literal["system", "user", "assistant"]
    content: str | list[_Block]


class _Tool(BaseModel):
    name: str
    description: str | None = None
    input_schema: Json | None = None


class _Request(BaseModel):
    system: str | list[_Block] | None = None
    messages: list[_Message] = Field(min_length=1)
    tools: list[_Tool] | None = None


class AnthropicMessages:
    def read(self, body: Json) -> Observation:
        request = _Request.model_validate(body)
        system = [_Message(role="system", content=request.system)] if request.system else []
        messages = [plain for each in (*system, *request.messages) for plain in _plain(each)]
        # A tool with no schema is one that Anthropic's own servers would run.
        tools = [tool for tool in request.tools or [] if tool.input_schema is not None]
        return {
            "messages": with_plain_roles(messages),
            "tools": [function_tool(t.name, t.description, t.input_schema) for t in tools],
        }

    def whole(self, answer: Answer) -> Json:
        [message] = for_template([answer.message])
        blocks = [{"type": "text", "text": message["content"]}] if message["content"] else []
        if reasoning := message.get("reasoning_content"):
            blocks.insert(0, {"type": "thinking", "thinking": reasoning, "signature": answer.id})
        for call in message.get("tool_calls", []):
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
        stop = "tool_use" if "tool_calls" in message else "end_turn"
        usage = {"input_tokens": answer.prompt_tokens, "output_tokens": answer.completion_tokens}
        return {
            "id": answer.id,
            "type": "message",
            "role": "assistant",
            "model": "policy",
            "content": blocks,
            "stop_reason": "max_tokens" if answer.is_cut else stop,
            "stop_sequence": None,
            "usage": usage,
        }

    def stream(self, answer: Answer) -> Iterator[str]:
        whole = self.whole(answer)
        yield _event("message_start", message={**whole, "content": [], "stop_reason": None})
        for index, block in enumerate(whole["content"]):
            if block["type"] == "text":
                start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
            elif block["type"] == "thinking":
                start = {**block, "thinking": ""}
                delta = {"type": "thinking_delta", "thinking": block["thinking"]}
            else:
                start = {**block, "input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            yield _event("content_block_start", index=index, content_block=start)
            yield _event("content_block_delta", index=index, delta=delta)
            yield _event("content_block_stop", index=index)
        ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield _event("message_delta", delta=ending, usage=whole["usage"])
        yield _event("message_stop")

    def refusal(self, message: str) -> Json:
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}

    def overflow(self) -> Json:
        return self.refusal("prompt is too long")


def _plain(message: _Message) -> Iterator[Message]:
    blocks = _blocks(message.content)
    pictures = []
    for block in blocks:
        if block.type == "tool_result":
            # A tool message holds text only, so its pictures follow in the user's.
            parts = [_part(each) for each in _blocks(block.content)]
            pictures += [part for part in parts if part["type"] != "text"]
            text = content_of([part for part in parts if part["type"] == "text"])
            yield {"role": "tool", "content": text, "tool_call_id": block.tool_use_id}
    parts = [*pictures, *(_part(block) for block in blocks if block.type not in _NOT_CONTENT)]
    calls = [
        function_call(block.id, block.name, json.dumps(block.input, ensure_ascii=False))
        for block in blocks
        if block.type == "tool_use"
    ]
    if parts or message.role == "assistant":
        plain = {"role": message.role, "content": content_of(parts)}
        if reasoning := "\n".join(block.thinking for block in blocks if block.thinking):
            plain["reasoning_content"] = reasoning
        yield {**plain, "tool_calls": calls} if calls else plain


def _blocks(content: str | list[_Block] | None) -> list[_Block]:
    return content if isinstance(content, list) else [_Block(type="text", text=content or "")]


def _part(block: _Block) -> Json:
    if block.type == "image" and block.source and block.source.data:
        url = f"data:{block.source.media_type};base64,{block.source.data}"
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "text", "text": block.text if block.type == "text" else f"[{block.type}]"}


def _event(kind: str, **fields: object) -> str:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}"
