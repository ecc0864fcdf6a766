"""Puts a history in the forms that servers and chat templates insist on."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

from harness_space.calls import Message
from harness_space.parsing.reasoning import REASONING_FIELDS, reasoning_field
from harness_space.parsing.reply import text_of
from harness_space.roles import with_plain_roles

_SHORT = 2_000
_NO_REPLY = "(no reply)"
_FILLER = "OK."
_NOT_IN_A_NAME = re.compile(r"[^a-zA-Z0-9_-]")
_LONGEST_NAME = 64


def for_server(messages: Iterable[Message], tools: Sequence[dict[str, Any]] = ()) -> list[Message]:
    """Mends what a model may write and a server then refuses to read: arguments that do not parse,
    a name that no tool may have, and an empty reply. None of those must end a score."""

    def parsable(text: str) -> str:
        return text if _object_in(text) is not None else json.dumps({"unparsed": text})

    def mended(message: Message) -> Message:
        message = _with_arguments(message, parsable)
        if "tool_calls" not in message:
            is_empty = message["role"] == "assistant" and not text_of(message).strip()
            return {**message, "content": _NO_REPLY} if is_empty else message
        # A server that took a tool's name takes it in the history too.
        offered = {tool["function"]["name"] for tool in tools}
        for call in message["tool_calls"]:
            if (name := call["function"]["name"]) not in offered:
                call["function"] = {**call["function"], "name": _legal_name(name)}
        return message

    return [each if _is_sound(each) else mended(each) for each in messages]


def without_the_policy(messages: list[Message], tools: Sequence[dict[str, Any]]) -> list[Message]:
    """A short history of the same shape, in which the policy has decided nothing.

    It is the task and the last exchange, with filler for what the policy wrote or brought about. A
    prompt with no reply in it, such as a judge's, may quote the policy anywhere, so is all filler.
    """
    roles = [message["role"] for message in messages]
    if "assistant" not in roles:
        return [{**message, "content": _FILLER} for message in messages]
    opening = messages[: roles.index("assistant")]
    reply, *after = messages[len(roles) - roles[::-1].index("assistant") - 1 :]
    reply = reply | {name: _FILLER for name in ("content", *REASONING_FIELDS) if reply.get(name)}
    if calls := reply.get("tool_calls"):
        name = tools[0]["function"]["name"] if tools else "tool"
        reply["tool_calls"] = [{**calls[0], "function": {"name": name, "arguments": "{}"}}]
        after = [m for m in after if m.get("tool_call_id", calls[0]["id"]) == calls[0]["id"]]
    return [*opening, reply, *({**message, "content": _FILLER} for message in after)]


def for_template(messages: Iterable[Message]) -> list[Message]:
    """Chat templates want one system message, every content as a string, arguments as objects,
    and reasoning that is not in the content as `reasoning_content`."""

    def parsed(text: str) -> dict[str, Any]:
        found = _object_in(text)
        return {"unparsed": text} if found is None else found

    def plain(message: Message) -> Message:
        pairs = _with_arguments(message, parsed).items()
        shown = {key: value for key, value in pairs if key not in REASONING_FIELDS}
        if reasoning := reasoning_field(message):
            shown["reasoning_content"] = reasoning
        return {**shown, "content": text_of(message)}

    return [plain(each) for each in with_plain_roles(map(_with_lines, messages))]


def _with_lines(message: Message) -> Message:
    """Servers put each part of a prompt's text on a line of its own."""
    parts = message.get("content")
    if message["role"] == "assistant" or not isinstance(parts, list):
        return message
    return {**message, "content": "\n".join(part["text"] for part in parts if part.get("text"))}


def _is_sound(message: Message) -> bool:
    """Every turn sends the whole history again, so what is found of short calls is kept."""
    if "tool_calls" not in message:
        return bool(message["role"] != "assistant")
    for call in message["tool_calls"] or ():
        name, text = call["function"]["name"], call["function"]["arguments"]
        if type(text) is not str or len(name) + len(text) > _SHORT or not _is_valid(name, text):
            return False
    return bool(message["tool_calls"])


@lru_cache(maxsize=8192)
def _is_valid(name: str, arguments: str) -> bool:
    return name == _legal_name(name) and _object_in(arguments) is not None


def _legal_name(name: str) -> str:
    return _NOT_IN_A_NAME.sub("_", name)[:_LONGEST_NAME]


def _with_arguments(message: Message, convert: Callable[[str], Any]) -> Message:
    if not message.get("tool_calls"):
        return {key: value for key, value in message.items() if key != "tool_calls"}
    calls = []
    for call in message["tool_calls"]:
        function = call["function"]
        if isinstance(function["arguments"], str):
            function = {**function, "arguments": convert(function["arguments"])}
        calls.append({**call, "function": function})
    return {**message, "tool_calls": calls}


def _object_in(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
        # NaN and lone surrogates parse, but cannot be sent on or tokenized.
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
