"""Anthropic's Messages."""

import json
import re
from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, Field

from harness_gym.envs.agents.dialects.dialect import (
    MODEL,
    Answer,
    Json,
    arguments_of,
    content_of,
    event,
    function_call,
    function_tool,
    observation_of,
)
from harness_space.calls import Message
from harness_space.dialogue import Observation
from harness_space.roles import with_plain_roles

_NOT_CONTENT = ("tool_use", "tool_result", "thinking", "redacted_thinking")
# Claude Code opens its prompt with a line for Anthropic's servers. It differs between tasks, so
# they would share no cached prefix.
_BILLING_LINE = re.compile(r"\Ax-anthropic-billing-header:.*\n*")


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
    strict: bool | None = None


class _Choice(BaseModel):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool | None = None


class _OutputConfig(BaseModel):
    format: Json | None = None


class _Request(BaseModel):
    system: str | list[_Block] | None = None
    messages: list[_Message] = Field(min_length=1)
    tools: list[_Tool] | None = None
    tool_choice: _Choice | None = None
    output_config: _OutputConfig | None = None
    output_format: Json | None = None
    stop_sequences: list[str] | None = None


class AnthropicMessages:
    def read(self, body: Json) -> Observation:
        request = _Request.model_validate(body)
        messages = [plain for each in request.messages for plain in _plain(each)]
        paragraphs = (_BILLING_LINE.sub("", block.text) for block in _blocks(request.system))
        if system := "\n".join(filter(None, paragraphs)):
            messages.insert(0, {"role": "system", "content": system})
        if not messages:
            raise ValueError("the request's messages are empty")
        # A tool with no schema is one that Anthropic's own servers would run.
        tools = [tool for tool in request.tools or [] if tool.input_schema is not None]
        choice, config = request.tool_choice or _Choice(), request.output_config or _OutputConfig()
        return observation_of(
            with_plain_roles(messages),
            [function_tool(t.name, t.description, t.input_schema, t.strict) for t in tools],
            choice="required" if choice.type == "any" else choice.type,
            forced_tool=choice.name if choice.type == "tool" else None,
            is_parallel=not choice.disable_parallel_tool_use,
            response_format=_chat_format(config.format or request.output_format),
            stop=request.stop_sequences,
        )

    def whole(self, answer: Answer, body: Json) -> Json:
        message = answer.message
        blocks = [{"type": "text", "text": message["content"]}] if message["content"] else []
        if reasoning := message.get("reasoning_content"):
            blocks.insert(0, {"type": "thinking", "thinking": reasoning, "signature": answer.id})
        for call in message.get("tool_calls", []):
            name, arguments = call["function"]["name"], arguments_of(call)
            blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
        stop = "tool_use" if "tool_calls" in message else "end_turn"
        usage = {"input_tokens": answer.prompt_tokens, "output_tokens": answer.completion_tokens}
        return {
            "id": answer.id,
            "type": "message",
            "role": "assistant",
            "model": MODEL,
            "content": blocks,
            "stop_reason": "max_tokens" if answer.is_cut else stop,
            "stop_sequence": None,
            "usage": usage,
        }

    def stream(self, answer: Answer, body: Json) -> Iterator[str]:
        whole = self.whole(answer, body)
        yield event("message_start", message={**whole, "content": [], "stop_reason": None})
        for index, block in enumerate(whole["content"]):
            if block["type"] == "text":
                start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
            elif block["type"] == "thinking":
                start = {**block, "thinking": "", "signature": ""}
                delta = {"type": "thinking_delta", "thinking": block["thinking"]}
            else:
                start = {**block, "input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            yield event("content_block_start", index=index, content_block=start)
            yield event("content_block_delta", index=index, delta=delta)
            if block["type"] == "thinking":
                signed = {"type": "signature_delta", "signature": block["signature"]}
                yield event("content_block_delta", index=index, delta=signed)
            yield event("content_block_stop", index=index)
        ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield event("message_delta", delta=ending, usage=whole["usage"])
        yield event("message_stop")

    def refusal(self, message: str) -> Json:
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}

    def overflow(self) -> Json:
        return self.refusal("prompt is too long")


def _chat_format(given: Json | None) -> Json | None:
    if not given:
        return None
    return {"type": "json_schema", "json_schema": {"name": "output", "schema": given.get("schema")}}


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
