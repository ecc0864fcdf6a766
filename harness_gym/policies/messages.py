"""Puts a history in the forms that servers and chat templates insist on."""

import json
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from harness_space.calls import Message
from harness_space.parsing.reasoning import REASONING_FIELDS, reasoning_field
from harness_space.parsing.reply import text_of

_SHORT = 2_000


def for_server(messages: Iterable[Message]) -> list[Message]:
    """Servers refuse a history whose arguments do not parse, and bad JSON must not end a score."""

    def repaired(text: str) -> str:
        return text if _object_in(text) is not None else json.dumps({"unparsed": text})

    return [each if _is_sound(each) else _with_arguments(each, repaired) for each in messages]


def for_template(messages: Iterable[Message]) -> list[Message]:
    """Chat templates want every content as a string, arguments as objects, and reasoning that is
    not in the content as `reasoning_content`."""

    def parsed(text: str) -> dict[str, Any]:
        found = _object_in(text)
        return {"unparsed": text} if found is None else found

    def plain(message: Message) -> Message:
        pairs = _with_arguments(message, parsed).items()
        shown = {key: value for key, value in pairs if key not in REASONING_FIELDS}
        if reasoning := reasoning_field(message):
            shown["reasoning_content"] = reasoning
        return {**shown, "content": text_of(message)}

    return [plain(each) for each in messages]


def _is_sound(message: Message) -> bool:
    """Every turn sends the whole history again, so what is found of short arguments is kept."""
    if "tool_calls" not in message:
        return True
    for call in message["tool_calls"] or ():
        text = call["function"]["arguments"]
        if type(text) is not str or len(text) > _SHORT or not _is_object(text):
            return False
    return bool(message["tool_calls"])


@lru_cache(maxsize=8192)
def _is_object(text: str) -> bool:
    return _object_in(text) is not None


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
